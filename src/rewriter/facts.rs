//! What in a tool's output must never be lost: failure signals, counts, exit codes, locations and failure lines.
//! It goes by the look of a line, so a failure told in none of these ways is not seen.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Declares a line pattern. ASCII classes compile ten times faster than Unicode ones.
macro_rules! pattern {
    ($visibility:vis $name:ident = $($part:expr),+ $(,)?) => {
        $visibility static $name: std::sync::LazyLock<regex::bytes::Regex> =
            std::sync::LazyLock::new(|| regex::bytes::Regex::new(concat!("(?mR-u)", $($part),+)).unwrap());
    };
}
pub(crate) use pattern;

const SIGNALS: [&str; 21] = [
    "fail",
    "error",
    "exception",
    "traceback",
    "panic",
    "fatal",
    "warn",
    "err!",
    "not found",
    "no such file",
    "timed out",
    "timeout",
    "segmentation",
    "core dumped",
    "killed",
    "aborted",
    "conflict",
    "denied",
    "refused",
    "unable to",
    "cannot",
];

pattern!(pub FAILURE =
    // A signal as a word of its own. Inside a name or a path, as in `test_error` or `errors.pyc`, it reports nothing.
    r"(?:(?i:(?:^|[^\w/.\n-]|\.\.)(?:fail(?:s|ed|ing|ures?)?|error(?:s|ed)?|exceptions?|traceback|panic(?:s|ked)?|fatal|",
    r"warn(?:ings?)?|err!|not found|no such file|timed out|timeout|segmentation|core dumped|killed|aborted|",
    r"conflicts?|denied|refused|unable to|cannot|assertion|undefined reference|exit (?:code|status) -?[1-9]\d*))|",
    r"Error|Exception|Warning|FAILED|SIGSEGV|SIGABRT)(?:$|[^\w/.-]|\.(?:$|\W))|",
    r"\b(?:ERROR|FATAL|ECONN[A-Z]+|ETIMEDOUT|ENOENT|EACCES|EADDRINUSE)\b|^[\w.]+error: |",
    // Failures with no such word: test runners' marks, an assertion's two sides, conflict markers, compilers' lines.
    r"^E {2,}\S|^>  +\S|^[ \t]*(?:not ok |✗|✕|✖|×|●|(?i:expected|received|actual|left|right|got|want):)|^<{7} |^>{7} |",
    r"^[ \t|~-]*\^+[~-]*(?: |$)|^[ \t]*[\w./\\-]+\.[a-z]+:\d+(?::\d+)?: \S",
);

pattern!(pub PASSING =
    // An optional prefix from a CI log or a task runner.
    r"^(?:[\d:.TZ-]{19,} |[\w@/.-]+:[\w:-]+: )?[ \t]*(?:ok \d+\b|ok[ \t]+\S+[ \t]+(?:\(cached\)|[\d.]+s)|--- PASS: |",
    r"=== (?:RUN|PAUSE|CONT|NAME) |\(pass\) |✓|✔|√|PASS +(?:\[|\S+[/.]\w)|PASSED \S+::|# Subtest: |\[ +(?:OK|RUN) +\] |",
    r"\?[ \t]+\S+[ \t]+\[no test files\]|(?:\S+\.py )?\.{3,} *(?:\[ *\d+%\])?$)|",
    r" \.\.\. ok(?: \(\d+m?s\))?$|\S PASSED *(?:\[ *\d+%\])?$",
);

pattern!(pub LOCATION =
    r"[\w./\\@+\]\x80-\xff-]*[\w\]\x80-\xff]\.[A-Za-z]\w*(?::\d+(?::\d+)?|\(\d+, ?\d+\))|\b(?:GNUmake|Make|make|Docker|Rake|Gem|Just|just)file:\d+|",
    r#"File "[^"\n]+", line \d+"#,
);
pattern!(
    COUNT = r"(?i)(?:^|[^\w:.])(\d+[ \t]+(?:(?:tests?|specs?)[ \t]+)?(?:failed|failing|failures?|errors?|warnings?|problems?))\b"
);
// What test runners print above the difference between the expected value and the real one.
pattern!(
    COMPARISON = r"AssertionError|^[ \t]*(?:[-+] (?i:expected|actual|received)\b|Diff:)|Expected values to be|\(-want \+got\)"
);
pattern!(EXIT_CODE = r"(?i)\b(exit (?:code|status):? -?[1-9]\d*)");
pattern!(
    PATH = r"[\w.@+-]*(?:/[\w.@+-]+)+\.[A-Za-z]\w*|\b[\w-]+\.(?:[chm]|[cm]?[jt]sx?|py|rs|go|rb|java|kt|cpp|cs|php|json|ya?ml|toml)\b"
);
// Minutes and seconds have two digits, so `12:5` is a place and `12:05:09` is not. At a line's start, `12:30` is one too.
pattern!(
    POSITION =
        r"^[ \t]+(\d+:[1-9]\d*)[ \t]|(?:^|[ \t(])(\d+:(?:\d|\d{3,})|\d{3,}:\d+)(?:$|[ \t),])"
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Signal,
    Count,
    ExitCode,
    Reference,
    Detail,
}

/// Of several losses, the gate reports the first of these.
const GRAVEST_FIRST: [Loss; 5] = [
    Loss::Signal,
    Loss::Count,
    Loss::ExitCode,
    Loss::Reference,
    Loss::Detail,
];

/// Lines with their ends. A lone carriage return, with which progress bars redraw, ends one too.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end = match memchr::memchr2(b'\n', b'\r', rest.as_bytes()) {
            Some(at) if rest[at..].starts_with("\r\n") => at + 2,
            Some(at) => at + 1,
            None => rest.len(),
        };
        let line = &rest[..end];
        rest = &rest[end..];
        (!line.is_empty()).then_some(line)
    })
}

pub fn reports_failure(line: &str) -> bool {
    FAILURE.is_match(line.as_bytes()) && !PASSING.is_match(line.as_bytes())
}

/// The first group that took part in each match, or else the whole match.
fn found<'a>(pattern: &'static LazyLock<Regex>, line: &'a str) -> impl Iterator<Item = &'a str> {
    let matches = pattern.captures_iter(line.as_bytes());
    matches.filter_map(|groups| {
        let first_group = groups.iter().skip(1).flatten().next();
        line.get(first_group.or(groups.get(0))?.range())
    })
}

pub fn counts(text: &str) -> impl Iterator<Item = &str> {
    found(&COUNT, text)
}

fn signals(text: &str) -> impl Iterator<Item = &'static str> {
    let lower = text.to_ascii_lowercase();
    SIGNALS
        .into_iter()
        .filter(move |signal| lower.contains(signal))
}

/// Whether `piece` stands in `text` as whole words, so that `13 failed` does not pass for `3 failed`.
pub fn has_words(text: &str, piece: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    piece.is_empty()
        || memchr::memmem::find_iter(text.as_bytes(), piece).any(|at| {
            let glued_before = text[..at].ends_with(is_word) && piece.starts_with(is_word);
            let glued_after =
                text[at + piece.len()..].starts_with(is_word) && piece.ends_with(is_word);
            !glued_before && !glued_after
        })
}

/// The text that the model will still see.
pub struct KeptText {
    text: String,
    lines: HashSet<String>,
    signals: HashSet<&'static str>,
}

impl KeptText {
    pub fn new(text: String) -> KeptText {
        KeptText {
            lines: lines(&text).map(|line| line.trim().into()).collect(),
            signals: signals(&text).collect(),
            text,
        }
    }

    pub fn add(&mut self, line: &str) {
        self.text.extend(["\n", line]);
        self.lines.insert(line.trim().into());
        self.signals.extend(signals(line));
    }

    /// The first thing that would be lost with this line of the original.
    pub fn loss(&self, line: Line) -> Option<Loss> {
        let words = line.text.trim();
        if words.is_empty() || self.lines.contains(words) {
            return None;
        }
        if signals(line.text).any(|signal| !self.signals.contains(signal)) {
            return Some(Loss::Signal);
        }
        if self.lacks(&COUNT, line) {
            return Some(Loss::Count);
        }
        if self.lacks(&EXIT_CODE, line) {
            return Some(Loss::ExitCode);
        }
        let is_failure = line.explains || line.is_pointed_at() || reports_failure(line.text);
        let places_a_failure = is_failure || line.heads_a_failure();
        let lacks_place = || self.lacks(&PATH, line) || self.lacks(&POSITION, line);
        if self.lacks(&LOCATION, line) || places_a_failure && lacks_place() {
            return Some(Loss::Reference);
        }
        if is_failure && !self.lines.iter().any(|kept| is_located(kept, words)) {
            return Some(Loss::Detail);
        }
        None
    }

    /// Whether the line has a fact of this kind that is not kept.
    fn lacks(&self, kind: &'static LazyLock<Regex>, line: Line) -> bool {
        found(kind, line.text).any(|fact| !is_host(fact) && !has_words(&self.text, fact))
    }
}

/// The `//example.com:80` of a URL looks like a source location.
fn is_host(fact: &str) -> bool {
    fact.strip_prefix("//")
        .is_some_and(|rest| !rest.contains('/'))
}

/// Whether `line` is `failure` with nothing but a source location in front.
pub fn is_located(line: &str, failure: &str) -> bool {
    let front = line
        .strip_suffix(failure)
        .map(|front| front.trim_end_matches([' ', '\t', ':', '-']));
    front.is_some_and(|front| {
        found(&LOCATION, front)
            .chain(found(&PATH, front))
            .any(|place| place == front)
    })
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    next: &'a str,
    /// It says what went wrong, though only the lines above show that it does.
    pub explains: bool,
}

impl Line<'_> {
    /// A caret means nothing without the line above it.
    fn is_pointed_at(&self) -> bool {
        let marks = self.next.trim_start_matches([' ', '\t', '|', '~', '-']);
        marks.starts_with('^') && reports_failure(self.next)
    }

    /// Nor does a linter's `12:5` without the file's name above it.
    fn heads_a_failure(&self) -> bool {
        !is_indented(self.text)
            && POSITION.is_match(self.next.as_bytes())
            && reports_failure(self.next)
    }
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// What the lines so far tell of the next one.
#[derive(Default)]
struct LinesAbove<'a> {
    last: &'a str,
    in_traceback: bool,
    in_comparison: bool,
}

impl<'a> LinesAbove<'a> {
    /// Takes in the next line, and says whether it explains a failure.
    fn take(&mut self, line: &'a str) -> bool {
        let words = line.trim();
        let is_panic_message =
            self.last.contains("panicked at ") && self.last.trim_end().ends_with(':');
        let continues_tsc = is_indented(line) && self.last.contains("error TS");
        let is_exception = self.in_traceback && !is_indented(line) && !words.is_empty();
        let is_marked = ["- ", "+ ", "? "]
            .iter()
            .any(|mark| words.starts_with(mark));
        let is_difference = self.in_comparison && is_marked;

        if words.starts_with("Traceback (most recent") {
            self.in_traceback = true;
        } else if is_exception {
            self.in_traceback = false;
        }
        if COMPARISON.is_match(line.as_bytes()) {
            self.in_comparison = true;
        } else if self.in_comparison && PASSING.is_match(line.as_bytes()) {
            self.in_comparison = false;
        }
        self.last = line;
        is_panic_message || continues_tsc || is_exception || is_difference
    }
}

/// Each line of a text, with what its neighbours tell of it.
pub fn in_context(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut above = LinesAbove::default();
    let following = lines(text).skip(1).chain([""]);
    lines(text).zip(following).map(move |(text, next)| Line {
        text,
        next,
        explains: above.take(text),
    })
}

/// The gravest loss if `kept` stood in for `original`.
pub fn loss(original: &str, kept: &KeptText) -> Option<Loss> {
    let losses: Vec<_> = in_context(original)
        .filter_map(|line| kept.loss(line))
        .collect();
    GRAVEST_FIRST.into_iter().find(|loss| losses.contains(loss))
}
