//! The turn loop: one model's try at the task.

use std::time::{Duration, Instant};

use super::breaker::Breaker;
use super::conversation::Conversation;
use super::progress::{Progress, StepKind};
use super::replies::{Meaning, ReplyJudge, says_blocked};
use super::turn_limit;
use super::workbench::Workbench;
use crate::base::text::join;
use crate::context::{arrival, guides};
use crate::state::ending::{Ending, Status};
use crate::state::event::Event;
use crate::tools::Output;
use crate::tools::action::{Action, CommandCall};

/// On a ladder, an attempt whose `--verify` has failed this often makes way for the next.
const CHECKS_TO_FAIL: usize = 2;

pub struct Attempt<'a> {
    conversation: Conversation<'a>,
    workbench: &'a mut Workbench,
    verify: Option<&'a str>,
    is_on_a_ladder: bool,
    judge: ReplyJudge,
    breaker: Breaker,
    rejections: Vec<Rejection>,
}

/// An answer that `--verify` did not bear out.
struct Rejection {
    answer: String,
    check_output: String,
}

pub struct AttemptEnd {
    pub ending: Ending,
    /// The model could not do it, so another might. An interrupt, a budget or a provider's error is no such failure.
    pub has_failed: bool,
    /// What the last `--verify` printed, if it failed.
    pub failed_check: Option<String>,
}

impl AttemptEnd {
    pub fn cause(&self) -> &str {
        match self.ending.status {
            Status::Blocked => "the model said that it was blocked",
            Status::TurnLimit => "its turns ran out",
            _ => &self.ending.reason,
        }
    }
}

impl<'a> Attempt<'a> {
    pub fn new(
        conversation: Conversation<'a>,
        workbench: &'a mut Workbench,
        verify: Option<&'a str>,
        is_on_a_ladder: bool,
    ) -> Attempt<'a> {
        Attempt {
            conversation,
            workbench,
            verify,
            is_on_a_ladder,
            judge: ReplyJudge::default(),
            breaker: Breaker::default(),
            rejections: Vec::new(),
        }
    }

    pub fn run(mut self) -> AttemptEnd {
        let mut ending = self.converse().unwrap_or_else(|stopped| stopped);
        let has_failed = matches!(
            ending.status,
            Status::Blocked
                | Status::Loop
                | Status::BadReply
                | Status::TurnLimit
                | Status::VerifyFailed
        );
        let Some(Rejection {
            answer,
            check_output,
        }) = self.rejections.pop()
        else {
            return AttemptEnd {
                ending,
                has_failed,
                failed_check: None,
            };
        };
        if matches!(ending.status, Status::TurnLimit | Status::Budget) {
            let reason = format!("the last --verify failed, and {}", ending.reason);
            let answer = if ending.answer.is_empty() {
                answer
            } else {
                ending.answer
            };
            ending = Ending {
                answer,
                ..Status::VerifyFailed.because(reason)
            };
        }
        AttemptEnd {
            ending,
            has_failed,
            failed_check: Some(check_output),
        }
    }

    /// Sends the context, runs the calls and appends their results, until the model answers or something stops it.
    fn converse(&mut self) -> Result<Ending, Ending> {
        let max_turns = self.conversation.settings.max_turns;
        while self.conversation.turns_left() > 0 {
            let turns_left = self.conversation.turns_left();
            self.conversation
                .add_from_project(&self.workbench.files.reach.workspace);
            if let Some(words) = turn_limit::announcement(max_turns, turns_left) {
                self.tell(&words);
            }
            self.workbench.account.look_away();
            let reply = self.conversation.ask()?;
            let has_acted = self
                .conversation
                .recorder
                .history
                .results()
                .next()
                .is_some();
            let answer = match self.judge.judge(&reply, has_acted)? {
                Meaning::Calls(calls) => self.carry_out(calls)?,
                Meaning::Answer(words) if says_blocked(&words) => Some(words),
                Meaning::Answer(words)
                    if turn_limit::is_summing_up(max_turns, turns_left, &words) =>
                {
                    return Ok(Ending {
                        answer: words,
                        ..turn_limit::ending(max_turns)
                    });
                }
                Meaning::Answer(words) => Some(turn_limit::without_mark(words)),
                Meaning::Nudge(words) => {
                    self.tell(words);
                    None
                }
            };
            let Some(answer) = answer else { continue };
            if says_blocked(&answer) {
                return Ok(Status::Blocked.with_answer(answer));
            }
            if self.passes_verify(&answer)? {
                return Ok(Status::Done.with_answer(answer));
            }
            if self.is_on_a_ladder && self.rejections.len() >= CHECKS_TO_FAIL {
                return Ok(Ending {
                    answer,
                    ..Status::VerifyFailed.because("--verify failed twice")
                });
            }
        }
        Ok(turn_limit::ending(max_turns))
    }

    fn tell(&mut self, words: &str) {
        self.conversation
            .recorder
            .record(Event::Notice(words.into()));
    }

    /// Runs a reply's calls in order. Gives the answer of its final check, if it has one and every call succeeded.
    fn carry_out(&mut self, calls: Vec<Result<Action, String>>) -> Result<Option<String>, Ending> {
        let mut final_answer = None;
        let mut all_succeeded = true;
        for call in calls {
            self.conversation.recorder.world.halt.check()?;
            match call {
                Ok(action) => {
                    all_succeeded &= self.act(&action, all_succeeded)?;
                    if let Action::Run(CommandCall {
                        answer: Some(answer),
                        ..
                    }) = action
                    {
                        final_answer = Some(answer);
                    }
                }
                Err(fault) => {
                    self.show_step(StepKind::BadCall(&fault));
                    let output = Output::error(&fault);
                    self.conversation.recorder.show(Progress::Returned {
                        output: &output,
                        elapsed: Duration::ZERO,
                    });
                    self.conversation.answer(None, output);
                    all_succeeded = false;
                }
            }
        }
        self.conversation.recorder.world.halt.check()?;
        let final_answer = final_answer.filter(|_| all_succeeded);
        if final_answer.is_some() && self.must_see_a_guide() {
            self.tell("[the run goes on: check your changes against the instructions that follow]");
            return Ok(None);
        }
        Ok(final_answer)
    }

    fn must_see_a_guide(&self) -> bool {
        let history = &self.conversation.recorder.history;
        let workspace = &self.workbench.files.reach.workspace;
        self.conversation.turns_left() > 0 && guides::was_overlooked(history, workspace)
    }

    /// Says whether the action succeeded.
    fn act(&mut self, action: &Action, earlier_succeeded: bool) -> Result<bool, Ending> {
        let turn = self.conversation.turns();
        self.breaker.admit(action, turn)?;
        self.show_step(StepKind::Action(action));
        let room = arrival::room(
            &self.conversation.recorder.history,
            &self.conversation.settings,
        );
        let started = Instant::now();
        let mut output = self.conversation.keeping_cache_alive(|recorder, waiting| {
            self.workbench.act(recorder, action, room, waiting)
        });
        self.conversation.recorder.show(Progress::Returned {
            output: &output,
            elapsed: started.elapsed(),
        });
        if let Some(warning) = self.breaker.observe(action, &output, turn) {
            output.trailer = join([&output.trailer, warning]);
        }
        let succeeded = !output.failed;
        let is_final_check = matches!(
            action,
            Action::Run(CommandCall {
                answer: Some(_),
                ..
            })
        );
        if is_final_check && succeeded && !earlier_succeeded {
            output.trailer = join([
                &output.trailer,
                "[the run goes on, since an earlier call failed]",
            ]);
        }
        self.conversation.answer(Some(action), output);
        Ok(succeeded)
    }

    /// Whether the answer stands. If `--verify` fails, the model has been told.
    fn passes_verify(&mut self, answer: &str) -> Result<bool, Ending> {
        let Some(command) = self.verify else {
            return Ok(true);
        };
        self.show_step(StepKind::Verify(command));
        let started = Instant::now();
        let output = self.conversation.keeping_cache_alive(|recorder, waiting| {
            self.workbench.verify(recorder, command, waiting)
        });
        self.conversation.recorder.show(Progress::Returned {
            output: &output,
            elapsed: started.elapsed(),
        });
        if !output.failed {
            return Ok(true);
        }
        // A check that was stopped has not failed.
        self.conversation.recorder.world.halt.check()?;
        self.rejections.push(Rejection {
            answer: answer.into(),
            check_output: join([&output.text, &output.trailer]),
        });
        self.breaker.forget();
        self.conversation.report_failed_check(command, output);
        Ok(false)
    }

    fn show_step(&self, step: StepKind) {
        self.conversation.recorder.show(Progress::Calling {
            turn: self.conversation.turns(),
            step,
        });
    }
}
