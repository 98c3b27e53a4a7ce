//! Fits a tool's output into the prompt as it arrives. Text that never enters costs nothing and breaks no cache.

use crate::rewriter::condense::{Rules, condense, looks_like_log};
use crate::rewriter::cut::{CutSizes, cut};
use crate::state::event::OutputKind;
use crate::state::event::{Place, Shortened, Shown};
use crate::state::store::{Handle, Store};
use crate::tools::Output;
use crate::tools::action::Action;
use crate::tools::page::Span;

/// A page of a file. At 32,000 the recorded models edited lines that they had not seen, in 5% of what they used.
pub const PAGE_BYTES: usize = 44_000;

pub fn budget(kind: OutputKind) -> CutSizes {
    let log = |end| CutSizes {
        head: end,
        tail: end,
        failures: 16_000,
        context: 1500,
    };
    match kind {
        OutputKind::Install => log(500),
        OutputKind::Test => log(5000),
        OutputKind::General | OutputKind::Build | OutputKind::Status => log(2000),
        // These are paged. The short tail shows how the output ends.
        OutputKind::Listing => CutSizes {
            head: 1500,
            tail: 300,
            failures: 1000,
            context: 0,
        },
        OutputKind::Search => CutSizes {
            head: 4000,
            tail: 300,
            failures: 1000,
            context: 0,
        },
        OutputKind::View => CutSizes {
            head: 8000,
            tail: 500,
            failures: 1500,
            context: 0,
        },
        OutputKind::File | OutputKind::Original => CutSizes {
            head: PAGE_BYTES,
            tail: 0,
            failures: 0,
            context: 0,
        },
    }
}

/// A saved log that is read whole is a log all the same. A range of it comes as it is.
pub fn is_saved_log(action: &Action, output: &Output) -> bool {
    let Action::Read { path, span } = action else {
        return false;
    };
    let named = [".log", ".out", ".txt"]
        .iter()
        .any(|ending| path.ends_with(ending));
    named && *span == Span::default() && output.text.len() > 8000 && looks_like_log(&output.text)
}

pub struct Arrival<'a> {
    pub store: &'a Store,
    /// The most bytes that one result may take of the window.
    pub room: usize,
    pub condenses: bool,
    /// What the prompt holds, that the result may refer to.
    pub held: Vec<(Place, &'a str)>,
}

impl Arrival<'_> {
    /// Where the original cannot be stored, nothing is left out of it.
    pub fn fit(&self, output: Output) -> Shown {
        let is_diff = output.text.contains("\n+++ ") && output.text.contains("\n@@ -");
        let kind = if output.kind.is_log() && is_diff {
            OutputKind::View
        } else {
            output.kind
        };
        let whole = |trailer: &str| join([&output.text, trailer]);
        let (text, shortened) = match self.shorten(&output, kind) {
            Some((text, shortened)) => (text, Some(shortened)),
            None if output.text.is_empty() && output.trailer.is_empty() => ("(empty)".into(), None),
            None => (whole(&output.trailer), None),
        };
        Shown {
            text,
            failed: output.failed,
            kind,
            shortened,
            denial: output.denial,
        }
    }

    fn shorten(&self, output: &Output, kind: OutputKind) -> Option<(String, Shortened)> {
        let rules = match kind {
            _ if !self.condenses => None,
            OutputKind::Status | OutputKind::Original => None,
            OutputKind::File | OutputKind::View | OutputKind::Search => Some(Rules::Verbatim),
            OutputKind::Listing => Some(Rules::Listing),
            OutputKind::General => Some(Rules::Log),
            OutputKind::Install | OutputKind::Build | OutputKind::Test => Some(Rules::Run),
        };
        let budget = budget(kind).within(self.room);
        // A read has been paged already.
        let fits = |text: &str| {
            matches!(kind, OutputKind::File | OutputKind::Original) || budget.fits(text)
        };
        let held: Vec<_> = self.held.iter().map(|(_, text)| *text).collect();
        let condensed = rules.and_then(|rules| condense(&output.text, rules, &held));
        if condensed.is_none() && fits(&output.text) {
            return None;
        }
        let handle = self.store.put(&output.text).ok()?;
        let finish = |condensed: Option<&str>| {
            finish(output, condensed, &handle, |text| {
                (!fits(text)).then_some(budget)
            })
        };
        let leans_on: Vec<_> = condensed
            .iter()
            .flat_map(|found| &found.leans_on)
            .map(|at| self.held[*at].0)
            .collect();
        let alone = (!leans_on.is_empty()).then(|| {
            let condensed = rules.and_then(|rules| condense(&output.text, rules, &[]));
            finish(condensed.as_ref().map(|found| found.text.as_str()))
        });
        let (original, trailer) = (handle.name().into(), output.trailer.clone());
        let shortened = Shortened {
            original,
            trailer,
            condensed: condensed.is_some(),
            leans_on,
            alone,
        };
        Some((
            finish(condensed.as_ref().map(|found| found.text.as_str())),
            shortened,
        ))
    }
}

fn finish(
    output: &Output,
    condensed: Option<&str>,
    handle: &Handle,
    excess: impl Fn(&str) -> Option<CutSizes>,
) -> String {
    let text = condensed.unwrap_or(&output.text);
    let fitted = excess(text).map(|budget| cut(text, budget, handle, condensed.is_none()));
    let pointer = if condensed.is_some() {
        handle.pointer()
    } else {
        String::new()
    };
    join([fitted.as_deref().unwrap_or(text), &output.trailer, &pointer])
}

/// Puts each part that is not empty on a line of its own.
pub fn join<const N: usize>(parts: [&str; N]) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .fold(String::new(), |text, part| {
            let gap = if text.is_empty() || text.ends_with('\n') {
                ""
            } else {
                "\n"
            };
            text + gap + part
        })
}
