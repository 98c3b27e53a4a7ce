//! Decides how a tool's output enters the prompt. Text that never enters costs nothing and breaks no cache, but text
//! that the model must ask for again costs a turn. So what was asked for comes whole, and only chatter is folded.

use super::history::History;
use super::{ContextSettings, Mode};
use crate::base::text::join;
use crate::model::message::Message;
use crate::rewriter::condense::{Condensed, FoldRules, condense};
use crate::rewriter::cut::{CutSizes, cut};
use crate::rewriter::totals;
use crate::state::event::{OutputKind, Place, Shortened, Shown};
use crate::state::store::{Handle, Store};
use crate::tools::Output;
use crate::tools::action::Action;
use crate::tools::page::Span;

/// A page of a file. At 32,000 the recorded models edited lines that they had not seen, in 5% of what they used.
const PAGE_BYTES: usize = 44_000;

/// What one reply's results may take together.
const REPLY_BYTES: usize = 4 * PAGE_BYTES;

/// The most bytes that the next result may take: a page, unless the reply's earlier results have left less.
pub fn room(history: &History, settings: &ContextSettings) -> usize {
    let Some(pending) = history.pending() else {
        return page_bytes(settings);
    };
    let used: usize = history
        .results_of(pending.message)
        .map(|result| result.outcome.text.len())
        .sum();
    // A byte for each token of the window is about a quarter of it.
    let shared = settings
        .window
        .map_or(REPLY_BYTES, |window| REPLY_BYTES.min(window as usize));
    shared.saturating_sub(used).min(page_bytes(settings))
}

/// At most about a fifth of the window.
fn page_bytes(settings: &ContextSettings) -> usize {
    settings.window.map_or(PAGE_BYTES, |window| {
        PAGE_BYTES.min(window as usize * 7 / 10)
    })
}

/// None for a read, which has been paged already.
fn cut_sizes(kind: OutputKind) -> Option<CutSizes> {
    let log = |head, tail| CutSizes {
        head,
        tail,
        failures: 16_000,
        context: 1500,
    };
    // These go on in pages. The short tail shows how the output ends.
    let paged = |head, tail| CutSizes {
        head,
        tail,
        failures: 1500,
        context: 0,
    };
    match kind {
        OutputKind::Install => Some(log(500, 500)),
        OutputKind::Build => Some(log(2000, 2000)),
        OutputKind::Test => Some(log(4000, 5000)),
        OutputKind::General | OutputKind::Status => Some(log(8000, 4000)),
        OutputKind::Listing => Some(paged(4000, 300)),
        OutputKind::Search => Some(paged(13_000, 300)),
        OutputKind::View => Some(paged(PAGE_BYTES - 4000, 2500)),
        OutputKind::File | OutputKind::Original => None,
    }
}

fn fold_rules(kind: OutputKind) -> Option<FoldRules> {
    match kind {
        OutputKind::Status | OutputKind::Original => None,
        OutputKind::File | OutputKind::View | OutputKind::Search => Some(FoldRules::Verbatim),
        OutputKind::Listing => Some(FoldRules::Listing),
        OutputKind::General => Some(FoldRules::Results),
        OutputKind::Install | OutputKind::Build | OutputKind::Test => Some(FoldRules::Chatter),
    }
}

/// An unknown program may print a diff or a runner's log, and a file that is read whole may be a saved one.
fn kind_by_look(action: Option<&Action>, output: &Output) -> OutputKind {
    let is_unknown = output.kind == OutputKind::General;
    if is_unknown && output.text.contains("\n+++ ") && output.text.contains("\n@@ -") {
        return OutputKind::View;
    }
    let may_be_a_log = is_unknown || action.is_some_and(reads_a_saved_log);
    if may_be_a_log && totals::is_runners_log(&output.text) {
        return OutputKind::Test;
    }
    output.kind
}

fn reads_a_saved_log(action: &Action) -> bool {
    let Action::Read { path, span, .. } = action else {
        return false;
    };
    let is_named_so = [".log", ".out", ".txt"]
        .iter()
        .any(|ending| path.ends_with(ending));
    is_named_so && *span == Span::default()
}

pub struct Arrival<'a> {
    /// None for a call that was not understood, and for the user's check.
    pub action: Option<&'a Action>,
    pub history: &'a History,
    pub settings: &'a ContextSettings,
    /// The model is going back for something that was condensed.
    pub went_back: bool,
}

/// Text in the prompt that a new result may point to.
struct HeldText<'a> {
    place: Place,
    text: std::borrow::Cow<'a, str>,
}

impl Arrival<'_> {
    /// The result of the pending call.
    pub fn result(&self, output: Output, store: &Store) -> Shown {
        let held = self.held_texts(output.kind);
        self.fit(output, &held, store)
    }

    /// For output that is no call's result, and so could not get back the lines that it points to.
    pub fn standing_alone(&self, output: Output, store: &Store) -> Shown {
        self.fit(output, &[], store)
    }

    fn fit(&self, mut output: Output, held: &[HeldText], store: &Store) -> Shown {
        output.kind = kind_by_look(self.action, &output);
        let mut shown = Shown {
            text: join([&output.text, &output.trailer]),
            failed: output.failed,
            kind: output.kind,
            shortened: None,
            denial: output.denial.take(),
        };
        if shown.text.is_empty() {
            shown.text = "(empty)".into();
        }
        let texts: Vec<&str> = held.iter().map(|held| &*held.text).collect();
        let condensed = self.condense(&output, &texts);
        if condensed.is_none() && self.excess(&output.text, output.kind).is_none() {
            return shown;
        }
        let Ok(handle) = store.put(&output.text) else {
            // Nothing is folded that could not be fetched, but the prompt must still hold the result.
            shown.text = self.assemble(&output, None, None);
            return shown;
        };
        shown.text = self.assemble(&output, condensed.as_ref(), Some(&handle));
        let mut shortened = Shortened {
            original: handle.name().into(),
            trailer: output.trailer.clone(),
            condensed: condensed.is_some(),
            ..Shortened::default()
        };
        if let Some(Condensed { leans_on, .. }) =
            condensed.filter(|condensed| !condensed.leans_on.is_empty())
        {
            shortened.leans_on = leans_on.iter().map(|source| held[*source].place).collect();
            let alone = self.condense(&output, &[]);
            shortened.alone = Some(self.assemble(&output, alone.as_ref(), Some(&handle)));
        }
        shown.shortened = Some(shortened);
        shown
    }

    fn condense(&self, output: &Output, held: &[&str]) -> Option<Condensed> {
        if self.went_back || self.history.tripped || self.settings.rewrite == Mode::Off {
            return None;
        }
        condense(&output.text, fold_rules(output.kind)?, held)
    }

    /// The sizes to cut a text to, if it is over them.
    fn excess(&self, text: &str, kind: OutputKind) -> Option<CutSizes> {
        // A command cannot be paged by running it again, so even the last of many keeps room for its failures.
        let room = room(self.history, self.settings).max(page_bytes(self.settings) / 8);
        cut_sizes(kind)
            .map(|sizes| sizes.within(room))
            .filter(|sizes| !sizes.fits(text))
    }

    fn assemble(
        &self,
        output: &Output,
        condensed: Option<&Condensed>,
        handle: Option<&Handle>,
    ) -> String {
        let text = condensed.map_or(&output.text, |condensed| &condensed.text);
        let body = match self.excess(text, output.kind) {
            Some(sizes) => &cut(text, sizes, handle, condensed.is_none()),
            None => text,
        };
        let pointer = condensed
            .and(handle)
            .map(Handle::pointer)
            .unwrap_or_default();
        join([body, &output.trailer, &pointer])
    }

    fn held_texts(&self, kind: OutputKind) -> Vec<HeldText<'_>> {
        let history = self.history;
        // After a missed edit the model needs the real lines in front of it. On the fixed schedule, what a note
        // would point to is about to be rewritten.
        let last = history.results().next_back();
        let follows_a_miss =
            last.is_some_and(|last| last.outcome.failed && last.facts.kind == OutputKind::Status);
        if follows_a_miss || self.settings.rewrite != Mode::Auto || fold_rules(kind).is_none() {
            return Vec::new();
        }
        let mut held = Vec::new();
        for (message, kept) in history.live() {
            if let Message::User(text) = &kept.message {
                held.push(HeldText {
                    place: Place { message, call: 0 },
                    text: text.into(),
                });
            }
        }
        let shows_source = matches!(kind, OutputKind::File | OutputKind::View);
        for result in history.results() {
            let place = result.place;
            held.push(HeldText {
                place,
                text: (&result.outcome.text).into(),
            });
            if !shows_source || result.outcome.failed || result.facts.kind != OutputKind::Status {
                continue;
            }
            // What the model wrote into a file is in the prompt too.
            match Action::of(result.call) {
                Ok(Action::Write { content, .. }) => held.push(HeldText {
                    place,
                    text: content.into(),
                }),
                Ok(Action::Edit { edits, .. }) => {
                    held.extend(edits.into_iter().map(|edit| HeldText {
                        place,
                        text: edit.new.into(),
                    }));
                }
                _ => {}
            }
        }
        held
    }
}
