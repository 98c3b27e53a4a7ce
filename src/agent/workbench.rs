//! Carries out the model's actions and the user's check, and has every change to the project recorded.

use std::path::PathBuf;

use super::recorder::Recorder;
use crate::base::text::join;
use crate::rewriter::totals;
use crate::shell::{Invocation, Shell, kind};
use crate::state::event::{Denial, OutputKind};
use crate::tools::Output;
use crate::tools::action::{Action, CommandCall};
use crate::tools::files::{Files, PreparedChange};

/// Called again and again while a command runs.
pub type Waiting<'a> = dyn FnMut(&mut Recorder) + 'a;

pub struct Workbench {
    pub files: Files,
    pub shell: Shell,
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
        result.unwrap_or_else(|cause| Output::error(&recorder.world.secrets.mask(cause)))
    }

    /// The user's own check needs no whitelist. It runs the model's code, so it is confined like any command.
    pub fn verify(&mut self, recorder: &mut Recorder, line: &str, waiting: &mut Waiting) -> Output {
        let invocation = Invocation {
            line,
            folder: None,
            timeout: None,
            strict: false,
        };
        Output {
            kind: OutputKind::Test,
            ..self.execute(recorder, &invocation, waiting)
        }
    }

    fn commit(
        &mut self,
        recorder: &mut Recorder,
        change: &PreparedChange,
    ) -> Result<Output, String> {
        if let Some(record) = change.record(&recorder.world.store, &self.files.reach.workspace.root)
        {
            let recorded = record
                .and_then(|record| recorder.try_record(crate::state::event::Event::Change(record)));
            recorded.map_err(|error| format!("cannot change the file: {error}"))?;
        }
        self.files.commit(change)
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
        let is_final_check = command.answer.is_some();
        let invocation = Invocation {
            line: &command.line,
            folder: folder.as_deref(),
            timeout: command.timeout,
            strict: is_final_check,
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
        let mut output = self.execute(recorder, &invocation, waiting);
        if is_final_check && !output.failed && totals::ran_no_test(&output.text) {
            output.failed = true;
            output.trailer = join([&output.trailer, "no test ran, so this check shows nothing"]);
        }
        Ok(output)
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
        waiting: &mut Waiting,
    ) -> Output {
        let result = self.shell.run(invocation, &mut || waiting(recorder));
        Output {
            text: result.output,
            kind: kind::of_line(invocation.line),
            trailer: result.trailer,
            failed: result.exit_code != 0,
            denial: None,
        }
    }
}
