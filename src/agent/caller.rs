//! Gets one reply: holds the budget, tries again where that can help, and books every exchange.

use super::budget::Budget;
use super::models::{Exchange, Models};
use super::progress::Progress;
use super::recorder::Recorder;
use super::retry::{Failure, Retries, WaitsOut};
use crate::context::forecast::Forecast;
use crate::context::history::History;
use crate::model::fault::Fault;
use crate::model::message::{Message, Purpose, Reply, Request};
use crate::state::ending::{Ending, Status};
use crate::state::event::Event;

pub const TOO_LARGE: &str = "the prompt does not fit the context window, and compaction is off or frees too little. \
    Use a model with a larger window, or give a smaller task";

pub enum CallFailure {
    Fault(Fault),
    OverBudget(String),
}

impl CallFailure {
    /// How the run ends if nothing can be done about it.
    pub fn into_ending(self) -> Ending {
        match self {
            CallFailure::OverBudget(reason) => Status::Budget.because(reason),
            CallFailure::Fault(Fault::Halted(halted)) => halted.into(),
            CallFailure::Fault(Fault::Runaway(cause)) => {
                Status::BadReply.because(format!("{cause}; try another model"))
            }
            CallFailure::Fault(Fault::Overflow { message, .. }) => {
                Status::ProviderError.because(format!("{message}; {TOO_LARGE}"))
            }
            CallFailure::Fault(fault) => Status::ProviderError.because(fault.to_string()),
        }
    }
}

/// A rewrite or a summary.
pub struct SideRequest<'a> {
    pub purpose: Purpose,
    pub instructions: &'a str,
    pub text: String,
    pub max_output: u64,
}

pub struct Caller<'a> {
    pub models: &'a mut dyn Models,
    pub budget: Budget,
}

impl Caller<'_> {
    /// Sends the request that `build` makes of the history.
    pub fn call(
        &mut self,
        recorder: &mut Recorder,
        forecast: Forecast,
        build: impl for<'h> Fn(&'h History) -> Request<'h>,
    ) -> Result<Reply, CallFailure> {
        let is_paid_for = !recorder.sitting.ledger.is_empty();
        let waits_out = if is_paid_for {
            WaitsOut::AnyPassingFault
        } else {
            WaitsOut::Overload
        };
        self.with_retries(recorder, forecast.purpose, waits_out, |caller, recorder| {
            caller.exchange(recorder, build(&recorder.history), forecast)
        })
    }

    /// Sends a request that is no part of the conversation.
    pub fn call_apart(
        &mut self,
        recorder: &mut Recorder,
        purpose: Purpose,
        request: &Request,
    ) -> Result<Reply, CallFailure> {
        let forecast = Forecast::alone(purpose, recorder.history.turns + 1, request);
        // A turn that is no part of the conversation is the doctor's probe.
        let waits_out = if purpose == Purpose::Turn {
            WaitsOut::Nothing
        } else {
            WaitsOut::Overload
        };
        self.with_retries(recorder, purpose, waits_out, |caller, recorder| {
            caller.exchange(recorder, request.clone(), forecast)
        })
    }

    /// The inner error is the cause of a failure that the run can do without. An interrupt is no such failure.
    pub fn side_call(
        &mut self,
        recorder: &mut Recorder,
        side: SideRequest,
    ) -> Result<Result<Reply, String>, Ending> {
        let message = Message::User(side.text);
        let request = Request {
            system: side.instructions,
            tools: &[],
            messages: vec![&message],
            max_output: side.max_output,
            deterministic: true,
        };
        match self.call_apart(recorder, side.purpose, &request) {
            Ok(reply) => Ok(Ok(Reply {
                text: reply.without_thinking().into(),
                ..reply
            })),
            Err(CallFailure::Fault(Fault::Halted(halted))) => Err(halted.into()),
            Err(failure) => Ok(Err(failure.into_ending().reason)),
        }
    }

    fn with_retries(
        &mut self,
        recorder: &mut Recorder,
        purpose: Purpose,
        waits_out: WaitsOut,
        send: impl Fn(&mut Self, &Recorder) -> Result<Exchange, String>,
    ) -> Result<Reply, CallFailure> {
        let halted = |halted| CallFailure::Fault(Fault::Halted(halted));
        let mut retries = Retries::new(purpose, self.models.facts(purpose).tier, waits_out);
        loop {
            recorder.world.halt.check().map_err(halted)?;
            let time = recorder.world.clock.now();
            let exchange = send(self, recorder).map_err(CallFailure::OverBudget)?;
            let was_billed = exchange.billed.is_some();
            if let Some(entry) = exchange.billed {
                recorder.record(Event::Request { time, entry });
            }
            let failure = match exchange.result {
                Ok(reply) => return Ok(reply),
                Err(fault) => Failure {
                    fault,
                    was_billed,
                    time: recorder.world.clock.now(),
                },
            };
            let retry = retries.after(failure).map_err(CallFailure::Fault)?;
            recorder.note(&retry.note);
            recorder
                .world
                .clock
                .sleep(retry.wait, &recorder.world.halt)
                .map_err(halted)?;
        }
    }

    /// The error says why the budget does not admit the request.
    fn exchange(
        &mut self,
        recorder: &Recorder,
        mut request: Request,
        forecast: Forecast,
    ) -> Result<Exchange, String> {
        let facts = self.models.facts(forecast.purpose);
        request.max_output =
            self.budget
                .admit(&recorder.sitting.ledger, &request, forecast, facts)?;
        let mut show = |piece: &str| {
            if forecast.purpose == Purpose::Turn && !piece.is_empty() {
                recorder.show(Progress::Text(piece));
            }
        };
        Ok(self.models.exchange(&request, forecast, &mut show))
    }
}
