//! A task, or `caveman resume`: hands the settings to the agent, and reports how the run ended.

use std::rc::Rc;

use anyhow::Result;

use super::console::{Console, print_json};
use super::display::Log;
use super::report::Report;
use crate::agent::progress::Watcher;
use crate::agent::recorder::Surroundings;
use crate::agent::{self, Job};
use crate::base::clock::SystemClock;
use crate::config::Settings;
use crate::config::sources::Sources;
use crate::state::store::Store;

pub fn surroundings(
    settings: &Settings,
    console: &Console,
    watcher: Rc<dyn Watcher>,
) -> Surroundings {
    Surroundings {
        store: Store::new(&settings.run.state_dir),
        secrets: console.secrets.clone(),
        watcher,
        clock: Rc::new(SystemClock),
        halt: settings.halt.clone(),
    }
}

pub fn run(sources: &Sources, console: &Console, job: Job) -> Result<u8> {
    let settings = Settings::resolve(sources)?;
    settings
        .warnings
        .iter()
        .for_each(|warning| console.warn(warning));
    let log = Rc::new(Log {
        console: console.clone(),
        last_step: "none".to_owned().into(),
    });
    let conclusion = agent::run(
        &settings.run,
        job,
        surroundings(&settings, console, log.clone()),
    )?;
    let (ending, history) = (&conclusion.ending, &conclusion.history);
    let report = Report {
        ending,
        history,
        turns: conclusion.turns,
        spent: &conclusion.spent,
        priced: settings.run.attempt.main.facts.price.is_some(),
        last_step: &log.last_step.borrow(),
        resume: format!(
            "caveman resume {}{}",
            history.start.run,
            sources.repeated_flags()
        ),
    };
    let printed = if sources.has_flag("json") {
        print_json(&report.json())
    } else if ending.answer.is_empty() {
        Ok(())
    } else {
        console.say(&format!("{}\n", ending.answer))
    };
    if let Err(error) = printed {
        console.note(&error.to_string());
    }
    report.lines().iter().for_each(|line| console.note(line));
    Ok(ending.exit_code)
}
