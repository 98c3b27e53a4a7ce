//! How a run looks while it goes on.

use std::cell::RefCell;

use super::console::Console;
use crate::agent::progress::{Progress, Watcher};

pub struct Log {
    pub console: Console,
    pub last_step: RefCell<String>,
}

impl Watcher for Log {
    fn see(&self, progress: Progress) {
        let console = &self.console;
        match progress {
            Progress::Started {
                run,
                model,
                provider,
            } => console.note(&format!("run {run}: {model} ({provider})")),
            Progress::Text(_) => {}
            Progress::Calling { turn, step } => {
                console.note(&console.brief(&format!("[{turn}] {step}")));
                self.last_step.replace(console.brief(&step.to_string()));
            }
            Progress::Returned { output, .. } if output.failed => {
                let cause = output.trailer.lines().last().or(output.text.lines().next());
                console.note(&console.brief(&format!("-> {}", cause.unwrap_or_default())));
            }
            Progress::Returned { .. } => {}
            Progress::Note(line) => console.note(line),
            Progress::Warning(warning) => console.warn(warning),
        }
    }
}
