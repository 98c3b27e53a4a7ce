//! Carries out the context's decisions to shorten history. Each edit stores its original first, and is one more event.

use super::caller::{Caller, SideRequest};
use super::recorder::Recorder;
use crate::base::text::{ends, join};
use crate::context::aging::{Candidate, Memo, RECENT_STEPS, Shortening};
use crate::context::{ContextSettings, compaction, window};
use crate::model::message::{Message, Purpose, Stop};
use crate::rewriter::cut::cut;
use crate::rewriter::{self, Prepared, prompt};
use crate::state::ending::Ending;
use crate::state::event::{Event, Place};

/// The most that a summarising model is given to read, in bytes.
const TRANSCRIPT_BYTES: usize = 200_000;

/// Ceilings for a summary of 300 words, with and without reasoning before it.
const REASONED_SUMMARY_TOKENS: u64 = 4096;
const SUMMARY_TOKENS: u64 = 700;

/// Whether a compaction may be given up if no summary comes.
#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    Optional,
    Needed,
}

pub struct Editor<'a, 'm> {
    pub recorder: &'a mut Recorder,
    pub caller: &'a mut Caller<'m>,
    pub settings: &'a ContextSettings,
    pub memo: &'a mut Memo,
}

impl Editor<'_, '_> {
    pub fn shorten(&mut self, candidate: Candidate) -> Result<(), Ending> {
        let Candidate {
            place,
            shortening,
            saving,
        } = candidate;
        let Message::Step(step) = &self.recorder.history.messages[place.message].message else {
            return Ok(());
        };
        let store = &self.recorder.world.store;
        let (rule, event) = match shortening {
            Shortening::ByModel { .. } => return self.rewrite_by_model(place),
            Shortening::ByRule { rule, text } => {
                let (_, outcome) = &step.calls[place.call];
                let Ok(handle) = store.put(&outcome.text) else {
                    return Ok(());
                };
                (
                    rule,
                    Event::Rewrite {
                        place,
                        text: join([&text, &handle.pointer()]),
                    },
                )
            }
            Shortening::StepToNote { note } => {
                let whole_step = prompt::transcript(step, usize::MAX, |_| usize::MAX);
                let Ok(handle) = store.put(&whole_step) else {
                    return Ok(());
                };
                (
                    "applied edit",
                    Event::Fold {
                        message: place.message,
                        text: note + &handle.pointer(),
                    },
                )
            }
        };
        self.recorder.explain(format!(
            "step {}: {rule}, about {saving} tokens",
            place.message
        ));
        self.recorder.record(event);
        Ok(())
    }

    pub fn rewrite_by_model(&mut self, place: Place) -> Result<(), Ending> {
        let Some(original) = self
            .recorder
            .history
            .result(place)
            .map(|result| result.outcome.text.clone())
        else {
            return Ok(());
        };
        if !self.memo.asked.insert(place) {
            return Ok(());
        }
        let store = self.recorder.world.store.clone();
        let mut cause = String::new();
        let rewrite = match rewriter::prepare(&original, self.settings.theta, &store) {
            Prepared::TooSmall => return Ok(()),
            Prepared::Settled(rewrite) => rewrite,
            Prepared::Ask(pending) => {
                let request = SideRequest {
                    purpose: Purpose::Rewrite,
                    instructions: prompt::REWRITE,
                    text: self.with_neighbours(place),
                    max_output: pending.max_output,
                };
                let reply = self.caller.side_call(self.recorder, request)?;
                if let Err(failure) = &reply {
                    cause = format!(" ({failure})");
                }
                pending.settle(reply.ok().as_ref(), &store)
            }
        };
        let verdict = rewrite
            .as_ref()
            .map_or_else(|reason| reason.name(), |_| "accepted");
        let step = place.message;
        self.recorder
            .note(&format!("rewrite of step {step}: {verdict}{cause}"));
        self.recorder.record(Event::Decision {
            turn: self.recorder.history.turns + 1,
            reason: format!("step {step}: rewrite by model: {verdict}{cause}"),
            verdict: Some(verdict.into()),
        });
        if let Ok(text) = rewrite {
            self.recorder.record(Event::Rewrite { place, text });
        }
        Ok(())
    }

    /// The latest steps show what has expired in one among them. An older step goes alone.
    fn with_neighbours(&self, place: Place) -> String {
        let steps: Vec<_> = self.recorder.history.steps().collect();
        let mut shown = steps[steps.len().saturating_sub(RECENT_STEPS + 2)..].to_vec();
        if shown.iter().all(|(index, _)| *index != place.message) {
            shown = steps
                .into_iter()
                .filter(|(index, _)| *index == place.message)
                .collect();
        }
        prompt::render(&shown, place)
    }

    /// Brings the prompt under `limit`: by a summary, and then by cutting what is left.
    pub fn make_room(&mut self, limit: u64, why: &str) -> Result<(), Ending> {
        let keep = window::history_to_keep(&self.recorder.history, limit);
        self.compact(keep, Urgency::Needed, why)?;
        for (place, sizes) in window::cuts(&self.recorder.history, limit) {
            let Some(result) = self.recorder.history.result(place) else {
                continue;
            };
            let Ok(handle) = self.recorder.world.store.put(&result.outcome.text) else {
                continue;
            };
            let text = cut(&result.outcome.text, sizes, Some(&handle), true);
            self.recorder
                .explain(format!("step {}: cut to fit the window", place.message));
            self.recorder.record(Event::Rewrite { place, text });
        }
        Ok(())
    }

    /// Summarises all but the last `keep` tokens of history.
    pub fn compact(&mut self, keep: u64, urgency: Urgency, why: &str) -> Result<(), Ending> {
        let Some(through) = compaction::boundary(&self.recorder.history, keep) else {
            return Ok(());
        };
        let replaced = compaction::transcript(&self.recorder.history, through, usize::MAX);
        let Ok(handle) = self.recorder.world.store.put(&replaced) else {
            return Ok(());
        };
        let summary = match self.ask_for_summary(through)? {
            Some(summary) => summary,
            None if urgency == Urgency::Needed => {
                compaction::calls_made(&self.recorder.history, through)
            }
            None => {
                self.recorder.explain(format!("{why}, but no summary came"));
                return Ok(());
            }
        };
        let history = &self.recorder.history;
        let before = history.tokens();
        let files = self.recorder.run.changes.files_changed();
        let text = compaction::note(history, through, &summary, &files) + &handle.pointer();
        self.recorder.record(Event::Compact { through, text });
        let after = self.recorder.history.tokens();
        self.recorder.announce(format!(
            "summarised steps up to {through}, from about {before} to {after} tokens: {why}"
        ));
        Ok(())
    }

    fn ask_for_summary(&mut self, through: usize) -> Result<Option<String>, Ending> {
        let history = &self.recorder.history;
        let mut room = TRANSCRIPT_BYTES;
        let mut max_output = if self.settings.facts.reasons {
            REASONED_SUMMARY_TOKENS
        } else {
            SUMMARY_TOKENS
        };
        if let Some(window) = self.settings.window {
            // Half the window at three bytes a token, so that the summary's own request fits.
            room = room.min(window as usize * 3 / 2);
            max_output = max_output.min(window / 4);
        }
        let task = ends(&history.start.request, room / 8);
        let text = format!(
            "Task: {task}\n\n{}",
            compaction::transcript(history, through, room)
        );
        let request = SideRequest {
            purpose: Purpose::Summary,
            instructions: prompt::SUMMARY,
            text,
            max_output,
        };
        let Ok(reply) = self.caller.side_call(self.recorder, request)? else {
            return Ok(None);
        };
        // One that ran into its ceiling has more words than are kept anyway.
        let is_usable =
            matches!(reply.stop, Stop::Complete | Stop::CutOff) && !reply.text.trim().is_empty();
        Ok(is_usable.then_some(reply.text))
    }
}
