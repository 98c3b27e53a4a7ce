//! One call to a model: encode, send, decode. Retries, budgets and cache marks are the caller's.

pub mod catalogue;
pub mod fault;
pub mod message;
pub mod net;
pub mod provider;
pub mod tokens;
mod wire;

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::{Map, Value};
use ureq::http::Uri;

use crate::base::halt::Halt;
use fault::Fault;
use message::{Message, Opaque, Purpose, Reply, Request, Step, Stop};
use net::http::Http;
use net::route::{Route, Trust};
use provider::Provider;
use wire::openai_chat::Echo;
use wire::partial::Partial;
pub use wire::partial::{Reported, items, text};

/// Streams spend some 250 bytes on each token, so this is room for over 100,000 tokens.
const TURN_BYTES: u64 = 32 << 20;
const SIDE_BYTES: u64 = 4 << 20;

/// Fields that a server may not know, and without which a request means the same.
const OPTIONAL: [&str; 6] = [
    "stream_options",
    "temperature",
    "max_tokens",
    "max_completion_tokens",
    "include",
    "store",
];

const REASONING_TEXTS: [&str; 3] = ["reasoning_content", "reasoning", "thinking"];

#[derive(Clone)]
pub struct Endpoint {
    pub provider: &'static Provider,
    pub url: Uri,
    pub model: String,
    pub effort: Option<String>,
    pub key: Option<String>,
    pub headers: Vec<(String, String)>,
    pub extra_body: Map<String, Value>,
    pub trust: Trust,
    pub idle: Duration,
}

pub struct Model {
    pub endpoint: Endpoint,
    http: Http,
    /// Fields that this server has rejected by name, each with the name that it wants instead.
    refused: Vec<(&'static str, Option<&'static str>)>,
    /// Some servers want the model to have the word between a tool's result and a user's message.
    strict_roles: bool,
    echo: Option<Echo>,
    /// The most output that this server has said it gives.
    ceiling: u64,
}

/// What one request gave. A failed one may still have been billed.
pub struct Received {
    pub reply: Reply,
    pub usage: Option<Reported>,
    pub fault: Option<Fault>,
    /// Billed as output, though it is no part of the reply's text.
    pub reasoning: String,
    /// The server answered with something unreadable, which it may have billed.
    pub garbled: bool,
}

impl Model {
    pub fn new(endpoint: Endpoint, halt: &Halt) -> anyhow::Result<Model> {
        let http = Http::new(
            Route::new(&endpoint.url, &endpoint.trust)?,
            endpoint.idle,
            halt.clone(),
        );
        Ok(Model {
            endpoint,
            http,
            refused: Vec::new(),
            strict_roles: false,
            echo: None,
            ceiling: u64::MAX,
        })
    }

    pub fn route(&self) -> &Route {
        &self.http.route
    }

    pub fn max_output(&self, request: &Request) -> u64 {
        request.max_output.min(self.ceiling)
    }

    pub fn encode(&self, request: &Request) -> Value {
        let filler = Message::Step(Step {
            text: "Noted.".into(),
            ..Step::default()
        });
        let mut messages = request.messages.clone();
        for at in (1..messages.len()).rev().filter(|_| self.strict_roles) {
            if matches!(messages[at - 1..=at], [Message::Step(step), Message::User(_)] if !step.calls.is_empty())
            {
                messages.insert(at, &filler);
            }
        }
        let request = Request {
            messages,
            max_output: self.max_output(request),
            ..*request
        };
        let mut body = (self.endpoint.provider.encode)(&self.endpoint.model, &request);
        if let Some(echo) = self.echo {
            echo.apply(&mut body);
        }
        let Some(fields) = body.as_object_mut() else {
            return body;
        };
        for (name, instead) in &self.refused {
            if let (Some(value), Some(instead)) = (fields.shift_remove(*name), instead) {
                fields.insert(instead.to_string(), value);
            }
        }
        merge(fields, &self.endpoint.extra_body);
        body
    }

    /// Changes later requests as a rejection asks, where they then mean the same, and says what changed.
    pub fn adapt(&mut self, rejection: &str, request: &Request, body: &Value) -> Option<String> {
        if let Some(ceiling) = fault::output_limit(rejection, self.max_output(request)) {
            self.ceiling = ceiling;
            return Some(format!(
                "the server gives at most {ceiling} tokens of output; going on with that"
            ));
        }
        let about_roles = [
            "after role 'tool'",
            "roles must alternate",
            "in the same turn",
        ]
        .iter()
        .any(|sign| rejection.contains(sign));
        if about_roles && !std::mem::replace(&mut self.strict_roles, true) {
            return Some("the server wants roles to alternate; going on that way".into());
        }
        let is_chat = matches!(self.endpoint.provider.name, "chat" | "functions");
        if let Some(echo) = Echo::asked_by(rejection).filter(|_| is_chat && self.echo.is_none()) {
            self.echo = Some(echo);
            let wanted = if echo == Echo::Always {
                "reasoning on every step"
            } else {
                "no reasoning sent back"
            };
            return Some(format!("the server wants {wanted}; going on that way"));
        }
        let required = |name| name == "max_tokens" && self.endpoint.provider.name == "anthropic";
        let named = |name: &str| match name {
            // These two are common words as well.
            "include" | "store" => ["'", "\"", "`", ": ", "("]
                .iter()
                .any(|mark| rejection.contains(&format!("{mark}{name}"))),
            _ => rejection.contains(name),
        };
        let is_new = |name| {
            body.get(name).is_some() && !self.refused.iter().any(|(known, _)| *known == name)
        };
        let name = OPTIONAL
            .into_iter()
            .find(|&name| is_new(name) && named(name) && !required(name))?;
        let instead = (name == "max_tokens").then_some("max_completion_tokens");
        self.refused.push((name, instead));
        Some(format!(
            "the server rejects {name}; going on with {}",
            instead.unwrap_or("it left out")
        ))
    }

    /// `show` gets the text as it arrives.
    pub fn send(&mut self, body: &Value, purpose: Purpose, show: &mut dyn FnMut(&str)) -> Received {
        let Endpoint {
            provider,
            url,
            model,
            ..
        } = &self.endpoint;
        let (mut partial, mut checked) = (Partial::default(), 0);
        let mut take = |payload: &str| {
            let shown = partial.text.len();
            absorb(provider, &mut partial, payload)?;
            show(partial.text.get(shown..).unwrap_or_default());
            // A side reply may rightly copy a log that repeats itself, and its ceiling is low.
            if purpose == Purpose::Turn && partial.text.len() > checked + 200 {
                checked = partial.text.len();
                if wire::partial::repeats(&partial.text) {
                    return Err(Fault::Runaway(
                        "the model's text began to repeat itself".into(),
                    ));
                }
            }
            Ok(if partial.ended {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        };
        let cap = if purpose == Purpose::Turn {
            TURN_BYTES
        } else {
            SIDE_BYTES
        };
        let body = serde_json::to_vec(body).unwrap_or_default();
        let sent = self.http.send(
            &provider.endpoint(url, model),
            &self.endpoint.headers(purpose),
            Some(body),
            cap,
            &mut take,
        );
        let finished = partial.ended || partial.stop.is_some();
        let early = || {
            Fault::transient(
                "the reply ended before the model had finished; if it always does, check --provider",
            )
        };
        let (usage, garbled) = (partial.usage, partial.garbled.is_some());
        let fault = sent
            .err()
            .or(partial.garbled.take().map(Fault::transient))
            .or_else(|| (!finished).then(early));
        let reasoning = partial
            .native
            .iter()
            .flat_map(|block| REASONING_TEXTS.map(|name| text(&block[name])))
            .collect();
        Received {
            reply: self.endpoint.finish(partial),
            usage,
            fault,
            reasoning,
            garbled,
        }
    }

    /// The models that the server lists.
    pub fn list(&mut self) -> Result<Vec<String>, Fault> {
        let mut names = Vec::new();
        let url = format!("{}/models", provider::base_of(&self.endpoint.url));
        self.http.send(
            &url,
            &self.endpoint.headers(Purpose::Turn),
            None,
            SIDE_BYTES,
            &mut |payload| {
                let list: Value = serde_json::from_str(payload).unwrap_or_default();
                names.extend(
                    items(&list["data"])
                        .iter()
                        .filter_map(|model| model["id"].as_str().map(String::from)),
                );
                Ok(ControlFlow::Continue(()))
            },
        )?;
        Ok(names)
    }
}

impl Endpoint {
    /// The user's own headers replace ours of the same name.
    fn headers(&self, purpose: Purpose) -> Vec<(String, String)> {
        let fixed = [
            ("content-type", "application/json"),
            ("x-caveman-purpose", purpose.name()),
        ];
        let fixed = fixed
            .iter()
            .chain(self.provider.headers)
            .map(|(name, value)| (name.to_string(), value.to_string()));
        let ours = fixed.chain(
            self.key
                .iter()
                .flat_map(|key| self.provider.auth(&self.url, key)),
        );
        let ours = ours.filter(|(name, _)| {
            !self
                .headers
                .iter()
                .any(|(theirs, _)| theirs.eq_ignore_ascii_case(name))
        });
        ours.chain(self.headers.iter().cloned()).collect()
    }

    fn finish(&self, partial: Partial) -> Reply {
        let Partial {
            text,
            mut calls,
            native,
            reasoned,
            mut stop,
            promised_call,
            ..
        } = partial;
        if promised_call && calls.is_empty() && stop == Some(Stop::Complete) {
            stop = Some(Stop::Faulty(
                "a tool call was announced and never came; check the server's tool parser".into(),
            ));
        }
        for call in calls
            .iter_mut()
            .filter(|call| call.arguments.trim().is_empty())
        {
            call.arguments = "{}".into();
        }
        // Claude signs thinking over the whole prefix from generation 5 on; an alias on its wire may hide one.
        let model = self.model.to_lowercase();
        let old = ["claude-3", "haiku-4", "sonnet-4", "opus-4"]
            .iter()
            .any(|name| model.contains(name));
        let bound = !old
            && (model.contains("claude") || matches!(self.provider.name, "anthropic" | "bedrock"));
        let opaque = Opaque {
            provider: self.provider.name.into(),
            model: self.model.clone(),
            bound,
            data: native.into(),
        };
        Reply {
            text,
            calls,
            opaque: reasoned.then_some(opaque),
            stop: stop.unwrap_or_default(),
        }
    }
}

fn absorb(provider: &Provider, partial: &mut Partial, payload: &str) -> Result<(), Fault> {
    match payload.trim() {
        "[DONE]" => partial.ended |= provider.name == "chat" || provider.name == "functions",
        "" => {}
        payload => {
            // The reply is lost, but its usage may still come.
            let events: Value = serde_json::from_str(payload).unwrap_or_else(|error| {
                partial.garbled.get_or_insert(format!(
                    "the server sent an event that is not JSON ({error}); check API_URL"
                ));
                Value::Array(Vec::new())
            });
            for event in events
                .as_array()
                .map_or(std::slice::from_ref(&events), Vec::as_slice)
            {
                // First absorb: an event that reports an error can report usage too.
                (provider.absorb)(partial, event);
                fault::in_event(event).map_or(Ok(()), Err)?;
            }
        }
    }
    Ok(())
}

/// JSON merge patch: objects merge, null removes, and anything else replaces.
fn merge(body: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (name, value) in extra {
        match (body.get_mut(name), value) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            (_, Value::Null) => drop(body.shift_remove(name)),
            _ => drop(body.insert(name.clone(), value.clone())),
        }
    }
}

#[cfg(test)]
mod tests;
