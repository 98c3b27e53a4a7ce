//! One file for each command, and what a person or a script sees. It decides nothing about a run.

mod check;
mod command;
mod console;
mod display;
mod doctor;
mod prune;
mod replay;
mod report;
mod retrieve;
mod run;
mod runs;
mod show;
mod undo;

use anyhow::{Result, bail};

use crate::config::sources::Sources;
use crate::config::{self, flags};
use command::CliCommand;
use console::{Console, print, print_json};

const USAGE: u8 = 2;

/// Gives the exit code.
pub fn main() -> u8 {
    let mut sources = match flags::command().try_get_matches() {
        Ok(matches) => Sources::new(matches),
        Err(help) if !help.use_stderr() => return print(help.to_string()).map_or(USAGE, |()| 0),
        Err(error) => {
            let error = error.to_string();
            let cause = error.split("\nUsage:").next().unwrap_or_default().trim();
            return usage_error(
                &Console::default(),
                &format!("{cause}\nSee caveman --help."),
            );
        }
    };
    let loaded = sources.load_files();
    let console = Console {
        secrets: config::secrets(&sources),
    };
    for warning in sources.warnings() {
        console.warn(warning);
    }
    match loaded.and_then(|()| dispatch(&mut sources, &console)) {
        Ok(code) => code,
        Err(error) => usage_error(&console, &format!("error: {error:#}")),
    }
}

fn dispatch(sources: &mut Sources, console: &Console) -> Result<u8> {
    let command = command::parse(sources)?;
    if sources.has_flag("jsonl") && !matches!(command, CliCommand::Run(_)) {
        bail!("--jsonl goes with a task or `caveman resume`; try --json");
    }
    match command {
        CliCommand::Run(job) => run::run(sources, console, job),
        CliCommand::Undo { run } => undo::undo(sources, console, run.as_deref()),
        CliCommand::Show { run } => show::show(sources, console, run.as_deref()),
        CliCommand::Retrieve { handle } => retrieve::retrieve(sources, &handle),
        CliCommand::Replay { sources: names } => replay::replay(sources, &names),
        CliCommand::Runs => runs::runs(sources, console),
        CliCommand::Prune => prune::prune(sources, console),
        CliCommand::Help => print(flags::command().render_help().to_string()).map(|()| 0),
        CliCommand::Completions => completions(sources),
        CliCommand::Doctor => doctor::doctor(sources, console),
        CliCommand::CheckLine { line } => check::command(sources, console, &line),
        CliCommand::CheckRewrite {
            original,
            candidate,
        } => check::rewrite(sources, &original, &candidate),
        CliCommand::CheckCache { file } => check::cache(sources, console, &file),
    }
}

fn completions(sources: &Sources) -> Result<u8> {
    let shell = sources.named("completions", "bash, zsh, fish, elvish or powershell")?;
    // The parser takes commands as plain words, so that a task may start with any. The script must know them.
    let commands = command::NAMES.map(|name| flags::with_flags(clap::Command::new(name)));
    let mut described = flags::with_flags(clap::Command::new("caveman"))
        .disable_help_subcommand(true)
        .subcommands(commands);
    let mut script = Vec::new();
    clap_complete::generate(
        shell.unwrap_or(clap_complete::Shell::Bash),
        &mut described,
        "caveman",
        &mut script,
    );
    print(script).map(|()| 0)
}

fn usage_error(console: &Console, reason: &str) -> u8 {
    console.note(reason);
    // The command line may not have parsed, so it is searched by hand.
    let has_flag = |flag: &str| {
        std::env::args_os()
            .take_while(|word| word != "--")
            .any(|word| word == flag)
    };
    let report = report::usage_error(&console.secrets.mask(reason.into()));
    if has_flag("--jsonl") {
        let _ = print_json(&report::as_event(report));
    } else if has_flag("--json") {
        let _ = print_json(&report);
    }
    USAGE
}
