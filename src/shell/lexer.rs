//! A command line to the commands in it, or a refusal. It reads a subset that bash and POSIX sh agree on,
//! and refuses the rest, so that the shell starts no program that is not in the result.

/// Linux takes at most 128 KiB in one argument.
const MAX_BYTES: usize = 120_000;
const MAX_DEPTH: usize = 16;

/// How much of a word is known before it runs, from all of it to nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    #[default]
    Literal,
    Glob,
    /// Holds an expansion in double quotes, so it is still one word.
    Quoted,
    /// May become any number of words.
    Open,
}

/// Quotes are gone from `text`. An expansion stays as written, with `~` as `$HOME`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    pub text: String,
    pub shape: Shape,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    /// The files that its output is redirected to.
    pub writes: Vec<Word>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Command(Command),
    /// `&&`, `||`, `|`, `;` or `&`; or a keyword such as `then`.
    Operator(&'static str),
    /// The start and end of a subshell or a substitution.
    Enter,
    Leave,
}

type Lexed<T> = Result<T, String>;

const KEYWORDS: [&str; 12] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}",
];
const REDIRECTS: [&str; 12] = [
    "&>>", "&>", "<<<", "<<-", "<<", "<>", "<&", "<", ">>", ">|", ">&", ">",
];

pub fn lex(line: &str) -> Lexed<Vec<Item>> {
    if line.len() > MAX_BYTES || line.contains('\0') {
        return Err(format!(
            "it is over {MAX_BYTES} bytes or holds a NUL; put long text in a file"
        ));
    }
    let mut lexer = Lexer {
        rest: line,
        items: Vec::new(),
        depth: 0,
    };
    lexer.list(false)?;
    Ok(lexer.items)
}

pub fn is_name(text: &str) -> bool {
    !text.starts_with(|c: char| c.is_ascii_digit())
        && !text.is_empty()
        && text.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

struct Lexer<'a> {
    rest: &'a str,
    items: Vec<Item>,
    depth: usize,
}

struct Heredoc {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
}

impl<'a> Lexer<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        taken
    }

    fn next(&mut self) -> Option<char> {
        self.rest
            .chars()
            .next()
            .inspect(|c| self.rest = &self.rest[c.len_utf8()..])
    }

    fn until(&mut self, end: char) -> Lexed<&'a str> {
        let text = self.take(
            self.rest
                .find(end)
                .ok_or(format!("a closing {end} is missing"))?,
        );
        self.next();
        Ok(text)
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    /// Commands up to the end of the input, or to the `)` that closes a `nested` list.
    fn list(&mut self, nested: bool) -> Lexed<()> {
        let (mut command, mut heredocs) = (Command::default(), Vec::new());
        let mut begun = false;
        loop {
            self.skip_blanks();
            if self.rest.starts_with('#') {
                self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
            }
            let before = self.rest;
            let separator = ["&&", "||", "|", ";", "&", "\n", ")"]
                .into_iter()
                .find(|op| before.starts_with(op));
            if before.is_empty() || separator.is_some() && !before.starts_with("&>") {
                if std::mem::take(&mut begun) {
                    self.items.push(Item::Command(std::mem::take(&mut command)));
                }
                self.take(separator.map_or(0, str::len));
                match separator {
                    Some("\n") => heredocs
                        .drain(..)
                        .try_for_each(|heredoc| self.heredoc(heredoc))?,
                    None | Some(")") if !heredocs.is_empty() => {
                        return Err("a here-document has no body".into());
                    }
                    None | Some(")") if nested == separator.is_some() => return Ok(()),
                    None | Some(")") => return Err("the parentheses do not pair up".into()),
                    Some(_) => {}
                }
                self.items
                    .extend(separator.map(|op| Item::Operator(if op == "\n" { ";" } else { op })));
                continue;
            }
            let waiting = !heredocs.is_empty();
            if self.eat("(") {
                if begun || self.rest.starts_with(['(', '\\']) {
                    return Err(
                        "functions, arrays and arithmetic are not supported; quote a literal ("
                            .into(),
                    );
                }
                self.subshell(|lexer| lexer.list(true))?;
            } else if self.redirect(&mut command, &mut heredocs)? {
                begun = true;
            } else {
                begun |= self.word_of(&mut command, begun)?;
            }
            // Shells disagree on where a waiting here-document then starts.
            if waiting && before[..before.len() - self.rest.len()].contains('\n') {
                return Err("a here-document must start on the line after its <<".into());
            }
        }
    }

    /// Adds the next word to a command, and says whether it was more than a keyword.
    fn word_of(&mut self, command: &mut Command, begun: bool) -> Lexed<bool> {
        let before = self.rest;
        let word = self.word()?;
        let raw = before[..before.len() - self.rest.len()].replace("\\\n", "");
        if let Some(keyword) = KEYWORDS
            .into_iter()
            .find(|keyword| !begun && *keyword == raw)
        {
            self.items.push(Item::Operator(keyword));
            return Ok(false);
        }
        if raw.bytes().all(|byte| byte.is_ascii_digit()) && self.rest.starts_with(['<', '>']) {
            return Err("write a file descriptor as one digit".into());
        }
        // In `for NAME do`, the body would pass for the loop's words.
        if command.words.len() == 2 && command.words[0].text == "for" && raw != "in" {
            return Err("write a loop as `for NAME in WORDS; do ...; done`".into());
        }
        match command.words.is_empty() && raw.split_once('=').is_some_and(|(name, _)| is_name(name))
        {
            true => command.assignments.push(word),
            false => command.words.push(word),
        }
        Ok(true)
    }

    fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Lexed<()>) -> Lexed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it nests deeper than {MAX_DEPTH} levels"));
        }
        self.items.push(Item::Enter);
        body(self)?;
        self.items.push(Item::Leave);
        self.depth -= 1;
        Ok(())
    }

    /// Reads `text`, which the shell has cut out of the line, with `body`.
    fn within(&mut self, text: &'a str, body: impl FnOnce(&mut Self) -> Lexed<()>) -> Lexed<()> {
        let outer = std::mem::replace(&mut self.rest, text);
        body(self)?;
        self.rest = outer;
        Ok(())
    }

    fn redirect(&mut self, command: &mut Command, heredocs: &mut Vec<Heredoc>) -> Lexed<bool> {
        let digit = usize::from(self.rest.starts_with(|c: char| c.is_ascii_digit()));
        let rest = &self.rest[digit..];
        let operator = REDIRECTS
            .into_iter()
            .find(|op| rest.starts_with(op) && (digit == 0 || !op.starts_with('&')));
        let Some(operator) =
            operator.filter(|_| !rest.starts_with("<(") && !rest.starts_with(">("))
        else {
            return Ok(false);
        };
        self.take(digit + operator.len());
        self.skip_blanks();
        let before = self.rest;
        let target = self.word()?;
        let raw = &before[..before.len() - self.rest.len()];
        match operator {
            _ if raw.is_empty() || raw.starts_with('#') => {
                return Err(format!("nothing follows {operator}"));
            }
            "<<" | "<<-"
                if raw.contains(['\n', '$'])
                    || !target.text.chars().all(is_name_char)
                    || target.text.is_empty() =>
            {
                return Err(
                    "name a here-document's end with letters and digits, as in <<'EOF'".into(),
                );
            }
            "<<" | "<<-" => {
                heredocs.push(Heredoc {
                    expands: raw == target.text,
                    strips_tabs: operator == "<<-",
                    delimiter: target.text,
                });
            }
            ">&" | "<&" if raw == "-" || raw.len() == 1 && !is_name(raw) => {}
            ">&" | "<&" => {
                return Err(format!(
                    "{operator} takes a file descriptor; write `> FILE 2>&1`"
                ));
            }
            "<" if target.text.starts_with("/dev/tcp") || target.text.starts_with("/dev/udp") => {
                return Err("it opens a network connection".into());
            }
            "<" | "<<<" => {}
            _ => command.writes.push(target),
        }
        self.skip_blanks();
        // A POSIX shell reads `a &>f b` as `a &` and then the program `b`.
        if operator.starts_with('&')
            && !(self.rest.is_empty() || self.rest.starts_with([';', '&', '|', '\n', ')']))
        {
            return Err("put &> last in its command".into());
        }
        Ok(true)
    }

    fn heredoc(&mut self, heredoc: Heredoc) -> Lexed<()> {
        let (start, delimiter) = (self.rest, heredoc.delimiter.as_str());
        let mut continued = false;
        while !self.rest.is_empty() {
            let body = &start[..start.len() - self.rest.len()];
            let line = self
                .take(self.rest.find('\n').map_or(self.rest.len(), |at| at + 1))
                .trim_end_matches('\n');
            let line = if heredoc.strips_tabs {
                line.trim_start_matches('\t')
            } else {
                line
            };
            let joins = line.strip_suffix('\\').filter(|_| heredoc.expands);
            // Shells disagree on an end that is split by a backslash, or that shares its line with a `)`.
            let splits = joins.is_some_and(|part| delimiter.starts_with(part))
                || continued && line == delimiter;
            if splits || self.depth > 0 && line.starts_with(delimiter) && line.contains(')') {
                return Err(format!(
                    "put the here-document's {delimiter} alone on its line"
                ));
            }
            if line == delimiter {
                let scan = |lexer: &mut Self| lexer.quoted(&mut Word::default(), None);
                return if heredoc.expands {
                    self.within(body, scan)
                } else {
                    Ok(())
                };
            }
            continued = joins.is_some();
        }
        Err(format!(
            "the here-document lacks its closing {delimiter} line"
        ))
    }

    fn word(&mut self) -> Lexed<Word> {
        let mut word = Word::default();
        let mut in_braces = false;
        if self.eat("~") {
            word = Word {
                text: "$HOME".into(),
                shape: Shape::Quoted,
            };
        } else if self.eat("<(") || self.eat(">(") {
            self.subshell(|lexer| lexer.list(true))?;
            word = Word {
                text: "/dev/fd/63".into(),
                shape: Shape::Glob,
            };
        }
        while !self
            .rest
            .starts_with([' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'])
        {
            let Some(c) = self.next() else { break };
            match c {
                '\\' => word.text.extend(self.next().filter(|c| *c != '\n')),
                '\'' => word.text += self.until('\'')?,
                '"' => self.quoted(&mut word, Some('"'))?,
                '$' if self.eat("'") => match self.until('\'')? {
                    text if text.ends_with('\\') => {
                        return Err(r"shells disagree on \' inside $'...'".into());
                    }
                    text => word.extend(&format!("$'{text}'"), Shape::Quoted),
                },
                '$' | '`' => self.expansion(c, &mut word, Shape::Open)?,
                '*' | '?' | ']' if !word.text.is_empty() || c != ']' => {
                    word.extend(&c.to_string(), Shape::Glob)
                }
                // Bash makes several words of `{a,b}` and `{1..3}`.
                ',' if in_braces => word.extend(",", Shape::Open),
                '.' if in_braces && word.text.ends_with('.') => word.extend(".", Shape::Open),
                _ => {
                    in_braces |= c == '{';
                    word.text.push(c);
                }
            }
        }
        Ok(word)
    }

    /// The inside of double quotes or, with no `end`, of a here-document.
    fn quoted(&mut self, word: &mut Word, end: Option<char>) -> Lexed<()> {
        loop {
            match self.next() {
                c if c == end => return Ok(()),
                None => return Err("a closing \" is missing".into()),
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\', '\n']) => {
                    word.text.extend(self.next().filter(|c| *c != '\n'));
                }
                Some(c @ ('$' | '`')) => self.expansion(c, word, Shape::Quoted)?,
                Some(c) => word.text.push(c),
            }
        }
    }

    /// What follows a `$` or a backquote.
    fn expansion(&mut self, opener: char, word: &mut Word, shape: Shape) -> Lexed<()> {
        let name = self
            .rest
            .find(|c| !is_name_char(c))
            .unwrap_or(self.rest.len());
        let text = if opener == '`' {
            let inside = self.until('`')?;
            if inside.contains('\\') {
                return Err("write $(...) in place of backquotes that hold a backslash".into());
            }
            self.subshell(|lexer| lexer.within(inside, |lexer| lexer.list(false)))?;
            "(...)"
        } else if self.eat("((") {
            // Bash runs any substitution that it finds in a variable's value here.
            let sum = self.until(')')?;
            if !self.eat(")")
                || !sum
                    .chars()
                    .all(|c| c.is_ascii_digit() || " +-*/%".contains(c))
            {
                return Err("arithmetic may hold only numbers".into());
            }
            "((...))"
        } else if self.rest.starts_with("\\\n")
            || self.rest.starts_with("(\\\n")
            || self.rest.starts_with('[')
        {
            return Err("this use of $ is not supported; put it in single quotes".into());
        } else if self.eat("(") {
            self.subshell(|lexer| lexer.list(true))?;
            "(...)"
        } else if self.eat("{") {
            Some(self.until('}')?)
                .filter(|inside| is_plain_parameter(inside))
                .ok_or("only simple ${NAME} forms are supported")?
        } else if name > 0 || self.rest.starts_with(['?', '$', '!', '#', '@', '*', '-']) {
            self.take(name.max(1))
        } else {
            let translated = shape == Shape::Open && self.rest.starts_with('"');
            word.extend("$", if translated { shape } else { Shape::Literal });
            return Ok(());
        };
        let shape = match text {
            "@" => Shape::Open,
            "?" | "#" | "$" => Shape::Quoted,
            _ => shape,
        };
        // With its braces, `${f%.py}` cannot be taken for `$f` and more text.
        let is_plain = text.len() == 1 || is_name(text) || text.starts_with('(');
        word.extend(
            &if is_plain {
                format!("${text}")
            } else {
                format!("${{{text}}}")
            },
            shape,
        );
        Ok(())
    }
}

/// `NAME`, `#NAME`, `NAME[0]`, or `NAME` with a default or a pattern that holds nothing to expand.
fn is_plain_parameter(inside: &str) -> bool {
    let named = inside.strip_prefix('#').unwrap_or(inside);
    let rest = named.trim_start_matches(is_name_char);
    let index = matches!(rest.as_bytes(), [b'[', b'0'..=b'9', b']']);
    let operator = [":-", ":+", "-", "%", "#", "/"]
        .iter()
        .any(|op| rest.starts_with(op));
    rest.len() < named.len()
        && (rest.is_empty()
            || index
            || operator && !rest.contains(['$', '`', '\'', '"', '\\', '(', '{']))
}

impl Word {
    fn extend(&mut self, text: &str, shape: Shape) {
        self.text += text;
        self.shape = self.shape.max(shape);
    }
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
        let is_shell = |word: &Word| {
            let name = word.text.rsplit('/').next();
            matches!(name, Some("sh" | "bash" | "dash" | "zsh"))
        };
        let takes_line = |word: &Word| {
            let is_short_option = word.text.starts_with('-') && !word.text.starts_with("--");
            is_short_option && word.text.contains('c')
        };
        let shell = self.words.iter().position(is_shell)?;
        let option = shell + self.words[shell..].iter().position(takes_line)?;
        Some(&self.words.get(option + 1)?.text)
    }
}
