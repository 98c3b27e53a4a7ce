//! The free rewriter: rules that only leave whole lines out, with a note where they went. Pure.
//! Whatever the gate protects stays, unless the prompt holds it further up.

use std::collections::HashSet;

use super::facts;
use super::facts::{Kept, PASSING, pattern};
use super::held;

/// Larger output is only cut, which takes one pass.
const MAX_BYTES: usize = 1 << 20;

/// About twice the size of the pointer line that a condensed text has to carry.
const MIN_SAVING: usize = 250;

#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    /// Source, search hits and diffs: only what the prompt holds already.
    Verbatim,
    Listing,
    Log,
    /// The log of tests, a build or an install, in which a program's routine messages are not what was asked for.
    Run,
    /// A log that has been acted on: only what the gate protects, and the end.
    OldLog,
}

#[derive(Clone, Copy, PartialEq)]
enum Waste {
    Passing,
    Banner,
    Progress,
    Repeated,
    Generated,
    Quoted,
    Old,
    Held(usize),
}

pattern!(
    PROGRESS = r"^[ \t]*(?:Collecting \S|Download(?:ing|ed)(?: from \w+:)? \S+[\d/]|Using cached |Requirement already satisfied|Obtaining file|",
    r"(?:Compiling|Checking|Fresh|Adding|Updating|Installing|Removing) \S+ v?\d|Preparing (?:editable )?metadata|",
    r"Building (?:wheels?|editable) for|Created wheel|Stored in directory|(?:Installing|Getting|Checking if) (?:build|backend|requirements)|",
    r"Attempting uninstall|Found existing installation|Uninstalling \S+:|Installing collected packages|go: (?:downloading|finding) |",
    r"(?:Get|Hit|Ign):\d+ |(?:Unpacking|Setting up|Processing triggers for) \S+ \(|Selecting previously|Preparing to unpack|\(Reading database|",
    r"npm (?:http|timing|sill|verb) |Progress: resolved|(?:copying|byte-compiling) \S+ (?:->|to) |creating build/|adding '|",
    r"remote: (?:Enumerating|Counting|Compressing|Total) |\[ *\d+(?:%|/\d+)\] (?:Building|Compiling|Linking|Built) |",
    r"(?:Creating table|Applying \S+\.\.\. OK|Importing application) ?\S*$)|",
    r"\d% \(\d+/\d+\)|\d%\|.*\||(?:━|█|[#=]){8}.*(?:\d%$|\d ?[kMG]i?B\b)|\d% *\[[#=]{2}|\[[#=]+>? *\] +\d",
);
// The block that TAP prints under a passing test.
pattern!(TEST_DETAIL = r"^[ \t]+(?:---|\.\.\.|duration_ms: [\d.]+|type: '\w+')$");
// What runners print before and after any run, whatever its result.
pattern!(
    BANNER = r"^(?:> [\w@/.-]+@\d\S* \S+|TAP version \d+|1\.\.\d+|=+ test session starts =+|-- Docs: http\S+|",
    r"(?:#|ℹ) (?:(?:tests|suites) \d+|(?:cancelled|skipped|todo) 0)|(?:cachedir:|plugins:|hypothesis profile) .*|",
    r"\S+:\S+: cache (?:hit|miss|bypass), .*|(?:\S+Z )?##\[endgroup\])$",
);
pattern!(ROUTINE = r"^.{0,24}(?:\d\d:\d\d:\d\d.{0,24}\bINFO\b|\bINFO\b.{0,24}\d\d:\d\d:\d\d)");
pattern!(
    GENERATED =
        r"(?:^|/)(?:__pycache__|node_modules|\.git|\.venv|\.pytest_cache|\.mypy_cache)/.|\.pyc$"
);
// A log's own stamp. A time further on in a line may be a result.
pattern!(
    STAMP = r"^\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]? +([\[A-Za-z].*)"
);

pub struct Condensed {
    pub text: String,
    /// Which of the held texts it refers to.
    pub leans_on: Vec<usize>,
}

/// None if too little would go.
pub fn condense(text: &str, rules: Rules, held: &[&str]) -> Option<Condensed> {
    if !(MIN_SAVING..MAX_BYTES).contains(&text.len()) {
        return None;
    }
    let lines: Vec<_> = facts::lines(text).collect();
    let mut waste = classify(&lines, rules);
    let mut above = String::new();
    for run in held::runs(text, held) {
        // The run's ends stay, to show which lines are meant; so do totals, which say how things stand now.
        let anchor = usize::from(run.lines.len() < lines.len() || rules != Rules::Verbatim);
        for at in run.lines.start + anchor..run.lines.end - 1 {
            if waste[at].is_none()
                && (rules == Rules::Verbatim || facts::counts(lines[at]).next().is_none())
            {
                waste[at] = Some(Waste::Held(run.source));
                above += lines[at];
            }
        }
    }
    // The last line is the command's verdict, unless it is one long progress bar.
    let last = lines.iter().rposition(|line| !line.trim().is_empty())?;
    if waste[last] != Some(Waste::Progress) || lines[last].len() < 1000 {
        waste[last..].fill(None);
    }
    if waste.iter().all(Option::is_none) {
        return None;
    }
    // What is held is in the request word for word, so only the other kinds can lose anything.
    let lossy = waste
        .iter()
        .flatten()
        .any(|kind| !matches!(kind, Waste::Held(_)));
    if lossy {
        protect(text, &lines, &mut waste, &above);
    }
    let condensed = render(&lines, &waste);
    let passes = || {
        !lossy || facts::loss(text, &Kept::new(format!("{}\n{above}", condensed.text))).is_none()
    };
    (condensed.text.len() + MIN_SAVING <= text.len() && passes()).then_some(condensed)
}

/// Whether most lines are stamped with the time, or are passing tests and progress.
pub fn looks_like_log(text: &str) -> bool {
    pattern!(STAMPED = r"^.{0,60}\d\d:\d\d:\d\d");
    let sample: Vec<_> = facts::lines(text)
        .filter(|line| !line.trim().is_empty())
        .take(300)
        .map(str::as_bytes)
        .collect();
    let logged = sample
        .iter()
        .filter(|line| STAMPED.is_match(line) || PASSING.is_match(line) || PROGRESS.is_match(line));
    logged.count() * 2 > sample.len()
}

fn classify(lines: &[&str], rules: Rules) -> Vec<Option<Waste>> {
    let (mut seen, mut previous) = (HashSet::new(), None);
    let mut is_repeat = |at: usize| {
        let line = lines[at].as_bytes();
        let words = STAMP
            .captures(line)
            .and_then(|groups| groups.get(1))
            .map_or(line, |words| words.as_bytes());
        let follows_itself = previous.replace((at + 1, words)) == Some((at, words));
        // Short lines, such as a column of `True` and `False`, are results whose order matters.
        !seen.insert(words) && (follows_itself || words.len() > 20)
    };
    let mut before = None;
    let kind = |(at, line): (usize, &&str)| {
        let bytes = line.as_bytes();
        before = match rules {
            Rules::Verbatim => None,
            Rules::Listing => GENERATED.is_match(bytes).then_some(Waste::Generated),
            Rules::OldLog => (at + 3 < lines.len()).then_some(Waste::Old),
            _ if line.trim().is_empty() => before,
            _ if PASSING.is_match(bytes) => Some(Waste::Passing),
            _ if before == Some(Waste::Passing) && TEST_DETAIL.is_match(bytes) => before,
            // npm echoes the script under its banner.
            _ if BANNER.is_match(bytes)
                || before == Some(Waste::Banner) && line.starts_with("> ") =>
            {
                Some(Waste::Banner)
            }
            _ if PROGRESS.is_match(bytes) || rules == Rules::Run && ROUTINE.is_match(bytes) => {
                Some(Waste::Progress)
            }
            _ => is_repeat(at).then_some(Waste::Repeated),
        };
        before
    };
    let mut waste: Vec<_> = lines.iter().enumerate().map(kind).collect();
    if rules == Rules::Run && lines.iter().map(|line| line.len()).sum::<usize>() > 2000 {
        fold_quoted_source(lines, &mut waste);
    }
    // A listing of nothing but such files is what was asked for.
    if rules == Rules::Listing && waste.iter().all(Option::is_some) {
        waste.fill(None);
    }
    waste
}

/// For each frame, pytest quotes the whole function above the line that failed. Its first and last lines stay.
fn fold_quoted_source(lines: &[&str], waste: &mut [Option<Waste>]) {
    for failed in (0..lines.len()).filter(|at| lines[*at].starts_with(">   ")) {
        let quoted = lines[..failed]
            .iter()
            .rev()
            .take_while(|line| line.starts_with("    "))
            .count();
        for waste in waste[failed - quoted..failed]
            .iter_mut()
            .skip(1)
            .rev()
            .skip(3)
        {
            waste.get_or_insert(Waste::Quoted);
        }
    }
}

/// Brings back each line without which the gate would refuse the result.
fn protect(text: &str, lines: &[&str], waste: &mut [Option<Waste>], above: &str) {
    let staying = lines
        .iter()
        .zip(&*waste)
        .filter(|(_, waste)| waste.is_none())
        .map(|(line, _)| *line);
    let mut kept = Kept::new([above, "\n"].into_iter().chain(staying).collect());
    for (line, waste) in facts::in_context(text).zip(waste) {
        if waste.is_some() && kept.loss(line).is_some() {
            *waste = None;
            kept.add(line.text);
        }
    }
}

fn render(lines: &[&str], waste: &[Option<Waste>]) -> Condensed {
    let mut out = Condensed {
        text: String::new(),
        leans_on: Vec::new(),
    };
    let mut at = 0;
    for run in waste.chunk_by(|a, b| a.is_some() == b.is_some()) {
        let text = lines[at..at + run.len()].concat();
        at += run.len();
        let mut kinds = Vec::new();
        for kind in run.iter().flatten().map(label) {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        // A few repeated lines under different headings are usually results, whose order matters.
        let least = match kinds[..] {
            ["repeats"] => 200,
            ["banners"] => 30,
            _ => 80,
        };
        if kinds.is_empty() || text.len() < least {
            out.text += &text;
            continue;
        }
        out.text += &format!("[{} lines: {}]\n", run.len(), kinds.join(", "));
        out.leans_on.extend(run.iter().filter_map(|kind| {
            if let Some(Waste::Held(source)) = kind {
                Some(source)
            } else {
                None
            }
        }));
    }
    out.leans_on.sort_unstable();
    out.leans_on.dedup();
    out
}

fn label(waste: &Waste) -> &'static str {
    match waste {
        Waste::Passing => "passing tests",
        Waste::Banner => "banners",
        Waste::Progress => "progress",
        Waste::Repeated => "repeats",
        Waste::Generated => "caches and dependencies",
        Waste::Quoted => "source",
        Waste::Old => "old output",
        Waste::Held(_) => "same as shown above",
    }
}

#[cfg(test)]
mod tests;
