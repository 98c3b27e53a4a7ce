//! Follows the variables that a line sets, as in `for f in *.py; do rm "$f"; done`, so that its commands are judged
//! with their real words. A variable may have any value that it has been given so far. No I/O.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::shell::syntax::{Command, Part, Word};
use crate::shell::whitelist::listed;

/// Beyond this many forms of one command, its other variables stay unknown.
const MAX_FORMS: usize = 64;
/// A longer value is no path or program, and `a=$a$a` would double it each time.
const MAX_VALUE_BYTES: usize = 4096;

pub struct Variables {
    values: HashMap<String, Vec<Word>>,
    scratch: PathBuf,
}

impl Variables {
    pub fn new(scratch: &Path) -> Variables {
        let mut variables = Variables {
            values: HashMap::new(),
            scratch: scratch.into(),
        };
        variables.add("TMPDIR", vec![path_word(scratch)]);
        if let Some(home) = std::env::var_os("HOME") {
            variables.add("HOME", vec![path_word(Path::new(&home))]);
        }
        variables
    }

    pub fn set_folder(&mut self, folder: Option<&Path>) {
        self.values.remove("PWD");
        if let Some(folder) = folder {
            self.add("PWD", vec![path_word(folder)]);
        }
    }

    pub fn add(&mut self, name: &str, values: Vec<Word>) {
        let known = self.values.entry(name.into()).or_default();
        for value in values {
            let is_too_much = value.text.len() > MAX_VALUE_BYTES || known.len() > MAX_FORMS;
            let value = if is_too_much {
                Word::unknown(&format!("${name}"))
            } else {
                value
            };
            if !known.contains(&value) {
                known.push(value);
            }
        }
    }

    /// The command once for each combination of its variables' values. There is always at least one.
    pub fn forms(&self, command: &Command) -> Vec<Command> {
        let mut choices = vec![Choice::new()];
        for name in self.names_in(command) {
            let values = &self.values[name];
            if choices.len() * values.len() <= MAX_FORMS {
                choices = combined(&choices, name, values);
            }
        }
        let form = |choice| self.substituted(command, choice);
        choices.iter().map(form).collect()
    }

    fn names_in<'a>(&self, command: &'a Command) -> Vec<&'a str> {
        let words = [&command.assignments, &command.words, &command.writes];
        let mut names = Vec::new();
        for part in words.into_iter().flatten().flat_map(|word| &word.parts) {
            if let Part::Variable { name, .. } = part
                && self.values.contains_key(name)
                && !names.contains(&name.as_str())
            {
                names.push(name.as_str());
            }
        }
        names
    }

    fn substituted(&self, command: &Command, choice: &Choice) -> Command {
        let fill = |word: &Word| self.filled(word, choice);
        let fill_and_split = |word: &Word| split(word, fill(word));
        Command {
            assignments: command.assignments.iter().map(fill).collect(),
            words: command.words.iter().flat_map(fill_and_split).collect(),
            writes: command.writes.iter().map(fill).collect(),
            input: command.input.clone(),
        }
    }

    fn filled(&self, word: &Word, choice: &Choice) -> Word {
        let mut filled = Word {
            is_pattern: word.is_pattern,
            ..Word::default()
        };
        for part in &word.parts {
            let value = match part {
                Part::Variable { name, .. } => choice.get(name.as_str()).copied().cloned(),
                Part::Output(line) => self.output_of(line),
                Part::Text(_) | Part::Unknown(_) => None,
            };
            match value {
                Some(value) => filled.append(&value),
                None => filled.push(part.clone()),
            }
        }
        filled
    }

    /// The two substitutions whose result is known well enough.
    fn output_of(&self, line: &str) -> Option<Word> {
        let line = line.trim();
        if line == "pwd" {
            return self.values.get("PWD")?.first().cloned();
        }
        let options = line.strip_prefix("mktemp")?;
        let is_plain = |option| listed("-d -q --directory", option);
        if options.split_whitespace().all(is_plain) {
            return Some(path_word(&mktemp_result(&self.scratch)));
        }
        None
    }
}

/// Stands for whatever name `mktemp` will choose.
pub fn mktemp_result(scratch: &Path) -> PathBuf {
    scratch.join("tmp.XXXXXX")
}

/// One value for each variable.
type Choice<'a> = HashMap<&'a str, &'a Word>;

fn combined<'a>(choices: &[Choice<'a>], name: &'a str, values: &'a [Word]) -> Vec<Choice<'a>> {
    let mut combined = Vec::new();
    for choice in choices {
        for value in values {
            let mut choice = choice.clone();
            choice.insert(name, value);
            combined.push(choice);
        }
    }
    combined
}

/// A variable outside quotes gives several words, as in `run="python -m pytest"; $run`.
fn split(written: &Word, filled: Word) -> Vec<Word> {
    let is_bare_variable = matches!(
        written.parts[..],
        [Part::Variable {
            is_quoted: false,
            ..
        }]
    );
    if !is_bare_variable || !filled.is_known() {
        return vec![filled];
    }
    let piece = |text| Word {
        is_pattern: filled.is_pattern,
        ..Word::literal(text)
    };
    filled.text.split_whitespace().map(piece).collect()
}

fn path_word(path: &Path) -> Word {
    Word::literal(&path.to_string_lossy())
}
