//! The pieces of a command line, as the lexer gives them. A line is a flat list of items, in the order that they run.

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Command(Command),
    /// `&&`, `||`, `|`, `;` or `&`; or a keyword such as `then`.
    Operator(&'static str),
    /// The name of a function. Its body follows.
    Function(String),
    /// The start and end of a subshell or a substitution. A substitution comes before the command that holds it.
    Enter,
    Leave,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    /// The files that its output is redirected to.
    pub writes: Vec<Word>,
    /// The body of its here-document.
    pub input: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// Without its quotes. What is not known yet stands as an expansion, such as `${name}`.
    pub text: String,
    pub parts: Vec<Part>,
    /// Has a wildcard or a list in braces, outside quotes.
    pub is_pattern: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Variable {
        name: String,
        is_quoted: bool,
    },
    /// What this line prints, as in `$(line)`.
    Output(String),
    /// Any other expansion, as it was written.
    Unknown(String),
}

impl Item {
    pub fn command(&self) -> Option<&Command> {
        match self {
            Item::Command(command) => Some(command),
            _ => None,
        }
    }
}

impl Command {
    /// Empty for a command that only assigns or redirects.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| &word.text)
    }

    /// The line that it gives to another shell, as in `timeout 9 sh -c LINE`.
    pub fn inner_line(&self) -> Option<&str> {
        let is_shell =
            |word: &Word| matches!(file_name(&word.text), "sh" | "bash" | "dash" | "zsh");
        let takes_line = |word: &Word| word.is_short_option() && word.text.contains('c');
        let shell = self.words.iter().position(is_shell)?;
        let Some(option) = self.words[shell..].iter().position(takes_line) else {
            return self.input.as_deref();
        };
        Some(&self.words.get(shell + option + 1)?.text)
    }
}

impl Word {
    pub fn literal(text: &str) -> Word {
        let mut word = Word::default();
        word.push_text(text);
        word
    }

    /// `shown` stands for it in a message.
    pub fn unknown(shown: &str) -> Word {
        let mut word = Word::default();
        word.push(Part::Unknown(shown.into()));
        word
    }

    pub fn push(&mut self, part: Part) {
        match &part {
            Part::Text(text) => return self.push_text(text),
            Part::Variable { name, .. } => self.text += &format!("${{{name}}}"),
            Part::Output(line) => self.text += &format!("$({line})"),
            Part::Unknown(written) => self.text += written,
        }
        self.parts.push(part);
    }

    pub fn push_text(&mut self, text: &str) {
        self.text += text;
        match self.parts.last_mut() {
            Some(Part::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.parts.push(Part::Text(text.into())),
        }
    }

    pub fn push_char(&mut self, c: char) {
        self.push_text(c.encode_utf8(&mut [0; 4]));
    }

    pub fn append(&mut self, other: &Word) {
        self.is_pattern |= other.is_pattern;
        for part in &other.parts {
            self.push(part.clone());
        }
    }

    pub fn is_known(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Text(_)))
    }

    pub fn is_option(&self) -> bool {
        self.text.starts_with('-') && self.text != "-"
    }

    pub fn is_short_option(&self) -> bool {
        self.is_option() && !self.text.starts_with("--")
    }

    /// The text before its first expansion.
    pub fn known_start(&self) -> &str {
        match self.parts.first() {
            Some(Part::Text(text)) => text,
            _ => "",
        }
    }

    /// The word less the first `bytes` of its known start, as the value in `--output=VALUE`.
    pub fn after(&self, bytes: usize) -> Word {
        let start = self.known_start();
        let mut rest = Word::literal(start.get(bytes..).unwrap_or_default());
        rest.is_pattern = self.is_pattern;
        let expansions = usize::from(!start.is_empty());
        for part in &self.parts[expansions..] {
            rest.push(part.clone());
        }
        rest
    }
}

pub fn is_name(text: &str) -> bool {
    let starts_well = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    starts_well && text.chars().all(is_name_char)
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The variable that `NAME=…`, `NAME+=…` or `NAME[key]=…` sets.
pub fn assigned_name(text: &str) -> Option<&str> {
    let (target, _) = text.split_once('=')?;
    let target = target.strip_suffix('+').unwrap_or(target);
    let name = match target.split_once('[') {
        Some((name, key)) if key.ends_with(']') => name,
        _ => target,
    };
    Some(name).filter(|name| is_name(name))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
