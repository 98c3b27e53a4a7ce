//! Reads a program's words as getopt would, and names what they can do.

use crate::shell::lexer::{Shape, Word};
use crate::shell::whitelist::listed;

pub enum Effect {
    /// Changes this path.
    Writes(Word),
    /// Removes or moves this path, with all under it.
    Removes(Word),
    /// Sets a variable, given as `NAME=VALUE`.
    Sets(Word),
    Runs(Vec<Word>),
    RunsLine(String),
    Enters(Word),
}

pub type Effects = Result<Vec<Effect>, String>;

pub fn operands(args: &[Word]) -> impl Iterator<Item = &Word> {
    let end = args
        .iter()
        .position(|word| word.text == "--")
        .unwrap_or(args.len());
    args[..end]
        .iter()
        .filter(|word| !word.text.starts_with('-') || word.text == "-")
        .chain(args.iter().skip(end + 1))
}

/// Refuses a word that could turn into an option once it is expanded.
pub fn known(args: &[Word]) -> Result<(), String> {
    let is_value = |at: usize| {
        at > 0
            && listed(
                "-m -am --message -name -iname -path -e -v",
                &args[at - 1].text,
            )
    };
    let placed = |word: &Word| {
        !word.text.starts_with(['$', '-'])
            || ["$HOME", "$PWD", "$TMPDIR"]
                .iter()
                .any(|v| word.text.starts_with(v))
    };
    let options = args.iter().take_while(|word| word.text != "--").enumerate();
    let mut doubtful = options.filter(|(at, word)| match word.shape {
        Shape::Literal | Shape::Glob => false,
        Shape::Quoted => !is_value(*at) && !placed(word),
        Shape::Open => !placed(word) || word.text[1..].contains('$') || word.text.starts_with('{'),
    });
    doubtful.next().map_or(Ok(()), |(_, word)| {
        Err(format!(
            "{} is not known before it runs; write the value out",
            word.text
        ))
    })
}

/// Finds a short option inside a cluster, and a long one cut short as getopt allows. Other entries are plain words.
pub fn find_option<'a>(args: &[Word], options: &'a str) -> Option<&'a str> {
    let given =
        |option: &str, word: &str| match (option.strip_prefix("--"), word.strip_prefix("--")) {
            (Some(option), Some(word)) => word
                .split('=')
                .next()
                .is_some_and(|word| !word.is_empty() && option.starts_with(word)),
            (None, None) if option.starts_with('-') && word.starts_with('-') => word[1..]
                .split(|c: char| !c.is_ascii_alphanumeric())
                .next()
                .is_some_and(|cluster| cluster.contains(&option[1..])),
            _ => option == word,
        };
    let mut options = options.split(' ').filter(|option| !option.is_empty());
    options.find(|option| {
        args.iter()
            .take_while(|word| word.text != "--")
            .any(|word| given(option, &word.text))
    })
}

pub fn without(args: &[Word], options: &str) -> Result<(), String> {
    find_option(args, options).map_or(Ok(()), |option| Err(format!("{option} is not allowed")))
}
