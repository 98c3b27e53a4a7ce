//! Where features meet: random sequences of calls, failures, rewrites, compactions, interrupts, resumes and undos,
//! with every promise checked after each step.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::budget::Budget;
use super::caller::Caller;
use super::conversation::Conversation;
use super::models::{Exchange, Models};
use super::progress::Unwatched;
use super::recorder::{Recorder, Surroundings};
use crate::base::clock::ManualClock;
use crate::base::halt::Halted;
use crate::cache::ledger;
use crate::context::forecast::Forecast;
use crate::context::history::History;
use crate::context::{ContextSettings, Mode, samples};
use crate::model::catalogue::ModelFacts;
use crate::model::fault::Fault;
use crate::model::message::{Call, Message, Purpose, Reply, Request, Usage};
use crate::model::tokens;
use crate::state::ending::Status;
use crate::state::event::{Event, OutputKind, Start};
use crate::state::journal::{self, Journal};
use crate::state::store::{self, Store};
use crate::tools::Output;
use crate::tools::action::{Action, CommandCall};

const COMMANDS: [&str; 3] = ["pytest a", "pytest b", "pytest c"];

/// Makes random calls, fails at random, and bills what it is sent.
struct RandomModel {
    rng: Rng,
    facts: ModelFacts,
    /// Every request's purpose, or None where it was interrupted.
    log: Rc<RefCell<Vec<Option<Purpose>>>>,
}

impl RandomModel {
    fn call(&mut self, n: usize) -> Call {
        let (name, arguments) = match self.rng.u8(..4) {
            0 => (
                "read_file",
                json!({"path": format!("f{}", self.rng.u8(..3))}),
            ),
            1 => {
                let old = samples::rows(20, "kept");
                (
                    "edit_file",
                    json!({"path": "f0", "old": old, "new": format!("{old}more")}),
                )
            }
            _ => ("run_command", json!({"command": self.rng.choice(COMMANDS)})),
        };
        Call {
            id: format!("c{n}"),
            name: name.into(),
            arguments: arguments.to_string(),
        }
    }

    fn fault(&mut self) -> Option<Fault> {
        match self.rng.u8(..24) {
            0 => Some(Fault::transient("overloaded")),
            1 => Some(Fault::Overflow {
                message: "too long".into(),
                window: None,
            }),
            2 => Some(Fault::Halted(Halted::Signal(2))),
            _ => None,
        }
    }
}

impl Models for RandomModel {
    fn facts(&self, _: Purpose) -> &ModelFacts {
        &self.facts
    }

    fn exchange(
        &mut self,
        request: &Request,
        forecast: Forecast,
        _: &mut dyn FnMut(&str),
    ) -> Exchange {
        let fault = self.fault();
        let is_interrupted = matches!(fault, Some(Fault::Halted(_)));
        self.log
            .borrow_mut()
            .push(Some(forecast.purpose).filter(|_| !is_interrupted));
        if let Some(fault) = fault {
            return Exchange {
                billed: None,
                result: Err(fault),
            };
        }
        let mut reply = Reply::default();
        match forecast.purpose {
            Purpose::Turn => {
                reply.calls = (0..self.rng.usize(1..4)).map(|n| self.call(n)).collect()
            }
            // Neither a summary nor a rewrite can be trusted to keep a failure.
            _ => reply.text = "[nothing of note]".into(),
        }
        let fresh = tokens::of_request(request, &mut tokens::exact);
        let usage = Usage {
            fresh,
            output: request.max_output.min(300),
            ..Usage::default()
        };
        let entry = samples::billed("local", forecast.purpose, usage);
        Exchange {
            billed: Some(entry),
            result: Ok(reply),
        }
    }
}

fn world(state_dir: &Path) -> Surroundings {
    Surroundings {
        store: Store::new(state_dir),
        secrets: Default::default(),
        watcher: Rc::new(Unwatched),
        clock: Rc::new(ManualClock::default()),
        halt: Default::default(),
    }
}

/// What the run should look like, kept apart from the code under test.
struct Expected {
    seed: u64,
    journal: PathBuf,
    /// The latest failure line of each command that has not passed since.
    failing: BTreeMap<String, String>,
    budget: u64,
}

impl Expected {
    fn output_of(&mut self, action: &Action, rng: &mut Rng) -> Output {
        let (kind, mut text) = match action {
            Action::Read { path, .. } => (OutputKind::File, samples::rows(90, path)),
            Action::Run { .. } => (OutputKind::Test, samples::rows(rng.usize(..120), "log")),
            _ => (OutputKind::Status, "ok".into()),
        };
        let mut failed = false;
        if let Action::Run(CommandCall { line: command, .. }) = action {
            self.failing.remove(command);
            failed = rng.bool();
            if failed {
                let line = format!("FAILED test_{} - boom\n", rng.u32(..));
                text = format!("{text}{line}{}", samples::rows(rng.usize(..60), "after"));
                self.failing.insert(command.clone(), line);
            }
        }
        Output {
            text,
            kind,
            failed,
            ..Output::default()
        }
    }

    fn check(&self, recorder: &Recorder) {
        let (seed, history) = (self.seed, &recorder.history);
        assert!(
            History::of(journal::read(&self.journal).unwrap()) == *history,
            "seed {seed}: the journal differs"
        );
        let mut prompt = String::new();
        for (index, kept) in history.live() {
            match &kept.message {
                Message::User(text) => prompt += text,
                Message::Step(step) => {
                    let is_being_answered = history
                        .pending()
                        .is_some_and(|place| place.message == index);
                    assert!(
                        is_being_answered || step.calls.len() == kept.results.len(),
                        "seed {seed}"
                    );
                    prompt.extend(step.calls.iter().map(|(_, outcome)| outcome.text.as_str()));
                }
            }
        }
        for name in store::markers(&prompt) {
            assert!(
                recorder.world.store.path_of(name).is_some(),
                "seed {seed}: {name} does not open"
            );
        }
        for line in self.failing.values() {
            assert!(prompt.contains(line.trim()), "seed {seed}: lost {line}");
        }
        let used = ledger::total(&recorder.sitting.ledger, |_| true).usage;
        assert!(
            used.input() + used.output <= self.budget,
            "seed {seed}: over budget"
        );
    }
}

/// Plays turns until something ends this process's part of the run.
fn play(
    conversation: &mut Conversation,
    expected: &mut Expected,
    rng: &mut Rng,
    log: &RefCell<Vec<Option<Purpose>>>,
) {
    for _ in 0..rng.usize(1..8) {
        let idle = Duration::from_secs(rng.choice([1, 1, 900]).unwrap());
        let world = &conversation.recorder.world;
        world.clock.sleep(idle, &world.halt).unwrap();
        let asked = conversation.ask();
        expected.check(conversation.recorder);
        let was_interrupted = log.take().contains(&None);
        let reply = match asked {
            Ok(reply) if !was_interrupted => reply,
            Ok(_) => panic!("seed {}: an interrupt was passed over", expected.seed),
            Err(ending) => {
                assert_eq!(ending.status == Status::Interrupted, was_interrupted);
                return conversation.recorder.record(Event::End(ending));
            }
        };
        for call in &reply.calls {
            if rng.u8(..15) == 0 {
                // Killed, with no ending.
                return;
            }
            let action = Action::of(call).unwrap();
            let output = expected.output_of(&action, rng);
            conversation.answer(Some(&action), output);
            expected.check(conversation.recorder);
        }
    }
}

#[test]
fn every_promise_holds_after_each_step_of_a_random_run() {
    let mut seen = String::new();
    for (seed, mut rng) in crate::seeds(20) {
        let state = tempfile::tempdir().unwrap();
        let project = Path::new("/project");
        let start = Event::Start(Start {
            task: "work".into(),
            ..Start::default()
        });
        drop(Journal::create(state.path(), project, "run", &start).unwrap());
        let path = journal::find(state.path(), project, None).unwrap();
        let mut expected = Expected {
            seed,
            journal: path.clone(),
            failing: BTreeMap::new(),
            budget: 0,
        };
        let world = world(state.path());
        for _ in 0..4 {
            let (journal, events) = Journal::reopen(&path, project).unwrap();
            let mut recorder = Recorder::new(events, Some(journal), world.clone());
            if rng.u8(..4) == 0 {
                recorder.record(Event::Undo);
            }
            recorder.record(Event::Resume);
            expected.budget = rng.u64(2000..40_000);
            let settings = ContextSettings {
                rewrite: rng.choice([Mode::Auto, Mode::Auto, Mode::Always]).unwrap(),
                compact: rng.choice([Mode::Auto, Mode::Always]).unwrap(),
                history_limit: 2500,
                theta: 200,
                ..samples::settings("local")
            };
            let log = Rc::default();
            let mut model = RandomModel {
                rng: rng.fork(),
                facts: settings.facts.clone(),
                log: Rc::clone(&log),
            };
            let caller = Caller {
                models: &mut model,
                budget: Budget {
                    tokens: Some(expected.budget),
                    usd: None,
                },
            };
            play(
                &mut Conversation::new(&mut recorder, caller, settings),
                &mut expected,
                &mut rng,
                &log,
            );
            expected.check(&recorder);
        }
        seen += &std::fs::read_to_string(path).unwrap();
    }
    for met in [
        "{\"rewrite\"",
        "{\"fold\"",
        "{\"compact\"",
        "\"undo\"",
        "\"interrupted\"",
        "\"budget\"",
        "shown above",
    ] {
        assert!(seen.contains(met), "no run met {met}");
    }
}

/// Has a long prompt cached, and notes what it is sent.
struct CachingModel {
    facts: ModelFacts,
    sent: Vec<(Purpose, usize, u64)>,
}

impl Models for CachingModel {
    fn facts(&self, _: Purpose) -> &ModelFacts {
        &self.facts
    }

    fn exchange(
        &mut self,
        request: &Request,
        forecast: Forecast,
        _: &mut dyn FnMut(&str),
    ) -> Exchange {
        self.sent
            .push((forecast.purpose, request.messages.len(), request.max_output));
        let usage = Usage {
            cache_read: 20_000,
            ..Usage::default()
        };
        let reply = Reply {
            text: "Running it.".into(),
            ..Reply::default()
        };
        Exchange {
            billed: Some(samples::billed(samples::CLAUDE, forecast.purpose, usage)),
            result: Ok(reply),
        }
    }
}

#[test]
fn a_long_command_keeps_the_cache_alive_with_the_last_request_and_books_it() {
    let state = tempfile::tempdir().unwrap();
    let start = Event::Start(Start {
        task: "work".into(),
        ..Start::default()
    });
    let mut recorder = Recorder::new(vec![start], None, world(state.path()));
    let settings = samples::settings(samples::CLAUDE);
    let mut model = CachingModel {
        facts: settings.facts.clone(),
        sent: Vec::new(),
    };
    let caller = Caller {
        models: &mut model,
        budget: Budget::default(),
    };
    let mut conversation = Conversation::new(&mut recorder, caller, settings);
    conversation.ask().unwrap();
    conversation.keeping_cache_alive(|recorder, waiting| {
        for _ in 0..600 {
            recorder
                .world
                .clock
                .sleep(Duration::from_secs(1), &recorder.world.halt)
                .unwrap();
            waiting(recorder);
        }
        Output::default()
    });
    assert_eq!(
        model.sent,
        [
            (Purpose::Turn, 1, 4096),
            (Purpose::Refresh, 1, 16),
            (Purpose::Refresh, 1, 16)
        ]
    );
    assert_eq!(
        (recorder.sitting.ledger.len(), recorder.sitting.turns()),
        (3, 1)
    );
}
