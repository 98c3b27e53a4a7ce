//! Puts tool calls together from their pieces. Servers omit the index, repeat it, omit the id, and interleave calls.

use serde_json::Value;

use super::reasoning;
use crate::model::message::Call;
use crate::model::wire::json::{arguments, items, text};
use crate::model::wire::partial::Partial;

/// What a piece says about the call that it belongs to.
struct Labels<'a> {
    id: &'a str,
    index: Option<u64>,
    has_name: bool,
    has_arguments: bool,
}

impl Labels<'_> {
    fn of(piece: &Value) -> Labels<'_> {
        let function = &piece["function"];
        Labels {
            id: text(&piece["id"]),
            index: piece["index"].as_u64(),
            has_name: !text(&function["name"]).is_empty(),
            has_arguments: !arguments(&function["arguments"]).is_empty(),
        }
    }
}

/// In a reply that is not streamed, each piece is a whole call.
pub fn absorb(reply: &mut Partial, delta: &Value, is_streamed: bool) {
    for piece in items(&delta["tool_calls"]) {
        let labels = Labels::of(piece);
        let place = match continued_call(reply, &labels) {
            Some(place) if is_streamed => place,
            _ => open_call(reply, labels.id),
        };
        if let Some(index) = labels.index {
            reply.places.insert(index, place);
        }
        fill(&mut reply.calls[place], &piece["function"]);
        if piece["extra_content"].is_object() {
            reasoning::keep_signature_of_call(reply, place, &piece["extra_content"]);
        }
    }
    let legacy_call = &delta["function_call"];
    if legacy_call.is_object() {
        if reply.calls.is_empty() {
            open_call(reply, "");
        }
        fill(&mut reply.calls[0], legacy_call);
    }
}

fn open_call(reply: &mut Partial, id: &str) -> usize {
    reply.calls.push(Call {
        id: id.into(),
        ..Call::default()
    });
    reply.calls.len() - 1
}

/// The place of the call that a piece adds to. None if it opens another.
fn continued_call(reply: &Partial, labels: &Labels) -> Option<usize> {
    let Some(place) = labelled_call(reply, labels) else {
        // A nameless piece of an unfinished call belongs to it, even under a new id.
        let place = call_at_index(reply, labels.index)?;
        let continues = !labels.has_name && !is_finished(&reply.calls[place]);
        return if continues { Some(place) } else { None };
    };
    // A name after a finished call opens another, even where the id and the index fail to say so.
    let looks_new = labels.has_name && (labels.id.is_empty() || labels.has_arguments);
    if looks_new && is_finished(&reply.calls[place]) {
        return None;
    }
    Some(place)
}

/// The call that the piece's index and id point to.
fn labelled_call(reply: &Partial, labels: &Labels) -> Option<usize> {
    let at_index = call_at_index(reply, labels.index);
    // Some servers give every call one id, so a name under a new index is a new call.
    let is_new_index = at_index.is_none();
    if is_new_index && labels.has_name {
        return None;
    }
    let id_agrees = at_index.is_some_and(|place| reply.calls[place].id == labels.id);
    if labels.id.is_empty() || id_agrees {
        return at_index;
    }
    reply.calls.iter().rposition(|call| call.id == labels.id)
}

/// No index means the latest call.
fn call_at_index(reply: &Partial, index: Option<u64>) -> Option<usize> {
    match index {
        Some(index) => reply.places.get(&index).copied(),
        None => reply.calls.len().checked_sub(1),
    }
}

fn is_finished(call: &Call) -> bool {
    call.arguments.ends_with('}') && serde_json::from_str::<Value>(&call.arguments).is_ok()
}

/// Some servers repeat the name with each piece, and some stream it in parts.
fn fill(call: &mut Call, function: &Value) {
    let name = text(&function["name"]);
    let is_next_part = call.arguments.is_empty() && call.name != name;
    if call.name.is_empty() || is_next_part {
        call.name += name;
    }
    call.arguments += &arguments(&function["arguments"]);
}
