//! What a failed request means: try again, change something, or stop. Pure; the caller does the waiting.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use crate::base::halt::Halted;

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// Worth sending again, after `wait` if the server named one.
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
    /// The text began to repeat itself, or ran past the size cap.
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
            Fault::Transient { message, .. } | Fault::Overflow { message, .. } => {
                f.write_str(message)
            }
            Fault::Rejected(text)
            | Fault::Adapted(text)
            | Fault::StaleReasoning(text)
            | Fault::Runaway(text)
            | Fault::Final(text) => f.write_str(text),
            Fault::Halted(_) => f.write_str("stopped"),
        }
    }
}

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "exceed context limit",
    "prompt is too long",
    "input is too long",
    "too many input tokens",
    "exceeds the maximum number of tokens allowed",
    "exceeds the available context size",
    "greater than the context length",
];

/// Answers with status 429 that no short wait will cure.
const EXHAUSTED: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "perday",
    "tokens per day",
    "limit: 0",
];

/// Gemini and xAI answer a wrong key with status 400.
const BAD_KEY: &[&str] = &["api key not valid", "api key expired", "incorrect api key"];

const STALE: &[&str] = &[
    "bound to a different conversation",
    "invalid `signature`",
    "invalid_encrypted_content",
    "thought signature",
];

/// Judges an HTTP error by its status and body. `wait` is from the headers.
pub fn classify(status: u16, body: &str, wait: Option<Duration>) -> Fault {
    let lower = body.to_lowercase();
    let says = |needles: &[&str]| needles.iter().any(|needle| lower.contains(needle));
    let message = format!("HTTP {status}: {}", explanation(body));
    let cure = |cure: &str| format!("{message}; {cure}");
    match status {
        _ if status == 401 || status == 403 || status == 400 && says(BAD_KEY) => Fault::Final(
            cure("check API_KEY, and that it belongs to this API_URL and may use this MODEL"),
        ),
        402 => Fault::Final(cure("check the account's credit")),
        407 => Fault::Final(cure("check the user and password in the proxy variable")),
        429 if says(EXHAUSTED) => Fault::Final(cure(
            "the account's quota is used up, so check its plan and billing",
        )),
        _ if status == 413 || (status != 429 && says(OVERFLOW)) => Fault::Overflow {
            message,
            window: window(&lower),
        },
        500 if says(&["stream_options"]) => Fault::Rejected(message),
        408 | 409 | 429 | 500.. => Fault::Transient {
            message,
            wait: wait.or_else(|| retry_delay(body)),
        },
        _ if says(STALE) => Fault::StaleReasoning(message),
        300..=399 => Fault::Final(cure(
            "redirects are not followed, so set API_URL to the final address",
        )),
        404 | 405 => Fault::Final(cure(
            "check MODEL and API_URL, and name the server's format with --provider",
        )),
        _ if says(&["reasoning_effort"]) => {
            Fault::Rejected(cure("this model needs --provider responses"))
        }
        _ if says(&["model"]) => Fault::Rejected(cure("check MODEL")),
        _ => Fault::Rejected(message),
    }
}

/// An error inside a stream, or inside a body with status 200, counts as its HTTP twin.
pub fn in_event(event: &Value) -> Option<Fault> {
    let error = [&event["error"], &event["response"]["error"]]
        .into_iter()
        .find(|e| e.is_object() || e.is_string());
    let error = error.or((event["type"] == "error").then_some(event))?;
    let kind = format!("{} {}", error["type"], error["code"]);
    let by_name = [
        ("authentication", 401),
        ("permission", 403),
        ("not_found", 404),
        ("rate_limit", 429),
    ]
    .into_iter()
    .chain([("insufficient_quota", 429), ("invalid", 400)])
    .find_map(|(name, status)| kind.contains(name).then_some(status));
    let by_number = error["code"]
        .as_u64()
        .filter(|code| (400..600).contains(code))
        .map(|code| code as u16);
    Some(classify(
        by_number.or(by_name).unwrap_or(500),
        &error.to_string(),
        None,
    ))
}

/// The provider's own words, on one bounded line. Gateways may answer in HTML.
fn explanation(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").unwrap_or(json);
    let mut text = error["message"]
        .as_str()
        .or(error.as_str())
        .unwrap_or(body)
        .to_owned();
    if let Some(field) = error["param"]
        .as_str()
        .filter(|field| !text.contains(field))
    {
        text += &format!(" ({field})");
    }
    // A router's own message says only that the provider behind it failed.
    text.extend(
        error["metadata"]["raw"]
            .as_str()
            .map(|raw| format!(": {raw}")),
    );
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    // Cut between words: half of an echoed key would get past the mask.
    let end = if line.len() > 600 {
        line[..line.floor_char_boundary(600)]
            .rfind(' ')
            .unwrap_or(0)
    } else {
        line.len()
    };
    line[..end].trim_end_matches('.').to_owned()
}

fn window(lower: &str) -> Option<u64> {
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        let before = r#"context (?:length|window|size)(?: is| of)?(?: only)? \(?|tokens allowed \(|"n_ctx": ?| > "#;
        Regex::new(&format!("(?:{before})([0-9][0-9,]{{2,12}})")).unwrap()
    });
    LIMIT.captures(lower)?[1].replace(',', "").parse().ok()
}

/// Whether an error is about the size of the reply that was asked for.
pub fn is_about_output(message: &str) -> bool {
    let lower = message.to_lowercase().replace('_', "");
    ["maxtokens", "completion", "output", "maximum tokens"]
        .iter()
        .any(|name| lower.contains(name))
}

/// The lower ceiling that a rejection of `asked` output tokens names.
pub fn output_limit(rejection: &str, asked: u64) -> Option<u64> {
    let words = rejection.split_whitespace();
    let numbers = words.filter_map(|word| {
        word.trim_matches(|c: char| c.is_ascii_punctuation())
            .parse::<u64>()
            .ok()
    });
    // Smaller numbers are statuses and lower bounds.
    let limit = numbers
        .filter(|number| (1000..asked).contains(number))
        .max()?;
    is_about_output(rejection).then_some(limit - u64::from(rejection.contains("(exclusive)")))
}

/// Gemini puts the wait in the body.
fn retry_delay(body: &str) -> Option<Duration> {
    let value = body.split_once("\"retryDelay\"")?.1.split('"').nth(1)?;
    Duration::try_from_secs_f64(value.strip_suffix('s')?.parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn overflow_errors_teach_the_window() {
        for (body, expected) in [
            (
                "This model's maximum context length is 8192 tokens. However, you requested 8204",
                Some(8192),
            ),
            (
                "prompt is too long: 210000 tokens > 200000 maximum",
                Some(200_000),
            ),
            (
                "request (9009 tokens) exceeds the available context size (8192 tokens), try",
                Some(8192),
            ),
            (
                "count (1200000) exceeds the maximum number of tokens allowed (1048576).",
                Some(1_048_576),
            ),
            ("Your input exceeds the context window of this model", None),
        ] {
            assert!(
                matches!(classify(400, body, None), Fault::Overflow { window, .. } if window == expected),
                "{body}"
            );
        }
    }

    #[test]
    fn rejections_teach_the_output_limit() {
        for (rejection, limit) in [
            (
                "HTTP 400: max_tokens is too large: 16384. This model supports at most 2048 completion tokens",
                Some(2048),
            ),
            (
                "max_tokens: 16384 > 8192, which is the maximum allowed for claude-3-5-haiku-20241022",
                Some(8192),
            ),
            ("the valid range of max_tokens is [1, 8192]", Some(8192)),
            (
                "a maxOutputTokens value of 16384 but the range is from 1 (inclusive) to 8193 (exclusive)",
                Some(8192),
            ),
            (
                "HTTP 400: max_tokens is not supported with gpt-4-1106",
                None,
            ),
            ("error 1214: bad messages", None),
        ] {
            assert_eq!(output_limit(rejection, 16_384), limit, "{rejection}");
        }
    }

    #[test]
    fn the_cause_is_found_where_servers_put_it() {
        let routed = r#"{"error":{"message":"Provider returned error","metadata":{"raw":"no stream_options"}}}"#;
        for fault in [
            classify(400, routed, None),
            classify(500, "unknown field stream_options", None),
        ] {
            assert!(
                matches!(fault, Fault::Rejected(message) if message.contains("stream_options"))
            );
        }
        assert!(
            matches!(classify(400, "API key not valid.", None), Fault::Final(cure) if cure.contains("API_KEY"))
        );
    }

    #[test]
    fn only_passing_faults_are_retried() {
        for (status, body, retried) in [
            (
                429,
                "Too many tokens, please wait before trying again",
                true,
            ),
            (429, "Too many tokens per day", false),
            (429, r#"{"error":{"type":"insufficient_quota"}}"#, false),
            (
                429,
                r#"{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDay"}]}]}}"#,
                false,
            ),
            (529, "overloaded", true),
            (502, "<html>Bad gateway</html>", true),
            (400, "bad", false),
            (401, "no", false),
        ] {
            assert_eq!(
                matches!(classify(status, body, None), Fault::Transient { .. }),
                retried,
                "{body}"
            );
        }
    }

    #[test]
    fn a_wait_in_the_body_counts() {
        let fault = classify(
            429,
            r#"[{"error":{"message":"slow","details":[{"retryDelay": "38s"}]}}]"#,
            None,
        );
        assert_eq!(
            fault,
            Fault::Transient {
                message: "HTTP 429: slow".into(),
                wait: Some(Duration::from_secs(38))
            }
        );
    }

    #[test]
    fn errors_in_a_stream_count_as_their_http_twins() {
        let overloaded =
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}});
        assert!(matches!(
            in_event(&overloaded),
            Some(Fault::Transient { .. })
        ));
        let failed =
            json!({"response": {"error": {"code": "context_length_exceeded", "message": "long"}}});
        assert!(matches!(in_event(&failed), Some(Fault::Overflow { .. })));
        assert!(matches!(
            in_event(&json!({"error": {"code": 401, "message": "who"}})),
            Some(Fault::Final(_))
        ));
        assert_eq!(
            in_event(&json!({"error": null, "response": {"error": null}})),
            None
        );
    }
}
