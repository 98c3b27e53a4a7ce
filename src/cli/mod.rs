//! Reads the command line, and either does what it says or hands back a run for the loop.

mod check;
mod doctor;
mod progress;
mod replay;
mod report;
pub mod run;
mod setup;
mod show;
mod stored;

use std::rc::Rc;

use anyhow::{Result, bail};

use crate::agent::caller::Watcher;
use crate::config::sources::Sources;
use crate::config::{flags, settings};
use progress::{Progress, print};
use run::Run;
use setup::Job;

const USAGE: u8 = 2;

/// Flags that only one command takes, with that command.
const OWN_FLAGS: [(&str, &str); 3] = [
    ("message", "resume"),
    ("diff", "show"),
    ("tariff", "replay"),
];

pub enum Started {
    Run(Box<Run>),
    Exit(u8),
}

pub fn start() -> Started {
    let wants_json = std::env::args_os()
        .take_while(|word| word != "--")
        .any(|word| word == "--json");
    let usage_error = |progress: &Progress, reason: String| {
        progress.note(&reason);
        if wants_json {
            let _ = print(format!("{}\n", report::usage_error(&progress.mask(reason))));
        }
        Started::Exit(USAGE)
    };
    let mut sources = match flags::command().try_get_matches() {
        Ok(matches) => Sources::new(matches),
        Err(help) if !help.use_stderr() => {
            return Started::Exit(print(help.to_string()).map_or(USAGE, |()| 0));
        }
        Err(error) => {
            let cause = error
                .to_string()
                .split("\nUsage:")
                .next()
                .unwrap_or_default()
                .trim()
                .to_owned();
            return usage_error(
                &Progress::new(Default::default()),
                format!("{cause}\nSee caveman --help."),
            );
        }
    };
    let loaded = sources.load_dotenv();
    let progress = Rc::new(Progress::new(settings::secrets(&sources)));
    sources
        .warnings
        .iter()
        .for_each(|warning| progress.note(&format!("warning: {warning}")));
    loaded
        .and_then(|()| dispatch(&sources, &progress))
        .unwrap_or_else(|error| usage_error(&progress, format!("error: {error:#}")))
}

fn dispatch(sources: &Sources, progress: &Rc<Progress>) -> Result<Started> {
    let (plain, literal) = sources.words();
    // After `--`, no word is a command's name.
    let command = plain.first().map_or("", String::as_str);
    let words = [&plain[..], &literal[..]].concat();
    let rest: Vec<_> = words.iter().skip(1).map(String::as_str).collect();
    if let Some((flag, owner)) = OWN_FLAGS
        .iter()
        .find(|(flag, owner)| sources.has_flag(flag) && command != *owner)
    {
        bail!("--{flag} goes with `caveman {owner}`");
    }
    let start = |job| Ok(Started::Run(Box::new(setup::run(sources, progress, job)?)));
    let code = match (command, &rest[..]) {
        ("resume", [] | [_]) => {
            let message = sources
                .has_flag("message")
                .then(|| setup::text_of(&sources.flags("message")))
                .transpose()?;
            return start(Job::Resume {
                run: words.get(1).cloned(),
                message,
            });
        }
        ("undo", [] | [_]) => stored::undo(sources, progress, rest.first().copied()),
        ("show", [] | [_]) => show::show(sources, progress, rest.first().copied()),
        ("retrieve", [handle]) => stored::retrieve(sources, handle),
        ("replay", _) => replay::replay(sources, &words[1..]),
        ("doctor", []) => doctor::doctor(sources, progress),
        ("check", ["command", line @ ..]) if !line.is_empty() => {
            check::command(sources, &line.join(" "))
        }
        ("check", ["rewrite", original, candidate]) => check::rewrite(sources, original, candidate),
        ("check", ["cache", file]) => check::cache(sources, progress, file),
        ("resume" | "undo" | "show" | "retrieve" | "doctor" | "check", _) => {
            bail!(
                "`{command}` is a command, and takes other arguments (see --help). For a task, write: caveman -- {}",
                words.join(" ")
            )
        }
        _ => return start(Job::Task(setup::text_of(&words)?)),
    };
    code.map(Started::Exit)
}
