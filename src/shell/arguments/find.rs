//! What `find` does with the paths that it finds.

use super::Effect;
use super::wrappers::filled;
use crate::shell::syntax::Word;
use crate::shell::whitelist::listed;

/// Tests that pick some of the files. `-type f` alone picks them all, git's included.
const PICKERS: &str = "-name -iname -path -ipath -wholename -regex -iregex -empty -prune";

pub fn effects(args: &[Word]) -> Vec<Effect> {
    let found = found_paths(args);
    let mut effects = Vec::new();
    for (at, word) in args.iter().enumerate() {
        let rest = &args[at + 1..];
        match word.text.as_str() {
            "-delete" => effects.extend(found.iter().cloned().map(Effect::Removes)),
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                effects.extend(rest.first().cloned().map(Effect::Writes));
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let command = up_to_terminator(rest);
                for path in &found {
                    effects.push(Effect::Runs(filled(command, "{}", path)));
                }
            }
            _ => {}
        }
    }
    effects
}

/// A pattern for what may be found under each starting point.
fn found_paths(args: &[Word]) -> Vec<Word> {
    let has = |names: &str| args.iter().any(|word| listed(names, &word.text));
    if has("-L -H -follow -files0-from") {
        return vec![Word::unknown("{}")];
    }
    let is_start = |word: &&Word| !word.text.starts_with(['-', '(', '!']);
    let mut paths: Vec<_> = args.iter().take_while(is_start).cloned().collect();
    if paths.is_empty() {
        paths.push(Word::literal("."));
    }
    let pattern = if picks_git(args) {
        "/.git"
    } else if has(PICKERS) {
        "/{}"
    } else {
        "/*"
    };
    for path in &mut paths {
        path.push_text(pattern);
    }
    paths
}

/// Whether it asks for `.git` by name, and not in order to leave it out.
fn picks_git(args: &[Word]) -> bool {
    let leaves_out = args.iter().any(|word| listed("! -not -prune", &word.text));
    let names_git = |pair: &[Word]| pair[0].text == "-name" && pair[1].text == ".git";
    !leaves_out && args.windows(2).any(names_git)
}

fn up_to_terminator(words: &[Word]) -> &[Word] {
    for (at, word) in words.iter().enumerate() {
        let follows_placeholder = at > 0 && words[at - 1].text == "{}";
        if word.text == ";" || (word.text == "+" && follows_placeholder) {
            return &words[..at];
        }
    }
    words
}
