//! Carries out one action. A failure is a short result for the model, and the run goes on.

pub mod action;
mod edit;
pub mod files;
pub mod page;

use serde::{Deserialize, Serialize};

use crate::state::store;
use action::Action;

use crate::state::event::OutputKind;
use files::{Files, Record};

/// What a tool gave, whole and masked. Fitting it into the prompt comes later.
#[derive(Clone, Default)]
pub struct Output {
    pub text: String,
    pub kind: OutputKind,
    /// What caveman adds below the text: the exit code, or how to go on.
    pub trailer: String,
    pub failed: bool,
    pub denial: Option<Denial>,
}

impl Output {
    pub fn failure(text: impl Into<String>) -> Output {
        Output {
            text: text.into(),
            failed: true,
            ..Output::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    pub command: String,
    pub reason: String,
    /// The flag that would let it run, if one would.
    pub flag: Option<String>,
}

pub struct Tools {
    pub files: Files,
    pub shell: crate::shell::Shell,
    pub secrets: crate::base::secrets::Secrets,
    pub read_only: bool,
}

impl Tools {
    /// `room` is the most bytes that a read may give.
    pub fn run(&mut self, action: &Action, room: usize, record: &mut Record) -> Output {
        let said = |text| Output {
            text,
            ..Output::default()
        };
        let result = match action {
            _ if action.target().is_some() && self.read_only => {
                Err("this run is read-only, so no file can change".into())
            }
            Action::Read { path, span } => self
                .files
                .read(path, *span, page::size_for(path, *span, room))
                .map(|page| {
                    let kind = if store::name_in(path).is_some() {
                        OutputKind::Original
                    } else {
                        OutputKind::File
                    };
                    Output {
                        text: page.text,
                        kind,
                        trailer: page.note,
                        ..Output::default()
                    }
                }),
            Action::Write {
                path,
                content,
                force,
            } => self.files.write(path, content, *force, record).map(said),
            Action::Edit {
                path,
                old,
                new,
                all,
            } => self.files.edit(path, old, new, *all, record).map(said),
            Action::Run { command } => self.command(command),
        };
        result.unwrap_or_else(|cause| Output::failure(self.secrets.mask(format!("error: {cause}"))))
    }

    fn command(&mut self, line: &str) -> Result<Output, String> {
        self.files.refuse_stand_ins("", line)?;
        if let Err(refusal) = self.shell.check(&invocation(line)) {
            let text = self
                .secrets
                .mask(format!("refused, nothing ran: {}", refusal.reason));
            let denial = Denial {
                command: line.into(),
                reason: refusal.reason,
                flag: refusal.flag,
            };
            return Ok(Output {
                denial: Some(denial),
                ..Output::failure(text)
            });
        }
        Ok(self.execute(line, crate::shell::kind::of_line(line)))
    }

    /// The user's own check needs no whitelist. It runs the model's code, so it is confined like any command.
    pub fn verify(&mut self, line: &str) -> Output {
        self.execute(line, OutputKind::Test)
    }

    fn execute(&mut self, line: &str, kind: OutputKind) -> Output {
        let finished = self.shell.run(&invocation(line), &mut || {});
        Output {
            text: finished.output,
            kind,
            trailer: finished.trailer,
            failed: finished.exit_code != 0,
            denial: None,
        }
    }
}

fn invocation(line: &str) -> crate::shell::Invocation<'_> {
    crate::shell::Invocation {
        line,
        folder: None,
        timeout: None,
        strict: false,
    }
}
