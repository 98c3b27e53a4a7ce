//! The free rewriter: rules that only leave whole lines out, with a note where they went. Pure.
//! Whatever the gate protects stays, unless the prompt holds it further up.

use super::facts;
use super::facts::{KeptText, PASSING, pattern};
use super::held;
use super::totals::TOTALS;

/// Larger output is only cut, which takes one pass.
const MAX_BYTES: usize = 1 << 20;

/// A condensed text carries a pointer line that costs as much as 150 bytes of a log, and may send the model back.
const MIN_SAVING: usize = 500;

/// A shorter stretch saves no more than its note costs.
const MIN_STRETCH: usize = 80;

/// In a short report, the source that pytest quotes is the quickest way to see the test.
const SHORT_REPORT: usize = 2000;

/// An old log keeps this many of its last lines.
const LAST_LINES: usize = 3;

/// What may be folded, besides blocks that the prompt holds already.
#[derive(Clone, Copy, PartialEq)]
pub enum FoldRules {
    /// Source, search hits and diffs: nothing.
    Verbatim,
    /// Caches and dependencies.
    Listing,
    /// The output of an unknown program, where any line may be a result: a line that repeats the one before it.
    Results,
    /// The log of a test runner, a build or an install: that, and its routine messages.
    Chatter,
    /// A log that has been acted on: all but what the gate protects, and the end.
    OldLog,
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
enum Waste {
    #[strum(serialize = "passing tests")]
    Passing,
    #[strum(serialize = "banners")]
    Banner,
    #[strum(serialize = "progress")]
    Progress,
    #[strum(serialize = "repeats of the line above")]
    Repeated,
    #[strum(serialize = "caches and dependencies")]
    Generated,
    #[strum(serialize = "source")]
    Quoted,
    #[strum(serialize = "old output")]
    Old,
    /// With the index of the held text.
    #[strum(serialize = "same as shown above")]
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

pub struct Condensed {
    pub text: String,
    /// Which of the held texts it refers to.
    pub leans_on: Vec<usize>,
}

/// None if too little would go.
pub fn condense(text: &str, rules: FoldRules, held: &[&str]) -> Option<Condensed> {
    if !(MIN_SAVING..MAX_BYTES).contains(&text.len()) {
        return None;
    }
    let lines: Vec<_> = facts::lines(text).collect();
    let mut waste = classify(&lines, rules);
    let further_up = mark_held(&lines, rules, held, &mut waste);
    // The last line is the command's verdict.
    let last = lines.iter().rposition(|line| !line.trim().is_empty())?;
    waste[last..].fill(None);
    // What is held or repeated is in the request word for word, so only the other kinds can lose anything.
    let is_lossy = waste
        .iter()
        .flatten()
        .any(|kind| !matches!(kind, Waste::Held(_) | Waste::Repeated));
    if is_lossy {
        protect(text, &lines, &mut waste, &further_up);
    }
    let condensed = render(&lines, &waste);
    if condensed.text.len() + MIN_SAVING > text.len() {
        return None;
    }
    if is_lossy
        && facts::loss(
            text,
            &KeptText::new(format!("{}\n{further_up}", condensed.text)),
        )
        .is_some()
    {
        return None;
    }
    Some(condensed)
}

fn classify(lines: &[&str], rules: FoldRules) -> Vec<Option<Waste>> {
    let mut waste: Vec<Option<Waste>> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let before = waste.last().copied().flatten();
        let repeated = (index > 0 && lines[index - 1] == *line).then_some(Waste::Repeated);
        waste.push(match rules {
            FoldRules::Verbatim => None,
            FoldRules::Listing => GENERATED
                .is_match(line.as_bytes())
                .then_some(Waste::Generated),
            FoldRules::Results => repeated,
            FoldRules::Chatter => chatter(line, before).or(repeated),
            FoldRules::OldLog => (index + LAST_LINES < lines.len()).then_some(Waste::Old),
        });
    }
    if rules == FoldRules::Chatter
        && lines.iter().map(|line| line.len()).sum::<usize>() > SHORT_REPORT
    {
        mark_quoted_source(lines, &mut waste);
    }
    // A listing of nothing but such files is what was asked for.
    if rules == FoldRules::Listing && waste.iter().all(Option::is_some) {
        waste.fill(None);
    }
    waste
}

/// `before` is what the line above was.
fn chatter(line: &str, before: Option<Waste>) -> Option<Waste> {
    let bytes = line.as_bytes();
    let is_test_detail = before == Some(Waste::Passing) && TEST_DETAIL.is_match(bytes);
    // npm echoes the script under its banner.
    let is_echo = before == Some(Waste::Banner) && line.starts_with("> ");
    if line.trim().is_empty() {
        before.filter(|before| *before != Waste::Repeated)
    } else if is_test_detail || PASSING.is_match(bytes) {
        Some(Waste::Passing)
    } else if is_echo || BANNER.is_match(bytes) {
        Some(Waste::Banner)
    } else if PROGRESS.is_match(bytes) || ROUTINE.is_match(bytes) {
        Some(Waste::Progress)
    } else {
        None
    }
}

/// For each frame, pytest quotes the whole function above the line that failed. Its first and last lines stay.
fn mark_quoted_source(lines: &[&str], waste: &mut [Option<Waste>]) {
    for failed in (0..lines.len()).filter(|index| lines[*index].starts_with(">   ")) {
        let quoted = lines[..failed]
            .iter()
            .rev()
            .take_while(|line| line.starts_with("    "))
            .count();
        let middle = failed - quoted + 1..failed.saturating_sub(LAST_LINES);
        for index in middle {
            waste[index].get_or_insert(Waste::Quoted);
        }
    }
}

/// Marks the blocks that the prompt holds, and gives their text.
fn mark_held(
    lines: &[&str],
    rules: FoldRules,
    held: &[&str],
    waste: &mut [Option<Waste>],
) -> String {
    let mut further_up = String::new();
    for block in held::blocks(lines, held) {
        // A block's two ends stay, to show which lines are meant.
        for index in block.lines.start + 1..block.lines.end - 1 {
            // So do totals, which say how things stand now.
            let is_total = rules != FoldRules::Verbatim && TOTALS.is_match(lines[index].as_bytes());
            if !is_total {
                waste[index] = Some(Waste::Held(block.source));
                further_up += lines[index];
            }
        }
    }
    further_up
}

/// Brings back each line without which the gate would refuse the result.
fn protect(text: &str, lines: &[&str], waste: &mut [Option<Waste>], further_up: &str) {
    let mut staying = format!("{further_up}\n");
    for (line, _) in lines
        .iter()
        .zip(&*waste)
        .filter(|(_, waste)| waste.is_none())
    {
        staying += line;
    }
    let mut kept = KeptText::new(staying);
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
    let mut start = 0;
    // A count of repeats must be exact, so they share a note with no other kind.
    let is_repeat = |waste: &Option<Waste>| *waste == Some(Waste::Repeated);
    for stretch in waste.chunk_by(|a, b| a.is_some() == b.is_some() && is_repeat(a) == is_repeat(b))
    {
        let text = lines[start..start + stretch.len()].concat();
        start += stretch.len();
        if stretch[0].is_none() || text.len() < MIN_STRETCH {
            out.text += &text;
            continue;
        }
        let mut labels: Vec<&str> = Vec::new();
        for kind in stretch.iter().flatten() {
            if !labels.contains(&kind.into()) {
                labels.push(kind.into());
            }
            if let Waste::Held(source) = kind {
                out.leans_on.push(*source);
            }
        }
        out.text += &format!("[{} lines: {}]\n", stretch.len(), labels.join(", "));
    }
    out.leans_on.sort_unstable();
    out.leans_on.dedup();
    out
}

#[cfg(test)]
mod tests;
