//! The shell's own commands, and a shell started by name.

use super::Effect;
use super::options::Parsed;
use crate::shell::syntax::{Word, assigned_name};

pub fn effects(name: &str, args: &[Word]) -> Vec<Effect> {
    let operands = || Parsed::leading(args, "").operands.into_iter();
    match name {
        "cd" | "pushd" => {
            let folder = operands().next().unwrap_or(Word::unknown("~"));
            vec![Effect::Enters(folder)]
        }
        "popd" => vec![Effect::Enters(Word::unknown("the earlier folder"))],
        "source" | "." => operands().take(1).map(Effect::RunsScript).collect(),
        "eval" => {
            let texts: Vec<_> = args.iter().map(|word| &*word.text).collect();
            vec![Effect::RunsLine(texts.join(" "))]
        }
        "trap" => trap(args),
        "for" => for_loop(args),
        "read" | "mapfile" | "readarray" => operands().map(read_into).collect(),
        _ => operands()
            .filter(|word| assigned_name(&word.text).is_some())
            .map(Effect::Sets)
            .collect(),
    }
}

fn trap(args: &[Word]) -> Vec<Effect> {
    match &Parsed::leading(args, "").operands[..] {
        [line, _signal, ..] if line.text != "-" => vec![Effect::RunsLine(line.text.clone())],
        _ => Vec::new(),
    }
}

fn for_loop(args: &[Word]) -> Vec<Effect> {
    match args {
        [name, _in, values @ ..] if !values.is_empty() => vec![Effect::Loops {
            name: name.text.clone(),
            values: values.to_vec(),
        }],
        _ => args.iter().take(1).cloned().map(read_into).collect(),
    }
}

fn read_into(variable: Word) -> Effect {
    Effect::Loops {
        values: vec![Word::unknown(&format!("${}", variable.text))],
        name: variable.text,
    }
}

/// `sh`, `bash` and their like.
pub fn shell(args: &[Word]) -> Vec<Effect> {
    let parsed = Parsed::leading(args, "-o -O");
    if parsed.has("-n --version --help") {
        return Vec::new();
    }
    let effect = match parsed.operands.first() {
        Some(line) if parsed.has("-c") => Effect::RunsLine(line.text.clone()),
        Some(script) if script.text != "-" && !parsed.has("-s") => {
            Effect::RunsScript(script.clone())
        }
        _ => Effect::RunsInput,
    };
    vec![effect]
}

pub fn kill(args: &[Word]) -> Vec<Effect> {
    let texts: Vec<_> = args.iter().map(|word| &*word.text).collect();
    // Only the first option is a signal. A later `-1` is every process.
    let signal_words = match texts[..] {
        ["-0" | "-l" | "-L", ..] | ["-s", "0", ..] => return Vec::new(),
        ["-s" | "-n", _, ..] => 2,
        [first, ..] if first.starts_with('-') => 1,
        _ => 0,
    };
    args[signal_words..]
        .iter()
        .filter(|word| word.text != "--")
        .cloned()
        .map(Effect::Signals)
        .collect()
}
