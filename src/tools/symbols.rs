//! Finds the definitions in a source file, and where each ends. Pure.
//! It goes by keywords and indentation, not by grammar, so one reader serves the common languages and misses a few.

mod body;

use std::ops::RangeInclusive;

use body::Body;

const SOURCE_EXTENSIONS: [&str; 28] = [
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "tsx", "vue", "svelte", "rs", "go", "rb", "java",
    "kt", "scala", "cs", "php", "swift", "dart", "c", "h", "cc", "cpp", "hpp", "ex", "exs", "lua",
];

const MODIFIERS: [&str; 22] = [
    "pub",
    "pub(crate)",
    "pub(super)",
    "export",
    "default",
    "async",
    "public",
    "private",
    "protected",
    "internal",
    "static",
    "abstract",
    "final",
    "override",
    "unsafe",
    "open",
    "data",
    "sealed",
    "suspend",
    "local",
    "get",
    "set",
];

const KEYWORDS: [&str; 19] = [
    "def",
    "defp",
    "defmodule",
    "fn",
    "fun",
    "func",
    "function",
    "function*",
    "class",
    "struct",
    "enum",
    "trait",
    "interface",
    "impl",
    "mod",
    "module",
    "object",
    "record",
    "type",
];

/// Words that open a block with parentheses, as a method does.
const STATEMENTS: [&str; 16] = [
    "if", "else", "for", "foreach", "while", "switch", "catch", "return", "await", "new", "with",
    "match", "using", "throw", "try", "function",
];

const TEST_CALLS: [&str; 4] = ["describe", "context", "it", "test"];

/// Longer lines are data or minified code.
const LONGEST_LINE: usize = 240;

#[derive(Debug, PartialEq)]
pub struct Symbol<'a> {
    pub name: &'a str,
    /// From 1.
    pub lines: RangeInclusive<usize>,
    /// The index of the symbol that it stands in.
    pub parent: Option<usize>,
}

pub fn is_source(path: &str) -> bool {
    let has_extension = path
        .rsplit_once('.')
        .is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension));
    has_extension && !path.contains(".min.")
}

pub fn is_markdown(path: &str) -> bool {
    path.ends_with(".md") || path.ends_with(".mdx")
}

/// In the order in which they start. A Markdown file's are its sections.
pub fn find<'a>(path: &str, text: &'a str) -> Vec<Symbol<'a>> {
    if is_markdown(path) {
        sections(text)
    } else {
        definitions(text)
    }
}

/// The name with that of the class or function around it, as in `Cart.total`.
pub fn qualified(symbols: &[Symbol], symbol: &Symbol) -> String {
    let is_identifier = |name: &str| name.chars().all(is_name_char);
    match symbol.parent.map(|parent| symbols[parent].name) {
        _ if !is_identifier(symbol.name) => format!("\"{}\"", symbol.name),
        Some(parent) if is_identifier(parent) => format!("{parent}.{}", symbol.name),
        _ => symbol.name.into(),
    }
}

/// A definition whose end has not been seen.
struct Open {
    index: usize,
    body: Body,
}

fn definitions(text: &str) -> Vec<Symbol<'_>> {
    let mut symbols: Vec<Symbol> = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut open_quote = None;
    for (line, number) in text.lines().zip(1..) {
        let words = line.trim();
        let indent = line.len() - line.trim_start().len();
        let is_code = open_quote.is_none();
        let is_undecided = |innermost: &Open| innermost.body.is_undecided_by(indent, words);
        if words.is_empty() || is_code && open.last().is_some_and(is_undecided) {
            continue;
        }
        while let Some(innermost) = open.last()
            && is_code
            && !innermost.body.holds(indent, words)
        {
            open.pop();
        }
        for outer in &open {
            let symbol = &mut symbols[outer.index];
            symbol.lines = *symbol.lines.start()..=number;
        }
        if is_code && let Some(name) = defined_name(words) {
            let parent = open.last().map(|outer| outer.index);
            open.push(Open {
                index: symbols.len(),
                body: Body::new(indent),
            });
            symbols.push(Symbol {
                name,
                lines: number..=number,
                parent,
            });
        }
        if is_code && let Some(innermost) = open.last_mut() {
            innermost.body.follow(indent, words);
        }
        open_quote = body::open_quote_after(words, open_quote);
    }
    symbols
}

fn defined_name(line: &str) -> Option<&str> {
    if line.len() > LONGEST_LINE
        || !line.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$')
    {
        return None;
    }
    let mut rest = line;
    while let Some((word, after)) = rest.split_once(' ')
        && MODIFIERS.contains(&word)
    {
        rest = after;
    }
    let first = identifier(rest);
    let after = &rest[first.len()..];
    if TEST_CALLS.contains(&first)
        && let Some(title) = test_title(after)
    {
        return Some(title);
    }
    let keyword = rest.split([' ', '<']).next().unwrap_or_default();
    if KEYWORDS.contains(&keyword) {
        return name_after_keyword(keyword, &rest[keyword.len()..]);
    }
    if ["const", "let", "var"].contains(&first) {
        return assigned_function(after.trim_start());
    }
    method_name(rest).or_else(|| assigned_function(rest))
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn identifier(text: &str) -> &str {
    &text[..text.find(|c| !is_name_char(c)).unwrap_or(text.len())]
}

/// `('adds up', () => {`, or Ruby's ` "adds up" do`.
fn test_title(after_call: &str) -> Option<&str> {
    let quoted = after_call.trim_start_matches(['(', ' ']);
    let quote = quoted
        .chars()
        .next()
        .filter(|first| "'\"`".contains(*first))?;
    quoted[1..].split(quote).next()
}

fn name_after_keyword<'a>(keyword: &str, after: &'a str) -> Option<&'a str> {
    let mut rest = after.trim_start();
    if keyword == "impl" {
        rest = rest.rsplit(" for ").next().unwrap_or(rest);
    }
    // Go's receiver, and Rust's type parameters, come before the name.
    if keyword == "func" && rest.starts_with('(') || keyword == "impl" && rest.starts_with('<') {
        rest = rest
            .split_once(if keyword == "func" { ") " } else { "> " })?
            .1;
    }
    let rest = rest.trim_start_matches("self.");
    let name = identifier(rest);
    // Prose may start with "type" or "class" too, but it has no such punctuation.
    let is_code = after.ends_with([':', '{', '(', ',', '}', ')'])
        || rest.len() == name.len()
        || rest.contains([')', '<', '=']);
    (!name.is_empty() && is_code).then_some(name)
}

/// `total = (items) => {`, `Cart.prototype.total = function () {` and `total: async function () {`.
fn assigned_function(line: &str) -> Option<&str> {
    let (target, value) = line.split_once(" = ").or_else(|| line.split_once(": "))?;
    let value = value.trim_start_matches("async ");
    let is_function =
        value.starts_with("function") || value.starts_with('(') && value.contains(" => ");
    let name = identifier(target.rsplit('.').next().unwrap_or(target));
    (is_function && !name.is_empty() && !target.contains('(')).then_some(name)
}

/// `total(items) {`, `int total(List<Item> items) {`, and a C function whose brace is on the next line.
fn method_name(line: &str) -> Option<&str> {
    let (head, parameters) = line.split_once('(')?;
    let name = head.trim_end().rsplit([' ', '*', '&', ':']).next()?;
    let has_type = head.trim_end().len() > name.len();
    let opens_body = line.ends_with('{')
        && parameters.contains(')')
        && !parameters.contains("function")
        && !line.ends_with("=> {");
    let awaits_brace =
        has_type && line.ends_with(')') && head.split(' ').count() <= 3 && !head.ends_with(' ');
    let is_statement = STATEMENTS.contains(&identifier(line))
        || ["assert", "raise", "yield", "and", "or", "not"].contains(&identifier(line));
    let is_plain_head = !head.contains(['=', '.', '"', '\''])
        && !head.contains(": ")
        && identifier(name) == name
        && !name.is_empty();
    ((opens_body || awaits_brace) && is_plain_head && !is_statement).then_some(name)
}

/// Each section ends where the next heading starts, whatever its level.
fn sections(text: &str) -> Vec<Symbol<'_>> {
    let mut symbols: Vec<Symbol> = Vec::new();
    let mut in_fence = false;
    for (line, number) in text.lines().zip(1..) {
        in_fence ^= line.starts_with("```");
        if !in_fence && line.starts_with('#') && line.len() <= LONGEST_LINE {
            let name = line.trim_matches(['#', ' ']);
            symbols.push(Symbol {
                name,
                lines: number..=number,
                parent: None,
            });
        } else if let Some(current) = symbols.last_mut() {
            current.lines = *current.lines.start()..=number;
        }
    }
    symbols
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_found_with_their_true_ends() {
        for (path, source, expected) in [
            (
                "a.py",
                "class A:\n    def f(\n        x,\n    ):\n        \"\"\"\nclass B:\n        \"\"\"\n        return g(x)\n\nx = 1\n",
                "A 1-8, A.f 2-8",
            ),
            (
                "a.js",
                "class A {\n  f(x) {\n    if (x) {\n      g(x);\n    }\n  }\n}\nconst h = async (x) => {\n};\n",
                "A 1-7, A.f 2-6, h 8-9",
            ),
            (
                "a.js",
                "A.prototype.f = function (x) {\n}\nfunction g (x) {\n}\n",
                "f 1-2, g 3-4",
            ),
            (
                "a.ts",
                "describe('a cart', () => {\n  it(\"adds up\", () => {\n  });\n});\n",
                "\"a cart\" 1-4, \"adds up\" 2-3",
            ),
            (
                "a.rs",
                "impl<T> Show for A<T> {\n    pub(crate) fn f(&self) {\n    }\n}\n",
                "A 1-4, A.f 2-3",
            ),
            (
                "a.go",
                "type A struct {\n}\n\nfunc (a *A) F(x int) {\n}\n",
                "A 1-2, F 4-5",
            ),
            (
                "A.java",
                "public class A {\n  static List<B> f(int x) throws E {\n  }\n}\n",
                "A 1-4, A.f 2-3",
            ),
            ("a.c", "static int f(void)\n{\n\treturn g(1);\n}\n", "f 1-4"),
            (
                "a.rb",
                "module A\n  def self.f\n  end\nend\n",
                "A 1-4, A.f 2-3",
            ),
            (
                "a.js",
                "class A {\n  f() {\n    g(`one\ntwo`);\n  }\n  h() {\n  }\n}\n",
                "A 1-8, A.f 2-5, A.h 6-7",
            ),
            (
                "a.js",
                "function f() {\n  g('{');\n}\nfunction h() {\n  return 1; }\nx = 1;\n",
                "f 1-3, h 4-5",
            ),
            (
                "a.c",
                "int f(void)\n{\n#if A\n\tg();\n#endif\nout:\n\treturn 1;\n}\nint x;\n",
                "f 1-8",
            ),
            (
                "a.cc",
                "class A {\npublic:\n  void f() {\n  }\n};\n",
                "A 1-5, A.f 3-4",
            ),
            (
                "a.py",
                "class A:\n  def f():\n    x = '''\ntext\n'''\n# g()\n    y = '{'\n\n# Next.\ndef h():\n  pass\n",
                "A 1-7, A.f 2-7, h 10-11",
            ),
            (
                "a.py",
                "def f():\n  return ['a\"\"\"', \"''''\"] # '''\ndef h():\n  pass\n",
                "f 1-2, h 3-4",
            ),
            (
                "a.rb",
                "def f\n  g\nrescue E\n  h\nensure\n  i\nend\nx = 1\n",
                "f 1-7",
            ),
            (
                "a.md",
                "# Use it\n```\n# no heading\n```\n## Limits\nFew.\n",
                "\"Use it\" 1-4, Limits 5-6",
            ),
        ] {
            let symbols = find(path, source);
            let entry = |symbol: &Symbol| {
                format!(
                    "{} {}-{}",
                    qualified(&symbols, symbol),
                    symbol.lines.start(),
                    symbol.lines.end()
                )
            };
            assert_eq!(
                symbols.iter().map(entry).collect::<Vec<_>>().join(", "),
                expected,
                "{source}"
            );
        }
    }
}
