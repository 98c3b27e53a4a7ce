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

/// In the order in which the gate reports them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Signal,
    Count,
    ExitCode,
    Reference,
    Detail,
}

/// Lines with their ends. A lone carriage return, with which progress bars redraw, ends one too.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\n', b'\r', rest.as_bytes());
        let end = end.map_or(rest.len(), |at| {
            at + if rest[at..].starts_with("\r\n") { 2 } else { 1 }
        });
        let line;
        (line, rest) = rest.split_at(end);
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
        line.get(
            groups
                .iter()
                .skip(1)
                .flatten()
                .next()
                .or(groups.get(0))?
                .range(),
        )
    })
}

pub fn counts(text: &str) -> impl Iterator<Item = &str> {
    found(&COUNT, text)
}

fn signals(text: &str) -> u32 {
    let lower = text.to_ascii_lowercase();
    SIGNALS.iter().enumerate().fold(0, |bits, (n, signal)| {
        bits | u32::from(lower.contains(signal)) << n
    })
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
pub struct Kept {
    text: String,
    lines: HashSet<String>,
    signals: u32,
}

impl Kept {
    pub fn new(text: String) -> Kept {
        Kept {
            lines: lines(&text).map(|line| line.trim().into()).collect(),
            signals: signals(&text),
            text,
        }
    }

    pub fn add(&mut self, line: &str) {
        self.text.extend(["\n", line]);
        self.lines.insert(line.trim().into());
        self.signals |= signals(line);
    }

    /// The first thing that would be lost with this line of the original.
    pub fn loss(
        &self,
        Line {
            text: line,
            next,
            explains,
        }: Line,
    ) -> Option<Loss> {
        if self.lines.contains(line.trim()) || line.trim().is_empty() {
            return None;
        }
        let is_host = |fact: &str| {
            fact.strip_prefix("//")
                .is_some_and(|rest| !rest.contains('/'))
        };
        let gone = |pattern| {
            found(pattern, line).any(|fact| !is_host(fact) && !has_words(&self.text, fact))
        };
        // A caret means nothing without the line that it points at, nor a linter's `12:5` without the file above it.
        let pointed_at = next
            .trim_start_matches([' ', '\t', '|', '~', '-'])
            .starts_with('^')
            && reports_failure(next);
        let failure = explains || pointed_at || reports_failure(line);
        let heading = !line.starts_with([' ', '\t'])
            && POSITION.is_match(next.as_bytes())
            && reports_failure(next);
        Some(match () {
            _ if signals(line) & !self.signals != 0 => Loss::Signal,
            _ if gone(&COUNT) => Loss::Count,
            _ if gone(&EXIT_CODE) => Loss::ExitCode,
            _ if gone(&LOCATION) || (failure || heading) && (gone(&PATH) || gone(&POSITION)) => {
                Loss::Reference
            }
            _ if failure && !self.lines.iter().any(|kept| is_located(kept, line.trim())) => {
                Loss::Detail
            }
            _ => return None,
        })
    }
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

/// Each line of a text, with what its neighbours tell of it.
pub fn in_context(text: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut before, mut in_traceback, mut in_comparison) = ("", false, false);
    lines(text)
        .zip(lines(text).skip(1).chain([""]))
        .map(move |(text, next)| {
            let (is_indented, words) = (text.starts_with([' ', '\t']), text.trim());
            let is_panic_message =
                before.contains("panicked at ") && before.trim_end().ends_with(':');
            let continues_tsc = is_indented && before.contains("error TS");
            let is_exception = in_traceback && !is_indented && !words.is_empty();
            let is_difference = in_comparison
                && ["- ", "+ ", "? "]
                    .iter()
                    .any(|mark| words.starts_with(mark));
            in_traceback =
                in_traceback && !is_exception || words.starts_with("Traceback (most recent");
            in_comparison = COMPARISON.is_match(text.as_bytes())
                || in_comparison && !PASSING.is_match(text.as_bytes());
            before = text;
            Line {
                text,
                next,
                explains: is_panic_message || continues_tsc || is_exception || is_difference,
            }
        })
}

/// The gravest loss if `kept` stood in for `original`.
pub fn loss(original: &str, kept: &Kept) -> Option<Loss> {
    in_context(original)
        .filter_map(|line| kept.loss(line))
        .min()
}
