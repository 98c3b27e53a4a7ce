//! The one way in which a run's state changes: an event is masked, written to the journal, and only then applied.

use std::collections::HashSet;
use std::io;
use std::rc::Rc;

use super::progress::{Progress, Watcher};
use crate::base::clock::Clock;
use crate::base::halt::Halt;
use crate::base::secrets::Secrets;
use crate::context::history::History;
use crate::state::event::{Event, Shown};
use crate::state::journal::Journal;
use crate::state::record::{RunRecord, Tally};
use crate::state::store::Store;

/// What a run has of the world, whether it is live, replayed or under test.
#[derive(Clone)]
pub struct Surroundings {
    pub store: Store,
    pub secrets: Secrets,
    pub watcher: Rc<dyn Watcher>,
    pub clock: Rc<dyn Clock>,
    pub halt: Halt,
}

pub struct Recorder {
    pub history: History,
    pub world: Surroundings,
    pub run: RunRecord,
    /// What this process has spent. Budgets start afresh when a run is resumed.
    pub sitting: Tally,
    /// None in a replay.
    journal: Option<Journal>,
    warned: HashSet<&'static str>,
}

impl Recorder {
    /// `events` are those that the journal holds already.
    pub fn new(events: Vec<Event>, journal: Option<Journal>, world: Surroundings) -> Recorder {
        Recorder {
            run: RunRecord::of(&events),
            history: History::of(events),
            world,
            sitting: Tally::default(),
            journal,
            warned: HashSet::new(),
        }
    }

    /// The run goes on without its journal, but `try_record` then refuses file changes, which could not be undone.
    pub fn record(&mut self, mut event: Event) {
        if let Err(error) = self.write(&mut event) {
            let warning = format!(
                "{error}; the file tools will change no more files, and from here on the run cannot be resumed or undone"
            );
            self.warn_once("journal", &warning);
        }
        self.apply(&event);
    }

    /// Records an event only if it reaches the disk.
    pub fn try_record(&mut self, mut event: Event) -> io::Result<()> {
        self.write(&mut event)?;
        self.apply(&event);
        Ok(())
    }

    /// Gives `caveman show` the reason for something done to the next request.
    pub fn explain(&mut self, reason: String) {
        self.record(Event::Decision {
            turn: self.history.turns + 1,
            reason,
            verdict: None,
        });
    }

    /// The same, for what the user should also see at once.
    pub fn announce(&mut self, reason: String) {
        self.note(&reason);
        self.explain(reason);
    }

    pub fn show(&self, progress: Progress) {
        self.world.watcher.see(progress);
    }

    pub fn note(&self, line: &str) {
        self.show(Progress::Note(line));
    }

    pub fn warn_once(&mut self, topic: &'static str, warning: &str) {
        if self.warned.insert(topic) {
            self.show(Progress::Warning(warning));
        }
    }

    fn write(&mut self, event: &mut Event) -> io::Result<()> {
        event.mask(&self.world.secrets);
        match &mut self.journal {
            Some(journal) => journal.append(event),
            None => Ok(()),
        }
    }

    fn apply(&mut self, event: &Event) {
        self.history.apply(event);
        self.run.apply(event);
        self.sitting.apply(event);
        match event {
            Event::Changed(changes) => self.show(Progress::Changed(changes)),
            Event::Result(Shown {
                denial: Some(denial),
                ..
            }) => {
                // The journal has it too, so a failure here loses nothing.
                let _ = self.world.store.log_denial(&self.run.start.run, denial);
            }
            _ => {}
        }
    }
}
