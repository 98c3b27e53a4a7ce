//! Reads a Chat Completions reply, in the many forms that compatible servers give it.

use serde_json::Value;

use super::{calls, reasoning};
use crate::model::fault::says_any;
use crate::model::message::Stop;
use crate::model::wire::json::{count, items, text};
use crate::model::wire::partial::Partial;
use crate::model::wire::usage::{Counts, Reported};

/// Parts of the finish reasons with which servers give up on a reply.
const BROKEN_OFF: &[&str] = &[
    "error",
    "abort",
    "cancel",
    "timeout",
    "insufficient",
    "malformed",
];

/// Where in `usage` servers count the tokens read from the cache, and those written to it.
const CACHE_READ: &[&str] = &[
    "/prompt_tokens_details/cached_tokens",
    "/prompt_cache_hit_tokens",
    "/cached_tokens",
];
const CACHE_WRITE: &[&str] = &[
    "/prompt_tokens_details/cache_write_tokens",
    "/prompt_tokens_details/cache_creation_input_tokens",
    "/cache_creation_input_tokens",
];

/// Takes one chunk of a stream, or a whole reply.
pub fn absorb(reply: &mut Partial, event: &Value) {
    let choice = &event["choices"][0];
    let is_streamed = choice["delta"].is_object() || !choice["message"].is_object();
    let delta = if is_streamed {
        &choice["delta"]
    } else {
        &choice["message"]
    };
    absorb_text(reply, &delta["content"]);
    reasoning::absorb(reply, delta);
    calls::absorb(reply, delta, is_streamed);
    absorb_refusal(reply, text(&delta["refusal"]));
    let finish_reason = text(&choice["finish_reason"]).to_lowercase();
    if !finish_reason.is_empty() || !is_streamed {
        absorb_finish(reply, &finish_reason);
    }
    reply.report_usage(usage(&choice["usage"]));
    reply.report_usage(usage(&event["usage"]));
    reply.report_tier(&event["service_tier"]);
}

/// Content is a string, or a list of parts.
fn absorb_text(reply: &mut Partial, content: &Value) {
    reply.text += text(content);
    for part in items(content) {
        reply.text += text(&part["text"]);
    }
}

fn absorb_refusal(reply: &mut Partial, piece: &str) {
    match &mut reply.stop {
        Some(Stop::Refused(reason)) => *reason += piece,
        _ if piece.is_empty() => {}
        stop => *stop = Some(Stop::Refused(piece.into())),
    }
}

/// A refusal stands whatever follows it, and a plain finish overrules no earlier reason.
fn absorb_finish(reply: &mut Partial, reason: &str) {
    reply.promised_call |= matches!(reason, "tool_calls" | "function_call");
    let stop = match reason {
        "length" | "model_length" | "max_tokens" | "max_output_tokens" => Stop::CutOff,
        "content_filter" | "sensitive" => Stop::Refused(reason.into()),
        _ if says_any(reason, BROKEN_OFF) => Stop::Faulty(reason.into()),
        _ => Stop::Complete,
    };
    match reply.stop {
        Some(Stop::Refused(_)) => {}
        Some(_) if stop == Stop::Complete => {}
        _ => reply.stop = Some(stop),
    }
}

fn usage(usage: &Value) -> Option<Reported> {
    let counts = Counts {
        input: &usage["prompt_tokens"],
        cache_read: count_among(usage, CACHE_READ),
        cache_write: count_among(usage, CACHE_WRITE),
        output: billed_output(usage),
    };
    counts.with_cache_included()
}

/// A server may fill one of these places and leave a zero in another.
fn count_among<'a>(usage: &'a Value, pointers: &[&str]) -> &'a Value {
    let mut found = &Value::Null;
    for pointer in pointers {
        let value = usage.pointer(pointer).unwrap_or(&Value::Null);
        let has_none_yet = found.is_null() || *found == 0;
        if has_none_yet && !value.is_null() {
            found = value;
        }
    }
    found
}

/// Some servers leave thinking out of the completion, though it is billed and in the total.
fn billed_output(usage: &Value) -> Option<u64> {
    let completion = count(&usage["completion_tokens"])?;
    let prompt = count(&usage["prompt_tokens"])?;
    let total = count(&usage["total_tokens"]).unwrap_or(0);
    Some(completion.max(total.saturating_sub(prompt)))
}
