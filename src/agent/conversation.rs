//! The two moves of a conversation: ask the model for its next reply, and give it a call's result.
//! A live attempt and a replay go through the same code.

use super::caller::{CallFailure, Caller, TOO_LARGE};
use super::editor::{Editor, Urgency};
use super::progress::Progress;
use super::recorder::Recorder;
use super::replies;
use super::workbench::Waiting;
use crate::base::workspace::Workspace;
use crate::cache::ledger;
use crate::context::aging::{self, AgingDecision, Memo, RECENT_STEPS};
use crate::context::arrival::Arrival;
use crate::context::forecast::Forecast;
use crate::context::keep_alive::{self, REFRESH_OUTPUT};
use crate::context::tripwire::Tripwire;
use crate::context::window::{self, Overflow, Remedy};
use crate::context::{ContextSettings, Mode, guides, top_up};
use crate::model::fault::Fault;
use crate::model::message::{Reply, Stop};
use crate::state::ending::{Ending, Status};
use crate::state::event::{Event, OutputKind};
use crate::tools::Output;
use crate::tools::action::Action;

/// Requests for one turn, when each overflows the window.
const TRIES: usize = 8;

pub struct Conversation<'a> {
    pub recorder: &'a mut Recorder,
    pub settings: ContextSettings,
    caller: Caller<'a>,
    memo: Memo,
    tripwire: Tripwire,
    /// The size of the last batch that did not pay, so that the ledger says so once.
    deferred_tokens: u64,
    /// The turns that an earlier process made.
    earlier_turns: u64,
}

impl<'a> Conversation<'a> {
    pub fn new(
        recorder: &'a mut Recorder,
        caller: Caller<'a>,
        settings: ContextSettings,
    ) -> Conversation<'a> {
        Conversation {
            earlier_turns: recorder.history.turns,
            recorder,
            settings,
            caller,
            memo: Memo::default(),
            tripwire: Tripwire::default(),
            deferred_tokens: 0,
        }
    }

    /// Turns made by this process.
    pub fn turns(&self) -> u64 {
        self.recorder
            .history
            .turns
            .saturating_sub(self.earlier_turns)
    }

    pub fn turns_left(&self) -> u64 {
        self.settings.max_turns.saturating_sub(self.turns())
    }

    /// Adds the guides of the folders that the model has begun to work in, and a top-up where that pays.
    pub fn add_from_project(&mut self, workspace: &Workspace) {
        if let Some(guides) = guides::newly_met(
            &self.recorder.history,
            workspace,
            &self.recorder.world.secrets,
        ) {
            self.recorder.record(Event::Notice(guides));
        }
        let history = &self.recorder.history;
        let Some(wanted) = top_up::shortfall(history, &self.settings, self.turns_left()) else {
            return;
        };
        let Some(top_up) = top_up::fill(history, wanted, workspace, &self.recorder.world.secrets)
        else {
            return;
        };
        let files = top_up.files.join(", ");
        self.recorder.announce(format!(
            "the prompt includes {files}, to reach the cache's minimum"
        ));
        self.recorder.record(Event::Notice(top_up.text));
    }

    /// Makes one turn: tidies history, sends it, and records the reply.
    pub fn ask(&mut self) -> Result<Reply, Ending> {
        self.recorder.show(Progress::Asking {
            turn: self.turns() + 1,
            of: self.settings.max_turns,
            cost_usd: ledger::cost(&self.recorder.sitting.ledger)
                .filter(|_| self.settings.facts.price.is_some()),
        });
        self.tidy()?;
        let mut ceiling = u64::MAX;
        for tries_left in (0..TRIES).rev() {
            let max_output = self.fit_window()?.min(ceiling);
            let now = self.recorder.world.clock.now();
            let forecast = Forecast::next_turn(
                &self.recorder.history,
                &self.settings,
                self.turns_left(),
                now,
            );
            let failure = match self.caller.call(self.recorder, forecast, |history| {
                history.request(max_output)
            }) {
                Ok(reply) => return Ok(self.accept(reply)),
                Err(failure) => failure,
            };
            let is_cured = match &failure {
                CallFailure::Fault(Fault::Overflow { message, window }) => {
                    let overflow = Overflow {
                        message,
                        named_window: *window,
                        max_output,
                    };
                    self.cure_overflow(&overflow, &mut ceiling)?
                }
                CallFailure::Fault(Fault::StaleReasoning(_)) => self.drop_reasoning(),
                _ => false,
            };
            if !is_cured || tries_left == 0 {
                return Err(failure.into_ending());
            }
        }
        unreachable!("the last try returns")
    }

    /// Answers the next call of the latest reply. There is no `action` if the call could not be understood.
    pub fn answer(&mut self, action: Option<&Action>, output: Output) {
        let went_back = action.is_some_and(|action| {
            self.tripwire
                .observe(action, &output, &self.recorder.history)
        });
        self.stop_condensing_if_harmful();
        let arrival = Arrival {
            history: &self.recorder.history,
            settings: &self.settings,
            went_back,
            action,
        };
        let shown = arrival.result(output, &self.recorder.world.store);
        self.recorder.record(Event::Result(shown));
    }

    /// Tells the model what a failed `--verify` printed.
    pub fn report_failed_check(&mut self, command: &str, output: Output) {
        let arrival = Arrival {
            history: &self.recorder.history,
            settings: &self.settings,
            went_back: false,
            action: None,
        };
        let shown = arrival.standing_alone(output, &self.recorder.world.store);
        self.recorder.record(Event::Notice(format!(
            "Not done: the check `{command}` failed.\n{}",
            shown.text
        )));
    }

    /// Does `work`, which is given something to call while it waits for a command.
    pub fn keeping_cache_alive(
        &mut self,
        work: impl FnOnce(&mut Recorder, &mut Waiting) -> Output,
    ) -> Output {
        let mut has_failed = false;
        let mut refresh_if_due = |recorder: &mut Recorder| {
            let history = &recorder.history;
            let now = recorder.world.clock.now();
            if has_failed || !keep_alive::is_due(history, &self.settings, history.refreshes, now) {
                return;
            }
            let forecast = Forecast::refresh(history);
            // A cache that is lost only costs money, so nothing comes of a failure.
            has_failed = self
                .caller
                .call(recorder, forecast, |history| {
                    history.last_sent(REFRESH_OUTPUT)
                })
                .is_err();
        };
        work(self.recorder, &mut refresh_if_due)
    }

    fn editor(&mut self) -> Editor<'_, 'a> {
        Editor {
            recorder: self.recorder,
            caller: &mut self.caller,
            settings: &self.settings,
            memo: &mut self.memo,
        }
    }

    fn tidy(&mut self) -> Result<(), Ending> {
        match self.settings.rewrite {
            _ if self.recorder.history.tripped => {}
            Mode::Auto => self.age_by_price()?,
            Mode::Always => self.rewrite_on_schedule()?,
            Mode::Off => {}
        }
        let size = self.recorder.history.tokens_from(1);
        if self.settings.compact == Mode::Always && size > self.settings.history_limit {
            self.editor().compact(
                size / 2,
                Urgency::Optional,
                "history passed --history-limit",
            )?;
        }
        Ok(())
    }

    fn age_by_price(&mut self) -> Result<(), Ending> {
        let (turns_left, now) = (self.turns_left(), self.recorder.world.clock.now());
        match aging::decide(
            &self.recorder.history,
            &self.settings,
            turns_left,
            now,
            &mut self.memo,
        ) {
            AgingDecision::NothingToShorten => {}
            AgingDecision::Keep(batch) if batch.tokens == self.deferred_tokens => {}
            AgingDecision::Keep(batch) => {
                self.deferred_tokens = batch.tokens;
                self.recorder
                    .explain(format!("kept, since aging would not pay: {batch}"));
            }
            AgingDecision::Apply(batch) => {
                self.recorder.explain(format!("aging pays: {batch}"));
                for candidate in batch.candidates {
                    self.editor().shorten(candidate)?;
                }
            }
        }
        Ok(())
    }

    /// `--rewrite always`: a model rewrites each step as soon as it is no longer recent.
    fn rewrite_on_schedule(&mut self) -> Result<(), Ending> {
        let history = &self.recorder.history;
        let Some((message, _)) = history.steps().nth_back(RECENT_STEPS) else {
            return Ok(());
        };
        // An original that the model went back for would only be fetched again.
        let due = history
            .results_of(message)
            .filter(|result| !result.facts.rewritten && result.facts.kind != OutputKind::Original);
        let places: Vec<_> = due.map(|result| result.place).collect();
        for place in places {
            self.editor().rewrite_by_model(place)?;
        }
        Ok(())
    }

    /// Compacts if the window is nearly full, and gives the room that is left for the reply.
    fn fit_window(&mut self) -> Result<u64, Ending> {
        if let Some(limit) = window::passed_limit(&self.recorder.history, &self.settings) {
            self.editor()
                .make_room(limit, "the window is nearly full")?;
            let size = self.recorder.history.prompt_size();
            if let Some(window) = self.settings.window.filter(|window| size > *window) {
                return Err(Status::ProviderError.because(format!(
                    "about {size} tokens in a window of {window}: {TOO_LARGE}"
                )));
            }
        }
        Ok(window::room_for_reply(
            &self.recorder.history,
            &self.settings,
        ))
    }

    /// Says whether the next request will be smaller.
    fn cure_overflow(&mut self, overflow: &Overflow, ceiling: &mut u64) -> Result<bool, Ending> {
        match window::remedy(&self.recorder.history, &self.settings, overflow) {
            Remedy::HalveReply => *ceiling = overflow.max_output / 2,
            Remedy::FitTo { window } => {
                self.settings.window = Some(window);
                self.recorder
                    .note(&format!("the server's context window is {window} tokens"));
            }
            Remedy::Shrink { limit, window } => {
                let size_before = self.recorder.history.prompt_size();
                self.settings.window = Some(window);
                if self.settings.compact != Mode::Off {
                    self.editor()
                        .make_room(limit, "the provider reported an overflow")?;
                }
                let prompt_shrank = self.recorder.history.prompt_size() < size_before;
                let reply_will_shrink =
                    overflow.named_window.is_none() && overflow.max_output > 1024;
                return Ok(prompt_shrank || reply_will_shrink);
            }
        }
        Ok(true)
    }

    /// Says whether there was any to drop.
    fn drop_reasoning(&mut self) -> bool {
        let has_any = self
            .recorder
            .history
            .steps()
            .any(|(_, step)| step.opaque.is_some());
        if has_any {
            self.recorder.record(Event::DropReasoning);
        }
        has_any
    }

    fn accept(&mut self, reply: Reply) -> Reply {
        self.recorder.show(Progress::Replied(&reply.text));
        self.warn_of_odd_usage();
        if reply.stop == Stop::CutOff {
            self.settings.max_output = self.settings.max_output_after_cut;
        }
        let calls = replies::replayable(&reply.calls, self.recorder.history.turns + 1);
        self.recorder.record(Event::Reply {
            text: reply.text.clone(),
            opaque: reply.opaque.clone(),
            calls,
        });
        reply
    }

    fn warn_of_odd_usage(&mut self) {
        let history = &self.recorder.history;
        let Some(last) = history
            .last_request
            .as_ref()
            .filter(|last| !last.entry.estimated)
        else {
            return;
        };
        let (counted, estimate) = (last.entry.usage.input(), history.tokens());
        let minimum = self.settings.facts.cache.minimum.unwrap_or(4096);
        if let Some(cause) = ledger::never_read(&history.ledger, minimum) {
            self.recorder.warn_once(
                "cache",
                &format!("cache hints are sent, but no cache read has come: {cause}"),
            );
        }
        if estimate > 2000 && counted < estimate / 2 {
            let warning = format!(
                "about {estimate} tokens were sent, and the server counted {counted}: it may be dropping text to fit. \
                 For Ollama, raise OLLAMA_CONTEXT_LENGTH; or set --context-window"
            );
            self.recorder.warn_once("cut", &warning);
        }
    }

    fn stop_condensing_if_harmful(&mut self) {
        if self.recorder.history.tripped || self.settings.rewrite == Mode::Off {
            return;
        }
        if let Some(reason) = self.tripwire.reason() {
            self.recorder.note(&reason);
            self.recorder.record(Event::Tripwire {
                turn: self.recorder.history.turns,
                reason,
            });
        }
    }
}
