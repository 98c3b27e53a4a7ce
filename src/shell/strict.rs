//! Finds the failure that a final check's own exit status hides, as in `pytest | tail` or `pytest || true`.
//! `strict.bash` logs the statuses, and this file judges them. What cannot be known is not a success.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::lexer::lex;
use super::syntax::{Command, Item};
use super::trailer::Failure;
use super::whitelist::listed;

const PRELUDE: &str = include_str!("strict.bash");
const FIRST_RECORD: &str = "watching\0";

/// The status of a program that wrote to a pipe whose reader had gone.
const CLOSED_PIPE: i32 = 128 + libc::SIGPIPE;

/// These check nothing, so no verdict is lost when they are cut short.
const PRINTERS: &str = "yes seq cat echo printf ls find tree grep egrep rg sed awk sort uniq cut tr nl tac head tail \
    git jq tee od xxd strings";

/// In an `if` or a `while`, a status from these is an answer and not a failure.
const QUESTIONS: &str = "[ [[ (( test read grep egrep fgrep rg command which type";

pub struct Watch {
    prelude: NamedTempFile,
    log: NamedTempFile,
}

/// The statuses after one pipeline.
struct Record<'a> {
    /// `$?`, which a `!` or a finished `if` may have turned to 0.
    status: i32,
    stages: Vec<i32>,
    /// The command that had started last.
    command: &'a str,
}

impl Watch {
    pub fn new(scratch: &Path) -> io::Result<Watch> {
        let log = NamedTempFile::new_in(scratch)?;
        let mut prelude = NamedTempFile::new_in(scratch)?;
        let quoted = log.path().to_string_lossy().replace('\'', r"'\''");
        write!(prelude, "__caveman_log='{quoted}'\n{PRELUDE}")?;
        Ok(Watch { prelude, log })
    }

    pub fn prelude(&self) -> &Path {
        self.prelude.path()
    }

    /// For a line that exited with 0.
    pub fn hidden_failure(&self, line: &str) -> Option<Failure> {
        let log = std::fs::read(self.log.path()).unwrap_or_default();
        judge(line, &String::from_utf8_lossy(&log))
    }
}

fn judge(line: &str, log: &str) -> Option<Failure> {
    let items = lex(line).unwrap_or_default();
    let Some(records) = log.strip_prefix(FIRST_RECORD) else {
        return unknown_if(can_hide_failure(line), "without bash");
    };
    let mut earlier: Option<Record> = None;
    for record in records.split('\0').filter_map(Record::parse) {
        let is_repeat = earlier.is_some_and(|earlier| earlier.stages == record.stages);
        if let Some(failure) = record.failure(&items, is_repeat) {
            return Some(failure);
        }
        earlier = Some(record);
    }
    let is_unwatched = commands(&items).any(hides_statuses);
    unknown_if(is_unwatched, "in another shell or behind a bare `wait`")
}

impl<'a> Record<'a> {
    fn parse(text: &'a str) -> Option<Record<'a>> {
        let (status, rest) = text.split_once('\t')?;
        let (stages, command) = rest.split_once('\t')?;
        Some(Record {
            status: status.parse().ok()?,
            stages: stages.split(' ').flat_map(str::parse).collect(),
            command,
        })
    }

    /// Bash reports the same statuses again until the next pipeline ends, and each repeat names a later command.
    fn failure(&self, line: &[Item], is_repeat: bool) -> Option<Failure> {
        if self.status != 0 {
            return Some(hidden(self.status, None));
        }
        let (last_status, writers) = self.stages.split_last()?;
        let last_command = parse_command(self.command);
        let pipeline = pipelines(line).into_iter().find(|pipeline| {
            pipeline.len() == self.stages.len() && pipeline.last() == last_command.as_ref().as_ref()
        });
        let may_be_running = pipeline.is_none() || self.command.contains("$(");
        if is_repeat && may_be_running {
            return None;
        }
        for (at, status) in writers.iter().enumerate() {
            let program = pipeline.as_ref().map(|stages| stages[at].program());
            let only_prints = program.is_some_and(|program| listed(PRINTERS, program));
            let is_harmless = *status == 0 || (*status == CLOSED_PIPE && only_prints);
            if !is_harmless {
                return Some(hidden(*status, program));
            }
        }
        let program = last_command.as_ref().map_or("", Command::program);
        let is_expected = listed(QUESTIONS, program) || is_meant_to_fail(program, line);
        if *last_status == 0 || is_expected {
            return None;
        }
        Some(hidden(*last_status, None))
    }
}

fn hidden(status: i32, program: Option<&str>) -> Failure {
    let program = program.filter(|program| !program.is_empty());
    let culprit = program.map_or("a command".into(), |program| format!("`{program}`"));
    let cause = if status == CLOSED_PIPE {
        "was cut short by a closed pipe"
    } else {
        "failed"
    };
    Failure {
        exit_code: status,
        words: format!("exit code {status}: {culprit} {cause}, and the rest of the line hid that"),
    }
}

fn unknown_if(is_unknown: bool, why: &str) -> Option<Failure> {
    if !is_unknown {
        return None;
    }
    Some(Failure {
        exit_code: 1,
        words: format!(
            "not known to have passed: a failure cannot be seen {why}; join plain commands with &&"
        ),
    })
}

/// Only `&&` passes every failure on.
fn can_hide_failure(line: &str) -> bool {
    let Ok(mut items) = lex(line) else {
        return true;
    };
    while items.last() == Some(&Item::Operator(";")) {
        items.pop();
    }
    items.iter().any(|item| match item {
        Item::Command(command) => hides_statuses(command),
        Item::Operator("&&" | "!") => false,
        _ => true,
    })
}

/// The prelude sees neither into another shell nor the statuses that `wait` throws away.
fn hides_statuses(command: &Command) -> bool {
    let is_bare_wait = command.program() == "wait" && command.words.len() == 1;
    is_bare_wait || command.inner_line().is_some_and(can_hide_failure)
}

/// Whether the line has `! program`, other than as the condition of an `if` or a loop.
fn is_meant_to_fail(program: &str, line: &[Item]) -> bool {
    let mut in_condition = false;
    for pair in line.windows(2) {
        match pair {
            [Item::Operator("if" | "elif" | "while" | "until"), _] => in_condition = true,
            [Item::Operator("then" | "do"), _] => in_condition = false,
            [Item::Operator("!"), Item::Command(command)]
                if !in_condition && command.program() == program =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}

fn commands(items: &[Item]) -> impl Iterator<Item = &Command> {
    items.iter().filter_map(Item::command)
}

/// Substitutions come before the command that holds them.
fn parse_command(text: &str) -> Option<Command> {
    commands(&lex(text).ok()?).last().cloned()
}

/// The runs of simple commands that `|` joins.
fn pipelines(items: &[Item]) -> Vec<Vec<&Command>> {
    let is_part = |item: &Item| matches!(item, Item::Command(_) | Item::Operator("|"));
    items
        .split(|item| !is_part(item))
        .map(|run| commands(run).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_bash_only_a_line_that_can_hide_nothing_passes() {
        for (line, passes) in [
            ("cd api && pytest -q\n", true),
            ("make &&\nmake test;", true),
            ("! grep -q x f", true),
            ("pytest | tail", false),
            ("pytest; echo ok", false),
            ("pytest || true", false),
            ("echo $(pytest)", false),
            ("sh -c 'pytest | tail'", false),
        ] {
            assert_eq!(judge(line, "").is_none(), passes, "{line}");
        }
    }
}
