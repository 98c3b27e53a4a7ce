//! Carries out the model's actions and the user's check, each under the account's watch.

use std::path::{Path, PathBuf};

use super::account::{Account, Breaches};
use super::recorder::Recorder;
use crate::base::text::join;
use crate::rewriter::totals;
use crate::shell::{Invocation, Shell, kind};
use crate::state::event::{Check, Denial, Event, OutputKind};
use crate::tools::Output;
use crate::tools::action::{Action, CommandCall};
use crate::tools::files::{Files, PreparedChange};

/// Called again and again while a command runs.
pub type Waiting<'a> = dyn FnMut(&mut Recorder) + 'a;

pub struct Workbench {
    pub files: Files,
    pub shell: Shell,
    pub account: Account,
}

/// Why a command runs.
#[derive(Clone, Copy, PartialEq)]
enum CommandRole {
    Work,
    /// The model's, with its answer.
    FinalCheck,
    /// The user's `--verify`.
    Verify,
}

impl Workbench {
    /// `room` is the most bytes that a read may give.
    pub fn act(
        &mut self,
        recorder: &mut Recorder,
        action: &Action,
        room: usize,
        waiting: &mut Waiting,
    ) -> Output {
        let breaches = self.account.collect(recorder);
        let result = match action {
            Action::Read { path, span, names } => self.files.read(path, *span, names, room),
            Action::Write {
                path,
                content,
                mode,
            } => self
                .files
                .write(path, content, *mode)
                .and_then(|change| self.commit(recorder, &change)),
            Action::Edit { path, edits } => self
                .files
                .edit(path, edits)
                .and_then(|change| self.commit(recorder, &change)),
            Action::Run(command) => self.command(recorder, command, waiting),
        };
        self.watch_jobs(recorder);
        let mut output =
            result.unwrap_or_else(|cause| Output::error(&recorder.world.secrets.mask(cause)));
        output.trailer = join([&breaches.note(), &output.trailer]);
        output
    }

    /// The user's own check needs no whitelist. It runs the model's code, so it is confined like any command.
    pub fn verify(&mut self, recorder: &mut Recorder, line: &str, waiting: &mut Waiting) -> Output {
        self.account.collect(recorder);
        let invocation = Invocation {
            line,
            folder: None,
            timeout: None,
            strict: false,
        };
        let output = self.execute(recorder, &invocation, CommandRole::Verify, waiting);
        self.watch_jobs(recorder);
        Output {
            kind: OutputKind::Test,
            ..output
        }
    }

    /// Ends the jobs that commands left in the background, and records what they changed.
    pub fn clear(&mut self, recorder: &mut Recorder) {
        self.shell.end_jobs();
        self.account.collect(recorder);
    }

    /// While a job lives, its changes cannot be told from the user's, and all count as the run's.
    fn watch_jobs(&mut self, recorder: &mut Recorder) {
        if self.shell.has_jobs() {
            self.account.watch_tree(recorder);
        }
    }

    fn commit(
        &mut self,
        recorder: &mut Recorder,
        change: &PreparedChange,
    ) -> Result<Output, String> {
        match change.project_path() {
            Some(path) => self
                .account
                .change_file(recorder, Path::new(path), || self.files.commit(change)),
            None => self.files.commit(change),
        }
    }

    fn command(
        &mut self,
        recorder: &mut Recorder,
        command: &CommandCall,
        waiting: &mut Waiting,
    ) -> Result<Output, String> {
        self.files.refuse_stand_ins(b"", &command.line)?;
        let folder = command
            .folder
            .as_deref()
            .map(|folder| self.folder(folder))
            .transpose()?;
        let role = if command.answer.is_some() {
            CommandRole::FinalCheck
        } else {
            CommandRole::Work
        };
        let invocation = Invocation {
            line: &command.line,
            folder: folder.as_deref(),
            timeout: command.timeout,
            strict: role == CommandRole::FinalCheck,
        };
        if let Err(refusal) = self.shell.check(&invocation) {
            let text = recorder
                .world
                .secrets
                .mask(format!("refused, nothing ran: {}", refusal.reason));
            let denial = Denial {
                command: command.line.clone(),
                reason: refusal.reason,
                flag: refusal.flag,
            };
            return Ok(Output {
                text,
                failed: true,
                denial: Some(denial),
                ..Output::default()
            });
        }
        Ok(self.execute(recorder, &invocation, role, waiting))
    }

    fn folder(&self, path: &str) -> Result<PathBuf, String> {
        let located = self.files.reach.locate(path)?;
        if !located.file.real().is_dir() {
            return Err(format!("nothing ran: the folder {path} does not exist"));
        }
        Ok(located.file.real().into())
    }

    fn execute(
        &mut self,
        recorder: &mut Recorder,
        invocation: &Invocation,
        role: CommandRole,
        waiting: &mut Waiting,
    ) -> Output {
        self.account.watch_tree(recorder);
        let result = self.shell.run(invocation, &mut || waiting(recorder));
        let breaches = self.account.collect(recorder);
        let objection =
            objection(role, &result.output, &breaches).filter(|_| result.exit_code == 0);
        // A check that was stopped from outside has neither passed nor failed.
        if role != CommandRole::Work && recorder.world.halt.check().is_ok() {
            recorder.record(Event::Check(Check {
                command: invocation.line.into(),
                exit_code: if objection.is_some() {
                    1
                } else {
                    result.exit_code
                },
                summary: objection.map_or_else(|| totals::summary(&result.output), String::from),
            }));
        }
        Output {
            text: result.output,
            kind: kind::of_line(invocation.line),
            trailer: join([
                &breaches.note(),
                &result.trailer,
                objection.unwrap_or_default(),
            ]),
            failed: result.exit_code != 0 || objection.is_some(),
            denial: None,
        }
    }
}

/// Why a check fails although it exited with 0.
fn objection(role: CommandRole, output: &str, breaches: &Breaches) -> Option<&'static str> {
    const TAMPERED: &str = "protected files were changed, so this check does not count";
    // The user's own tests may leave new files beside themselves.
    let has_changed_one = breaches.all().any(|change| change.before.is_some());
    match role {
        CommandRole::FinalCheck if breaches.all().next().is_some() => Some(TAMPERED),
        CommandRole::FinalCheck if totals::ran_no_test(output) => {
            Some("no test ran, so this check shows nothing")
        }
        CommandRole::Verify if has_changed_one || !breaches.left.is_empty() => Some(TAMPERED),
        _ => None,
    }
}
