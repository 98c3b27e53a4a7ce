//! A run as plain lines on standard error, for a CI log or a file.

use super::{attempt_line, verb, verdict};
use crate::agent::progress::Progress;
use crate::base::text::listed;
use crate::cli::console::Console;

const NAMED_FILES: usize = 8;

pub fn show(console: &Console, progress: Progress) {
    match progress {
        Progress::Attempt {
            run,
            endpoint,
            number,
            of,
        } => console.note(&attempt_line(run, endpoint, number, of)),
        Progress::Calling { turn, step } => {
            console.note(&console.brief(&format!("[{turn}] {step}")))
        }
        Progress::Changed(changes) => {
            let files = changes.iter().filter(|change| change.is_of_a_file());
            let files: Vec<_> = files
                .map(|change| format!("{} {}", verb(change), change.path))
                .collect();
            if !files.is_empty() {
                console.note(&format!("    {}", listed(&files, NAMED_FILES)));
            }
        }
        Progress::Returned { output, .. } if output.failed => {
            console.note(&console.brief(&format!("-> {}", verdict(output))))
        }
        Progress::Note(line) => console.note(line),
        Progress::Warning(warning) => console.warn(warning),
        Progress::Asking { .. }
        | Progress::Text(_)
        | Progress::Replied(_)
        | Progress::Returned { .. } => {}
    }
}
