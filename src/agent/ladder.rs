//! Tries each model in turn, cheapest first. After a failed attempt the tree is put back, and the next one starts
//! with a clean history and a note of what went wrong.

use anyhow::Result;

use super::RunSettings;
use super::attempt::{Attempt, AttemptEnd};
use super::caller::Caller;
use super::conversation::Conversation;
use super::models::LiveModels;
use super::progress::Progress;
use super::recorder::Recorder;
use super::workbench::Workbench;
use crate::base::text::{ends, listed, one_line};
use crate::model::Endpoint;
use crate::rewriter::cut::{CutSizes, cut};
use crate::state::account::{Cause, log};
use crate::state::ending::Ending;
use crate::state::event::Event;
use crate::state::store::Handle;

/// What the next attempt is told of the failed check's output. A handle leads to the rest.
const CHECK_SIZES: CutSizes = CutSizes {
    head: 200,
    tail: 500,
    failures: 1000,
    context: 300,
};

/// `models` has one entry for each of the settings' attempts.
pub fn climb(
    settings: &RunSettings,
    models: &mut [LiveModels],
    recorder: &mut Recorder,
    workbench: &mut Workbench,
) -> Ending {
    let last_rung = models.len() - 1;
    loop {
        let rung = recorder.run.rung.min(last_rung);
        let attempt = &settings.attempts[rung];
        begin(recorder, &attempt.main.endpoint, rung, models.len());
        let caller = Caller {
            models: &mut models[rung],
            budget: settings.budget,
        };
        let conversation = Conversation::new(recorder, caller, attempt.context.clone());
        let end = Attempt::new(
            conversation,
            workbench,
            settings.verify.as_deref(),
            last_rung > 0,
        )
        .run();
        workbench.clear(recorder);
        if rung == last_rung || !end.has_failed {
            return end.ending;
        }
        if let Err(halted) = recorder.world.halt.check() {
            return halted.into();
        }
        if let Err(error) = give_up(&end, recorder, workbench) {
            let reason = format!(
                "{}; no further attempt was made, since {error:#}",
                end.cause()
            );
            return Ending {
                reason,
                ..end.ending
            };
        }
    }
}

fn begin(recorder: &mut Recorder, endpoint: &Endpoint, rung: usize, rungs: usize) {
    recorder.record(Event::Attempt {
        model: endpoint.model.clone(),
        effort: endpoint.effort.clone(),
    });
    recorder.show(Progress::Attempt {
        run: &recorder.run.start.run,
        endpoint,
        number: rung + 1,
        of: rungs,
    });
    // Reasoning goes back only to the model that made it.
    let is_foreign = {
        let mut reasoning = recorder
            .history
            .steps()
            .filter_map(|(_, step)| step.opaque.as_ref());
        reasoning.any(|opaque| {
            opaque.model != endpoint.model || opaque.provider != endpoint.provider.name
        })
    };
    if is_foreign {
        recorder.record(Event::DropReasoning);
    }
}

fn give_up(end: &AttemptEnd, recorder: &mut Recorder, workbench: &mut Workbench) -> Result<()> {
    let changes = recorder.run.changes.net_of_attempt();
    let restoration = workbench
        .account
        .plan_restoring(recorder, Cause::Escalation, &changes)?;
    let changes: Vec<_> = changes.into_iter().map(|net| net.change).collect();
    let patch = workbench.account.keep_patch(recorder, &changes)?;
    let mut note = note(end, recorder);
    let mut line = format!("the attempt failed: {}", end.cause());
    if let Some(patch) = &patch {
        let files = listed(&log::names(&changes), 10);
        note += &format!(
            "Its changes to {files} were undone. Its patch is {}\n",
            patch.marker()
        );
        line += &format!("; its patch is kept: caveman retrieve {}", patch.name());
    }
    for warning in restoration.warnings() {
        recorder.show(Progress::Warning(&warning));
    }
    recorder.note(&line);
    let patch = patch.as_ref().map(Handle::name).map(String::from);
    recorder.try_record(Event::Escalate {
        status: end.ending.status,
        note,
        patch,
    })?;
    workbench.files.forget_what_was_seen();
    workbench
        .account
        .restore(recorder, Cause::Escalation, &restoration.steps)
}

/// For a run that was stopped between two attempts.
pub fn finish_giving_up(recorder: &mut Recorder, workbench: &mut Workbench) -> Result<()> {
    let restoration = workbench.account.plan_restoring(
        recorder,
        Cause::Escalation,
        &recorder.run.changes.net_of_attempt(),
    )?;
    workbench
        .account
        .restore(recorder, Cause::Escalation, &restoration.steps)
}

fn note(end: &AttemptEnd, recorder: &Recorder) -> String {
    let mut note = format!(
        "[An earlier attempt failed: {}]\n",
        one_line(end.cause(), 300)
    );
    if !end.ending.answer.is_empty() {
        note += &format!("It said: {}\n", ends(&end.ending.answer, 600));
    }
    let last_failure = end.failed_check.as_ref().or(recorder
        .history
        .open_failures
        .last()
        .map(|open| &open.output));
    if let Some(output) = last_failure {
        let handle = recorder.world.store.put(output).ok();
        let shown = if CHECK_SIZES.fits(output) {
            output
        } else {
            &cut(output, CHECK_SIZES, handle.as_ref(), true)
        };
        note += &format!("Its last check gave:\n{}\n", shown.trim_end());
    }
    note
}
