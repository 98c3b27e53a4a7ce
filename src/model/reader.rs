//! Turns the events of one response into a reply, through the endpoint's wire format. No I/O.

use serde_json::Value;

use super::Endpoint;
use super::fault::{self, Fault, says_any};
use super::message::{Opaque, Purpose, Reply, Stop};
use super::net::http::Flow;
use super::provider::Format;
use super::repetition::RepetitionWatch;
use super::wire::partial::Partial;
use super::wire::usage::Reported;

const ENDED_EARLY: &str =
    "the reply ended before the model had finished; if it always does, check --provider";
const CALL_NEVER_CAME: &str =
    "a tool call was announced and never came; check the server's tool parser";

/// What one request gave. A failed one may still have been billed.
pub struct Received {
    pub reply: Reply,
    pub usage: Option<Reported>,
    pub fault: Option<Fault>,
    /// Billed as output, though it is no part of the reply's text.
    pub reasoning: String,
    /// The server answered with something unreadable, which it may have billed.
    pub garbled: bool,
    /// The server says that it used the standard tier, whichever was asked for.
    pub on_standard_tier: bool,
}

pub struct Reader<'a> {
    endpoint: &'a Endpoint,
    purpose: Purpose,
    partial: Partial,
    /// Why an event could not be read.
    garbled: Option<String>,
    text_watch: RepetitionWatch,
    reasoning_watch: RepetitionWatch,
}

impl<'a> Reader<'a> {
    pub fn new(endpoint: &'a Endpoint, purpose: Purpose) -> Reader<'a> {
        Reader {
            endpoint,
            purpose,
            partial: Partial::default(),
            garbled: None,
            text_watch: RepetitionWatch::default(),
            reasoning_watch: RepetitionWatch::default(),
        }
    }

    /// Takes one event's payload. `show` gets the text that it adds.
    pub fn take(&mut self, payload: &str, show: &mut dyn FnMut(&str)) -> Result<Flow, Fault> {
        let shown = self.partial.text.len();
        self.absorb(payload.trim())?;
        show(self.partial.text.get(shown..).unwrap_or_default());
        self.stop_if_repeating()?;
        if self.partial.ended {
            return Ok(Flow::Done);
        }
        if self.partial.is_working_unseen {
            return Ok(Flow::WorkingUnseen);
        }
        Ok(Flow::Continue)
    }

    fn absorb(&mut self, payload: &str) -> Result<(), Fault> {
        let provider = self.endpoint.provider;
        if payload.is_empty() {
            return Ok(());
        }
        if payload == "[DONE]" {
            self.partial.ended |= provider.format == Format::Chat;
            return Ok(());
        }
        let events = match serde_json::from_str(payload) {
            Ok(Value::Array(events)) => events,
            Ok(event) => vec![event],
            // The reply is lost, but its usage may still come.
            Err(error) => {
                self.garbled.get_or_insert(format!(
                    "the server sent an event that is not JSON ({error}); check API_URL"
                ));
                return Ok(());
            }
        };
        for event in &events {
            // An event that reports an error can report usage too.
            (provider.absorb)(&mut self.partial, event);
            if let Some(fault) = fault::in_event(event) {
                return Err(fault);
            }
        }
        Ok(())
    }

    fn stop_if_repeating(&mut self) -> Result<(), Fault> {
        // A side reply may rightly copy a log that repeats itself, and its ceiling is low.
        if self.purpose != Purpose::Turn {
            return Ok(());
        }
        let runaway = |part| Fault::Runaway(format!("the model's {part} began to repeat itself"));
        if self.text_watch.has_begun(&self.partial.text) {
            return Err(runaway("text"));
        }
        // Once the model has finished, there is nothing left to save.
        let is_running = self.partial.stop.is_none();
        if is_running && self.reasoning_watch.has_begun(&self.partial.reasoning) {
            return Err(runaway("reasoning"));
        }
        Ok(())
    }

    /// `fault` is what ended the exchange, if anything did.
    pub fn finish(mut self, fault: Option<Fault>) -> Received {
        let garbled = self.garbled.is_some();
        let has_finished = self.partial.ended || self.partial.stop.is_some();
        let fault = match (fault, self.garbled) {
            // The model's mistake, which it can put right when told.
            (Some(Fault::UnparsedCall(message)), _) => {
                self.partial.stop = Some(Stop::Faulty(message));
                None
            }
            (Some(fault), _) => Some(fault),
            (None, Some(cause)) => Some(Fault::transient(cause)),
            (None, None) if has_finished => None,
            (None, None) => Some(Fault::transient(ENDED_EARLY)),
        };
        Received {
            fault,
            garbled,
            usage: self.partial.usage,
            on_standard_tier: matches!(self.partial.tier.as_str(), "default" | "standard"),
            reasoning: std::mem::take(&mut self.partial.reasoning),
            reply: reply_of(self.partial, self.endpoint),
        }
    }
}

fn reply_of(partial: Partial, endpoint: &Endpoint) -> Reply {
    let mut reply = Reply {
        text: partial.text,
        calls: partial.calls,
        ..Reply::default()
    };
    let lacks_its_call = partial.promised_call && reply.calls.is_empty();
    reply.stop = match partial.stop {
        Some(Stop::Complete) if lacks_its_call => Stop::Faulty(CALL_NEVER_CAME.into()),
        stop => stop.unwrap_or_default(),
    };
    for call in &mut reply.calls {
        if call.arguments.trim().is_empty() {
            call.arguments = "{}".into();
        }
    }
    if partial.keeps_native {
        reply.opaque = Some(Opaque {
            provider: endpoint.provider.name.into(),
            model: endpoint.model.clone(),
            bound: signs_over_prefix(endpoint),
            data: partial.native.into(),
        });
    }
    reply
}

/// Claude signs thinking over the whole prefix from generation 5 on. An alias on one of its wires may hide such a model.
fn signs_over_prefix(endpoint: &Endpoint) -> bool {
    let model = endpoint.model.to_lowercase();
    let is_older = says_any(&model, &["claude-3", "haiku-4", "sonnet-4", "opus-4"]);
    let on_claudes_wire = matches!(
        endpoint.provider.format,
        Format::Anthropic | Format::Bedrock
    );
    !is_older && (model.contains("claude") || on_claudes_wire)
}
