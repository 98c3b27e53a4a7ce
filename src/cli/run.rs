//! A live run: what the loop in `main.rs` does with a call, with an answer and with an ending.

use std::io::{IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::rc::Rc;

use super::progress::{Progress, inert, print};
use super::report::Report;
use crate::agent::breaker::Breaker;
use crate::agent::caller::{Live, Watcher};
use crate::config::sources::Sources;
use crate::context::Context;
use crate::context::arrival::join;
use crate::model::message::Reply;
use crate::state::ending::{Ending, Status};
use crate::state::event::Event;
use crate::state::memory;
use crate::tools::action::Action;
use crate::tools::{Output, Tools};

pub struct Run {
    pub context: Context,
    models: Live,
    pub breaker: Breaker,
    tools: Tools,
    progress: Rc<Progress>,
    verify: Option<String>,
    /// The answer that the last check refused, if it did.
    unverified: Option<String>,
    last_step: String,
    json: bool,
    remembers: bool,
    resume: String,
    state_dir: PathBuf,
}

impl Run {
    pub fn new(
        context: Context,
        models: Live,
        tools: Tools,
        sources: &Sources,
        progress: Rc<Progress>,
        state_dir: PathBuf,
        remembers: bool,
    ) -> Run {
        let resume = format!(
            "caveman resume {}{}",
            context.history.start.run,
            sources.repeated_flags()
        );
        let (verify, json) = (sources.text("verify"), sources.has_flag("json"));
        let (breaker, last_step) = (Breaker::default(), "none".into());
        Run {
            context,
            models,
            breaker,
            tools,
            progress,
            verify,
            unverified: None,
            last_step,
            json,
            remembers,
            resume,
            state_dir,
        }
    }

    /// Makes one turn.
    pub fn ask(&mut self) -> Result<Reply, Ending> {
        self.context.top_up(&self.tools.files.workspace);
        self.context.ask(&mut self.models)
    }

    /// Runs one call and records its result. A call that cannot be run gets the reason as its result.
    pub fn carry_out(&mut self, action: Result<Action, String>) -> Result<(), Ending> {
        self.models.halt.check()?;
        let action = match action {
            Ok(action) => action,
            Err(fault) => {
                self.announce(format!("bad call: {fault}"));
                self.context
                    .answer(None, Output::failure(format!("error: {fault}")));
                return Ok(());
            }
        };
        let warning = self.breaker.admit(&action)?;
        self.announce(action.to_string());
        let (room, context) = (self.context.room(), &mut self.context);
        let mut output = self.tools.run(&action, room, &mut |change| {
            context.try_record(Event::Change(change))
        });
        if output.failed {
            let cause = output.trailer.lines().last().or(output.text.lines().next());
            self.progress
                .step(&format!("-> {}", cause.unwrap_or_default()));
        }
        if let Some(denial) = &output.denial {
            self.log_denial(
                serde_json::json!({"run": self.context.history.start.run, "denied": denial}),
            );
        }
        let advice = self.breaker.observe(&action, output.failed);
        output.trailer = join([
            &output.trailer,
            warning.unwrap_or_default(),
            advice.unwrap_or_default(),
        ]);
        self.context.answer(Some(&action), output);
        Ok(self.models.halt.check()?)
    }

    /// Whether the answer stands. If `--verify` fails, the model has been told.
    pub fn verify(&mut self, answer: &str) -> Result<bool, Ending> {
        let Some(command) = self.verify.clone() else {
            return Ok(true);
        };
        self.announce(format!("verify {command}"));
        let output = self.tools.verify(&command);
        if !output.failed {
            return Ok(true);
        }
        // A check that was stopped has not failed.
        self.models.halt.check()?;
        self.progress.step(&format!("-> {}", output.trailer));
        self.unverified = Some(answer.into());
        self.context.report_check(&command, output);
        Ok(false)
    }

    fn announce(&mut self, step: String) {
        self.progress
            .step(&format!("[{}] {step}", self.context.turns()));
        self.last_step = self.progress.brief(&step);
    }

    fn log_denial(&self, mut record: serde_json::Value) {
        self.tools.secrets.mask_json(&mut record);
        let log = std::fs::OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.state_dir.join("denials.jsonl"));
        // The journal has it too, so a failure here loses nothing.
        let _ = log.and_then(|mut log| log.write_all(format!("{record}\n").as_bytes()));
    }

    /// Records and reports the ending, and gives the exit code.
    pub fn finish(mut self, mut ending: Ending) -> u8 {
        if let (Some(answer), Status::TurnLimit | Status::Budget) =
            (self.unverified.take(), ending.status)
        {
            ending = Ending {
                answer,
                ..Status::VerifyFailed
                    .because(format!("the last --verify failed, and {}", ending.reason))
            };
        }
        let secrets = &self.tools.secrets;
        (ending.answer, ending.reason) = (secrets.mask(ending.answer), secrets.mask(ending.reason));
        self.context.record(Event::End(ending.clone()));
        let history = &self.context.history;
        if self.remembers
            && ending.status == Status::Done
            && let Err(error) = memory::save(&self.state_dir, history, &ending.answer)
        {
            self.progress.note(&format!(
                "warning: this task could not be remembered: {error}"
            ));
        }
        let (turns, spent, priced) = (
            self.context.turns(),
            &self.models.spent,
            self.models.main.card.price.is_some(),
        );
        let report = Report {
            ending: &ending,
            history,
            turns,
            spent,
            priced,
            last_step: &self.last_step,
            resume: self.resume,
        };
        self.progress.end_text();
        let printed = match std::io::stdout().is_terminal() {
            _ if self.json => print(format!("{}\n", report.json())),
            // The person has just watched it stream.
            on_screen if ending.answer.is_empty() || on_screen && self.progress.streams => Ok(()),
            true => print(inert(&ending.answer) + "\n"),
            false => print(format!("{}\n", ending.answer)),
        };
        printed
            .err()
            .map(|error| error.to_string())
            .into_iter()
            .chain(report.lines())
            .for_each(|line| self.progress.note(&line));
        ending.exit_code
    }
}
