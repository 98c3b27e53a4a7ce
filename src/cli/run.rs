//! A task, or `caveman resume`: hands the settings to the agent, and reports how the run ended.

use std::io::IsTerminal;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::console::{Console, print_json};
use super::display::Display;
use super::display::style::{Colour, paint};
use super::report::{self, Report};
use crate::agent::progress::Watcher;
use crate::agent::recorder::Surroundings;
use crate::agent::{self, Job};
use crate::base::clock::SystemClock;
use crate::base::halt::Halt;
use crate::config::sources::Sources;
use crate::config::{Settings, guards};
use crate::state::ending::Status;
use crate::state::store::Store;

/// For a run that succeeded, but whose result did not reach standard output.
const OUTPUT_LOST: u8 = 1;

pub fn surroundings(
    state_dir: &Path,
    halt: &Halt,
    console: &Console,
    watcher: Rc<dyn Watcher>,
) -> Surroundings {
    Surroundings {
        store: Store::new(state_dir),
        secrets: console.secrets.clone(),
        watcher,
        clock: Rc::new(SystemClock),
        halt: halt.clone(),
    }
}

pub fn run(sources: &mut Sources, console: &Console, job: Job) -> Result<u8> {
    if let Job::Resume { run, message: None } = &job
        && let Some(kept) = guards::take_up(sources, run.as_deref())?
    {
        console.note(&format!("still in force:{kept}"));
    }
    if matches!(job, Job::Resume { .. }) && sources.has_flag("instructions") {
        console.warn("--instructions is ignored, since a resumed run keeps its prompt; give the file with -f");
    }
    let settings = Settings::resolve(sources)?;
    for warning in &settings.warnings {
        console.warn(warning);
    }
    let store = Store::new(&settings.run.state_dir);
    let display = Rc::new(Display::new(
        console,
        store.clone(),
        sources.has_flag("jsonl"),
    ));
    let world = surroundings(
        &settings.run.state_dir,
        &settings.halt,
        console,
        display.clone(),
    );
    let conclusion = agent::run(&settings.run, job, world)?;

    let report = Report {
        conclusion: &conclusion,
        is_priced: settings.run.attempts[0].main.facts.price.is_some(),
    };
    let printed = display
        .finish()
        .and(print_result(sources, console, &display, &report));
    if let Err(error) = &printed {
        console.note(&format!("error: {error}"));
    }
    let resume = format!(
        "caveman resume {}{}",
        conclusion.run.start.run,
        sources.repeated_flags()
    );
    close(console, &display, &report, &store, &resume);
    Ok(match conclusion.ending.exit_code {
        0 if printed.is_err() => OUTPUT_LOST,
        code => code,
    })
}

fn print_result(
    sources: &Sources,
    console: &Console,
    display: &Display,
    report: &Report,
) -> Result<()> {
    let answer = &report.conclusion.ending.answer;
    if sources.has_flag("jsonl") {
        return print_json(&report::as_event(report.json()));
    }
    if sources.has_flag("json") {
        return print_json(&report.json());
    }
    if answer.is_empty() || display.has_shown(answer) && std::io::stdout().is_terminal() {
        return Ok(());
    }
    console.say(&format!("{answer}\n"))
}

fn close(console: &Console, display: &Display, report: &Report, store: &Store, resume: &str) {
    let (ending, run) = (&report.conclusion.ending, &report.conclusion.run);
    let is_done = ending.status == Status::Done;
    let mut lines = Vec::new();
    if !ending.reason.is_empty() {
        lines.push(format!("stopped: {}", ending.reason));
    }
    lines.extend(run.check.as_ref().map(report::check_line));
    if display.is_on_a_terminal() {
        lines.insert(0, String::new());
        lines.extend(report::files_table(run, store));
    } else {
        lines.push(report::files_line(run));
    }
    lines.extend(report.refusals());
    // A person who watched a run succeed needs no way to go on.
    if !is_done || !display.is_on_a_terminal() {
        lines.push(format!(
            "last step: {}; to go on: {resume}",
            display.last_step()
        ));
    }
    for line in lines {
        console.note(&line);
    }
    if display.is_on_a_terminal() {
        let colour = if is_done { Colour::Green } else { Colour::Red };
        console.write_styled(&paint(colour, &report.closing_line()));
    } else {
        console.note(&report.closing_line());
    }
}
