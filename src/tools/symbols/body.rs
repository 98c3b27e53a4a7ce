//! Says how far a definition's body reaches, line by line. Pure.
//! Indentation decides, but strings, comments, labels and `#if` may stand left of the code around them.

/// The body of a definition whose end has not been seen.
pub struct Body {
    indent: usize,
    /// `None` where no brace opened the body, as in Python and Ruby.
    open_braces: Option<usize>,
}

impl Body {
    /// `indent` is that of the definition's first line.
    pub fn new(indent: usize) -> Self {
        Self {
            indent,
            open_braces: None,
        }
    }

    /// Only its brackets, the end of a long signature and Ruby's clauses stand level with a definition's first line.
    pub fn holds(&self, indent: usize, words: &str) -> bool {
        let may_stand_level = words.starts_with([')', '}', ']', '{'])
            || ["end", "where", "ensure", "rescue"].contains(&words)
            || words.starts_with("rescue ");
        let is_unclosed = self.open_braces.is_some_and(|count| count > 0);
        is_unclosed || indent > self.indent || indent == self.indent && may_stand_level
    }

    /// Whether this is a comment that could be either inside the body or after it. The next code will tell.
    pub fn is_undecided_by(&self, indent: usize, words: &str) -> bool {
        self.open_braces.is_none() && indent <= self.indent && words.starts_with('#')
    }

    /// Takes in a line of the definition that belongs to none inside it.
    pub fn follow(&mut self, indent: usize, words: &str) {
        let is_level = indent == self.indent;
        match self.open_braces {
            // A brace in a string upsets the count, so a closing brace in its usual place overrules it.
            Some(_) if is_level && words.starts_with('}') => {
                self.open_braces = Some(usize::from(words.ends_with('{')));
            }
            Some(count) if count > 0 => {
                let opened = count + words.matches('{').count();
                self.open_braces = Some(opened.saturating_sub(words.matches('}').count()));
            }
            _ if is_level && words.ends_with('{') => self.open_braces = Some(1),
            _ => {}
        }
    }
}

/// The triple quote that is open after this line, given the one that was open before it.
pub fn open_quote_after(words: &str, before: Option<&'static str>) -> Option<&'static str> {
    const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];
    if !words.contains(QUOTES[0]) && !words.contains(QUOTES[1]) {
        return before;
    }
    // Short strings are followed too, since a triple quote inside one is only text.
    let mut open = before;
    let mut rest = words.as_bytes();
    while let Some(&byte) = rest.first() {
        let is_next = |quote: &&str| rest.starts_with(quote.as_bytes());
        let mut length = 1;
        if byte == b'\\' {
            length = 2;
        } else if open.is_none() && byte == b'#' {
            break;
        } else if open.is_none() {
            open = QUOTES.into_iter().find(is_next);
            length = open.map_or(1, str::len);
        } else if let Some(closing) = open.filter(is_next) {
            open = None;
            length = closing.len();
        }
        rest = rest.get(length..).unwrap_or_default();
    }
    open.filter(|quote| quote.len() == 3)
}
