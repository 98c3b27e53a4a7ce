//! Follows a loop's variable to the words that it stands for, as in `for f in *.py; do wc "$f"; done`. No I/O.

use super::lexer::{Command, Item, Shape, Word};

/// Beyond this many forms of one command, its variables stay unknown.
const MAX_FORMS: usize = 64;

/// The command once for each value that its arguments can take. `earlier` is the part of `line` before it.
pub fn unrolled(command: &Command, earlier: &[Item], line: &[Item]) -> Vec<Command> {
    let mut forms = vec![command.clone()];
    if words(command).all(|word| word.shape < Shape::Quoted) {
        return forms;
    }
    for (name, values) in open_loops(earlier) {
        // `read f`, `export f=…` and a second `f=…` all name it without a `$`.
        let names = |word: &&Word| word.text.split('=').next() == Some(name);
        let is_plain = |value: &Word| {
            value.shape <= Shape::Glob
                && !value.text.is_empty()
                && !value.text.contains(char::is_whitespace)
        };
        let is_used = words(command).any(|word| word.text.contains(&format!("${name}")));
        let is_known = || {
            values.iter().all(is_plain) && commands(line).flat_map(words).filter(names).count() == 1
        };
        if is_used && (1..=MAX_FORMS).contains(&(forms.len() * values.len())) && is_known() {
            forms = forms
                .iter()
                .flat_map(|form| values.iter().map(|value| substituted(form, name, value)))
                .collect();
        }
    }
    forms
}

fn commands(items: &[Item]) -> impl Iterator<Item = &Command> {
    items.iter().filter_map(|item| {
        if let Item::Command(command) = item {
            Some(command)
        } else {
            None
        }
    })
}

fn words(command: &Command) -> impl Iterator<Item = &Word> {
    command
        .assignments
        .iter()
        .chain(&command.words)
        .chain(&command.writes)
}

/// The variable and the words of each `for` loop that has not ended. After its end, the variable may be unset.
fn open_loops(items: &[Item]) -> Vec<(&str, &[Word])> {
    let (mut open, mut head) = (Vec::new(), None);
    for item in items {
        match item {
            Item::Command(command) => {
                head = match &command.words[..] {
                    [keyword, name, _in, values @ ..] if keyword.text == "for" => {
                        Some((name.text.as_str(), values))
                    }
                    _ => None,
                }
            }
            Item::Operator("do") => open.push(head.take()),
            Item::Operator("done") => drop(open.pop()),
            _ => {}
        }
    }
    open.into_iter().flatten().collect()
}

/// The program itself is left alone: it must always be named.
fn substituted(command: &Command, name: &str, value: &Word) -> Command {
    let mut command = command.clone();
    for word in command
        .words
        .iter_mut()
        .skip(1)
        .chain(&mut command.writes)
        .filter(|word| word.shape >= Shape::Quoted)
    {
        let Some((before, after)) = word.text.split_once(&format!("${name}")) else {
            continue;
        };
        let is_whole_name = !after.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        if is_whole_name && ![before, after].iter().any(|rest| rest.contains(['$', '{'])) {
            *word = Word {
                text: [before, &value.text, after].concat(),
                shape: Shape::Glob,
            };
        }
    }
    command
}
