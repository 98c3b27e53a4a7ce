//! Tells which command the words of the command line name, or that they are a task.

use std::io::Read;

use anyhow::{Result, bail};

use crate::agent::Job;
use crate::base::{disk, text};
use crate::config::sources::Sources;
use crate::context::layers::ATTACHED_BYTES;
use crate::state::store;

pub const NAMES: [&str; 10] = [
    "resume", "runs", "show", "undo", "prune", "retrieve", "replay", "doctor", "check", "help",
];

/// Words that other programs have as commands, with what was probably meant.
const FOREIGN_COMMANDS: [(&str, &str); 7] = [
    ("completions", "--completions SHELL"),
    ("list", "runs"),
    ("log", "runs"),
    ("status", "show"),
    ("diff", "show --diff"),
    ("redo", "undo --redo"),
    ("version", "--version"),
];

/// Flags that only one command takes, with that command.
const OWN_FLAGS: [(&str, &str); 5] = [
    ("message", "resume"),
    ("diff", "show"),
    ("tariff", "replay"),
    ("redo", "undo"),
    ("older-than", "prune"),
];

pub enum CliCommand {
    Run(Job),
    Runs,
    Show { run: Option<String> },
    Undo { run: Option<String> },
    Prune,
    Retrieve { handle: String },
    Replay { sources: Vec<String> },
    Doctor,
    CheckLine { line: String },
    CheckRewrite { original: String, candidate: String },
    CheckCache { file: String },
    Help,
    Completions,
}

pub fn parse(sources: &Sources) -> Result<CliCommand> {
    if sources.has_flag("completions") {
        return Ok(CliCommand::Completions);
    }
    let plain = sources.flags("words");
    // After `--`, no word is a command's name.
    let mut name = plain.first().cloned().unwrap_or_default();
    let words = [plain, sources.flags("literal")].concat();
    if words.iter().skip(1).all(|word| is_argument(word))
        && let Some(meant) = mistaken_for(&name)
    {
        bail!(
            "`{name}` is no command; did you mean `caveman {meant}`? For a task, write: caveman -- {}",
            words.join(" ")
        );
    }
    // These are verbs that a task may well start with.
    if words.len() > 1 && (name == "runs" || name == "prune") {
        name.clear();
    }
    for (flag, owner) in OWN_FLAGS {
        if sources.has_flag(flag) && name != owner {
            bail!("--{flag} goes with `caveman {owner}`");
        }
    }
    let rest: Vec<_> = words.iter().skip(1).map(String::as_str).collect();
    let run = words.get(1).cloned();
    Ok(match (name.as_str(), &rest[..]) {
        ("resume", [] | [_]) => CliCommand::Run(Job::Resume {
            run,
            message: message(sources)?,
        }),
        ("runs", []) => CliCommand::Runs,
        ("show", [] | [_]) => CliCommand::Show { run },
        ("undo", [] | [_]) => CliCommand::Undo { run },
        ("prune", []) => CliCommand::Prune,
        ("retrieve", [handle]) => CliCommand::Retrieve {
            handle: handle.to_string(),
        },
        ("replay", _) => CliCommand::Replay {
            sources: words[1..].to_vec(),
        },
        ("doctor", []) => CliCommand::Doctor,
        ("check", ["command", line @ ..]) if !line.is_empty() => CliCommand::CheckLine {
            line: line.join(" "),
        },
        ("check", ["rewrite", original, candidate]) => CliCommand::CheckRewrite {
            original: original.to_string(),
            candidate: candidate.to_string(),
        },
        ("check", ["cache", file]) => CliCommand::CheckCache {
            file: file.to_string(),
        },
        ("help", []) => CliCommand::Help,
        ("help", [topic]) if NAMES.contains(topic) => CliCommand::Help,
        ("resume" | "undo" | "show" | "retrieve" | "doctor" | "check", _) => bail!(
            "`{name}` is a command, and takes other arguments (see --help). For a task, write: caveman -- {}",
            words.join(" ")
        ),
        _ => CliCommand::Run(Job::Task(text_of(&words)?)),
    })
}

/// A run's id, a handle or a shell, which a command takes and a task hardly does.
fn is_argument(word: &str) -> bool {
    let is_run = word.len() == 16 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    is_run || store::name_in(word).is_some() || ["bash", "zsh", "fish"].contains(&word)
}

/// A slip of the hand must not start a paid run.
fn mistaken_for(word: &str) -> Option<&'static str> {
    if NAMES.contains(&word) {
        return None;
    }
    let word = word.to_lowercase();
    if let Some((_, meant)) = FOREIGN_COMMANDS
        .iter()
        .find(|(foreign, _)| *foreign == word)
    {
        return Some(meant);
    }
    NAMES.into_iter().find(|name| {
        let slips = if name.len() >= 8 { 2 } else { 1 };
        strsim::osa_distance(name, &word) <= slips
    })
}

fn message(sources: &Sources) -> Result<Option<String>> {
    if !sources.has_flag("message") {
        return Ok(None);
    }
    text_of(&sources.flags("message")).map(Some)
}

/// Joins the words. A `-` stands for standard input, which is otherwise never read.
fn text_of(words: &[String]) -> Result<String> {
    let mut parts = Vec::new();
    for word in words {
        parts.push(if word == "-" {
            standard_input()?
        } else {
            word.clone()
        });
    }
    let text = parts.join(" ").trim().to_owned();
    if text.is_empty() {
        bail!("there is no task; give one, as in: caveman \"add /health endpoint\"");
    }
    Ok(text)
}

fn standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(ATTACHED_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > ATTACHED_BYTES {
        bail!("standard input is over 1 MiB; save it in the project and name the file in the task");
    }
    if let Some(cause) = disk::not_text(&bytes) {
        bail!("standard input cannot be the task: {cause}");
    }
    Ok(text::plain(&bytes))
}
