//! What a failed request means: try again, change something, or stop. Pure; the caller does the waiting.

mod details;
mod signs;

use std::time::Duration;

use serde_json::Value;

use crate::base::halt::Halted;
pub use details::{is_about_output, output_limit, refuses_any_effort};
pub use signs::says_any;

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The server is overloaded or limits the rate, so it is the right server. `wait` is set if it named one.
    Busy {
        message: String,
        wait: Option<Duration>,
    },
    /// It may pass, but a wrong URL or a broken server would look the same.
    Transient {
        message: String,
        wait: Option<Duration>,
    },
    /// The prompt and the output cap do not fit; `window` is the limit, if the server named it.
    Overflow {
        message: String,
        window: Option<u64>,
    },
    /// The body was refused, perhaps over a field that can go.
    Rejected(String),
    /// The body was refused, and later ones are changed as this says.
    Adapted(String),
    /// Reasoning data in the history is no longer valid.
    StaleReasoning(String),
    /// The model wrote a tool call that the server could not parse.
    UnparsedCall(String),
    /// The text or the reasoning began to repeat itself, or ran past the size cap.
    Runaway(String),
    Final(String),
    Halted(Halted),
}

impl Fault {
    pub fn transient(message: impl Into<String>) -> Fault {
        Fault::Transient {
            message: message.into(),
            wait: None,
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Fault::Busy { message, .. }
            | Fault::Transient { message, .. }
            | Fault::Overflow { message, .. }
            | Fault::Rejected(message)
            | Fault::Adapted(message)
            | Fault::StaleReasoning(message)
            | Fault::UnparsedCall(message)
            | Fault::Runaway(message)
            | Fault::Final(message) => f.write_str(message),
            Fault::Halted(_) => f.write_str("stopped"),
        }
    }
}

/// Judges an HTTP error by its status and body. `wait` is from the headers.
pub fn classify(status: u16, body: &str, wait: Option<Duration>) -> Fault {
    let lower = body.to_lowercase();
    let says = |signs: &[&str]| says_any(&lower, signs);
    let message = format!("HTTP {status}: {}", details::explanation(body));
    // This body quotes the model, whose words could be taken for any other sign.
    if says(signs::UNPARSED_CALL) {
        return Fault::UnparsedCall(message);
    }
    if let Some(cure) = cure_for_account(status, &lower) {
        return Fault::Final(format!("{message}; {cure}"));
    }
    // A rate limit speaks of too many tokens as well.
    if status == 413 || (status != 429 && says(signs::OVERFLOW)) {
        let window = details::window(&lower);
        return Fault::Overflow { message, window };
    }
    let wait_in_body = details::wait(&lower);
    let wait = wait.or(wait_in_body);
    let sounds_busy = says(signs::BUSY) || wait_in_body.is_some();
    // A proxy answers so for a host that does not exist.
    let is_web_page = lower.trim_start().starts_with('<');
    match status {
        503 if is_web_page && !sounds_busy && wait.is_none() => Fault::Transient { message, wait },
        500 if says(&["stream_options"]) => Fault::Rejected(message),
        429 | 503 | 529 => Fault::Busy { message, wait },
        500.. if sounds_busy => Fault::Busy { message, wait },
        408 | 409 | 500.. => Fault::Transient { message, wait },
        _ if says(signs::STALE_REASONING) => Fault::StaleReasoning(message),
        300..=399 => Fault::Final(format!(
            "{message}; redirects are not followed, so set API_URL to the final address"
        )),
        404 | 405 => Fault::Final(format!(
            "{message}; check MODEL and API_URL, and name the server's format with --provider"
        )),
        _ => rejected(message, &lower),
    }
}

/// What to do, if the fault is one of access, credit or policy, which no other request would escape.
fn cure_for_account(status: u16, lower: &str) -> Option<&'static str> {
    const CHECK_KEY: &str =
        "check API_KEY, and that it belongs to this API_URL and may use this MODEL";
    let says = |signs: &[&str]| says_any(lower, signs);
    match status {
        401 => Some(CHECK_KEY),
        402 => Some("check the account's credit"),
        407 => Some("check the user and password in the proxy variable"),
        429 if says(signs::EXHAUSTED) => {
            Some("the account's quota is used up, so check its plan and billing")
        }
        429 => None,
        _ if says(signs::CONTENT_POLICY) => Some(
            "the provider's content policy blocks this request, so reword the task or use another model",
        ),
        403 => Some(CHECK_KEY),
        400 if says(signs::BAD_KEY) => Some(CHECK_KEY),
        _ => None,
    }
}

fn rejected(message: String, lower: &str) -> Fault {
    let refuses_tools_on_chat = lower.contains("reasoning_effort") && lower.contains("tools");
    let cure = match lower {
        _ if refuses_tools_on_chat => "; this model needs --provider responses",
        _ if says_any(lower, signs::EFFORT) => "; check --effort",
        _ if says_any(lower, signs::TIER) => "; check --tier",
        _ if lower.contains("model") => "; check MODEL",
        _ => "",
    };
    Fault::Rejected(message + cure)
}

/// An error inside a stream, or inside a body with status 200, counts as its HTTP twin.
pub fn in_event(event: &Value) -> Option<Fault> {
    let places = [&event["error"], &event["response"]["error"]];
    let nested = places
        .into_iter()
        .find(|error| error.is_object() || error.is_string());
    let error = match nested {
        Some(error) => error,
        None if event["type"] == "error" => event,
        None => return None,
    };
    Some(classify(status_of(error), &error.to_string(), None))
}

fn status_of(error: &Value) -> u16 {
    const BY_NAME: [(&str, u16); 6] = [
        ("authentication", 401),
        ("permission", 403),
        ("not_found", 404),
        ("rate_limit", 429),
        ("insufficient_quota", 429),
        ("invalid", 400),
    ];
    if let Some(status @ 400..600) = error["code"].as_u64() {
        return status as u16;
    }
    let kind = format!("{} {}", error["type"], error["code"]);
    let named = BY_NAME.into_iter().find(|(name, _)| kind.contains(name));
    named.map_or(500, |(_, status)| status)
}

#[cfg(test)]
mod tests;
