//! One call to a model: encode, send, decode. Retries, budgets and cache marks are the caller's.

mod address;
pub mod catalogue;
mod endpoint;
pub mod fault;
pub mod message;
pub mod net;
pub mod provider;
mod quirks;
mod reader;
mod repetition;
pub mod tokens;
mod wire;

use serde_json::Value;

use crate::base::halt::Halt;
pub use endpoint::{Endpoint, Key};
use fault::Fault;
use message::{Purpose, Request};
use net::http::{Flow, Http};
use net::route::Route;
use provider::Format;
use quirks::Quirks;
use reader::Reader;
pub use reader::Received;
pub use wire::json::{items, text};
pub use wire::usage::Reported;

/// Streams spend some 250 bytes on each token, so this is room for twice the longest reply that is asked for.
const TURN_BYTES: u64 = 64 << 20;
const SIDE_BYTES: u64 = 4 << 20;

pub struct Model {
    pub endpoint: Endpoint,
    http: Http,
    quirks: Quirks,
}

impl Model {
    pub fn new(endpoint: Endpoint, halt: &Halt) -> anyhow::Result<Model> {
        let route = Route::new(&endpoint.url, &endpoint.trust)?;
        Ok(Model {
            http: Http::new(route, endpoint.idle, halt.clone()),
            quirks: Quirks::default(),
            endpoint,
        })
    }

    pub fn route(&self) -> &Route {
        &self.http.route
    }

    /// The output that will really be asked for.
    pub fn max_output(&self, request: &Request) -> u64 {
        self.quirks.max_output(request)
    }

    pub fn encode(&self, request: &Request) -> Value {
        let request = self.quirks.fit_request(request);
        let mut body = (self.endpoint.provider.encode)(&self.endpoint.model, &request);
        self.quirks.fit_body(&mut body);
        self.endpoint.add_settings(&mut body);
        body
    }

    /// Changes later requests as a rejection asks, where the run can go on that way, and says what changed.
    pub fn adapt(&mut self, rejection: &str, request: &Request, body: &Value) -> Option<String> {
        if self.endpoint.effort.is_some() && fault::refuses_any_effort(rejection) {
            self.endpoint.effort = None;
            let model = &self.endpoint.model;
            return Some(format!(
                "the server takes no effort for `{model}`; going on without it"
            ));
        }
        let format = self.endpoint.provider.format;
        self.quirks.learn(rejection, format, request, body)
    }

    /// `show` gets the text as it arrives.
    pub fn send(&mut self, body: &Value, purpose: Purpose, show: &mut dyn FnMut(&str)) -> Received {
        let endpoint = &self.endpoint;
        let most_bytes = match purpose {
            Purpose::Turn => TURN_BYTES,
            _ => SIDE_BYTES,
        };
        let mut reader = Reader::new(endpoint, purpose);
        let sent = self.http.send(
            &endpoint.provider.endpoint(&endpoint.url, &endpoint.model),
            &endpoint.all_headers(purpose),
            Some(body.to_string().into_bytes()),
            most_bytes,
            &mut |payload| reader.take(payload, show),
        );
        reader.finish(sent.err())
    }

    /// The models that the server lists.
    pub fn list(&mut self) -> Result<Vec<String>, Fault> {
        let mut names = Vec::new();
        let mut take = |payload: &str| {
            let list: Value = serde_json::from_str(payload).unwrap_or_default();
            for model in items(&list["data"]) {
                names.extend(model["id"].as_str().map(String::from));
            }
            Ok(Flow::Continue)
        };
        let endpoint = &self.endpoint;
        let base = match endpoint.provider.format {
            Format::Anthropic => endpoint.provider.versioned_base(&endpoint.url),
            _ => address::base_of(&endpoint.url),
        };
        let headers = endpoint.all_headers(Purpose::Turn);
        let url = format!("{base}/models");
        self.http
            .send(&url, &headers, None, SIDE_BYTES, &mut take)?;
        Ok(names)
    }
}

#[cfg(test)]
mod tests;
