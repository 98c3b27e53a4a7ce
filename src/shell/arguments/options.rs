//! Reads a program's words as getopt would.

use crate::shell::syntax::Word;
use crate::shell::whitelist::listed;

/// A program's words, sorted into options and operands.
#[derive(Default)]
pub struct Parsed {
    options: Vec<GivenOption>,
    pub operands: Vec<Word>,
}

struct GivenOption {
    /// With its dashes. `-rf` gives two.
    name: String,
    value: Option<Word>,
}

impl Parsed {
    /// `valued` lists the options that take a value.
    pub fn new(args: &[Word], valued: &str) -> Parsed {
        let mut parsed = Parsed::default();
        let mut rest = parsed.read_options(args, valued);
        while let Some((operand, after)) = rest.split_first() {
            if operand.text == "--" {
                parsed.operands.extend_from_slice(after);
                break;
            }
            parsed.operands.push(operand.clone());
            rest = parsed.read_options(after, valued);
        }
        parsed
    }

    /// For a program whose own options end at its first operand.
    pub fn leading(args: &[Word], valued: &str) -> Parsed {
        let mut parsed = Parsed::default();
        parsed.operands = match parsed.read_options(args, valued) {
            [dashes, rest @ ..] if dashes.text == "--" => rest.to_vec(),
            rest => rest.to_vec(),
        };
        parsed
    }

    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|given| listed(names, &given.name))
    }

    pub fn count(&self, names: &str) -> usize {
        let is_named = |given: &&GivenOption| listed(names, &given.name);
        self.options.iter().filter(is_named).count()
    }

    pub fn values(&self, names: &str) -> Vec<Word> {
        self.options
            .iter()
            .filter(|given| listed(names, &given.name))
            .filter_map(|given| given.value.clone())
            .collect()
    }

    /// Empty if there is none.
    pub fn first_operand(&self) -> &str {
        self.operands.first().map_or("", |word| &word.text)
    }

    /// Also refuses a long option that is cut short, as getopt allows.
    pub fn refuse(&self, names: &str) -> Result<(), String> {
        for name in names.split_whitespace() {
            let is_given = |given: &GivenOption| {
                let is_long = given.name.starts_with("--");
                given.name == name || (is_long && name.starts_with(&given.name))
            };
            if self.options.iter().any(is_given) {
                return Err(format!("{name} is not allowed"));
            }
        }
        Ok(())
    }

    /// Gives the words from the next operand or `--` on.
    fn read_options<'a>(&mut self, mut args: &'a [Word], valued: &str) -> &'a [Word] {
        while let Some((word, rest)) = args.split_first() {
            if !word.is_option() || word.text == "--" {
                break;
            }
            args = rest;
            if word.is_short_option() {
                self.read_cluster(word, valued);
            } else {
                self.read_long(word);
            }
            if let Some(last) = self.options.last_mut()
                && last.value.is_none()
                && listed(valued, &last.name)
                && let Some((value, rest)) = args.split_first()
            {
                last.value = Some(value.clone());
                args = rest;
            }
        }
        args
    }

    fn read_long(&mut self, word: &Word) {
        self.options.push(match word.known_start().split_once('=') {
            Some((name, _)) => GivenOption {
                name: name.into(),
                value: Some(word.after(name.len() + 1)),
            },
            None => GivenOption {
                name: word.text.clone(),
                value: None,
            },
        });
    }

    /// An option that takes a value takes the rest of the cluster.
    fn read_cluster(&mut self, word: &Word, valued: &str) {
        for (at, letter) in word.known_start().char_indices().skip(1) {
            let name = format!("-{letter}");
            if listed(valued, &name) {
                let attached = word.after(at + letter.len_utf8());
                let value = Some(attached).filter(|value| !value.text.is_empty());
                self.options.push(GivenOption { name, value });
                return;
            }
            self.options.push(GivenOption { name, value: None });
        }
    }
}
