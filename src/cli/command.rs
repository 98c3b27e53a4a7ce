//! Tells which command the words of the command line name, or that they are a task.

use std::io::Read;

use anyhow::{Result, bail};

use crate::agent::Job;
use crate::base::{disk, text};
use crate::config::sources::Sources;
use crate::context::layers::ATTACHED_BYTES;

/// Flags that only one command takes, with that command.
const OWN_FLAGS: [(&str, &str); 3] = [
    ("message", "resume"),
    ("diff", "show"),
    ("tariff", "replay"),
];

pub enum Command {
    Run(Job),
    Undo { run: Option<String> },
    Show { run: Option<String> },
    Retrieve { handle: String },
    Replay { sources: Vec<String> },
    Doctor,
    CheckLine { line: String },
    CheckRewrite { original: String, candidate: String },
    CheckCache { file: String },
}

pub fn parse(sources: &Sources) -> Result<Command> {
    let plain = sources.flags("words");
    // After `--`, no word is a command's name.
    let name = plain.first().cloned().unwrap_or_default();
    let words = [plain, sources.flags("literal")].concat();
    for (flag, owner) in OWN_FLAGS {
        if sources.has_flag(flag) && name != owner {
            bail!("--{flag} goes with `caveman {owner}`");
        }
    }
    let rest: Vec<_> = words.iter().skip(1).map(String::as_str).collect();
    let run = words.get(1).cloned();
    Ok(match (name.as_str(), &rest[..]) {
        ("resume", [] | [_]) => Command::Run(Job::Resume {
            run,
            message: message(sources)?,
        }),
        ("undo", [] | [_]) => Command::Undo { run },
        ("show", [] | [_]) => Command::Show { run },
        ("retrieve", [handle]) => Command::Retrieve {
            handle: handle.to_string(),
        },
        ("replay", _) => Command::Replay {
            sources: words[1..].to_vec(),
        },
        ("doctor", []) => Command::Doctor,
        ("check", ["command", line @ ..]) if !line.is_empty() => Command::CheckLine {
            line: line.join(" "),
        },
        ("check", ["rewrite", original, candidate]) => Command::CheckRewrite {
            original: original.to_string(),
            candidate: candidate.to_string(),
        },
        ("check", ["cache", file]) => Command::CheckCache {
            file: file.to_string(),
        },
        ("resume" | "undo" | "show" | "retrieve" | "doctor" | "check", _) => bail!(
            "`{name}` is a command, and takes other arguments (see --help). For a task, write: caveman -- {}",
            words.join(" ")
        ),
        _ => Command::Run(Job::Task(text_of(&words)?)),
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
