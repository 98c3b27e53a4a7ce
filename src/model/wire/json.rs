//! Small readers and writers of JSON. The readers take a missing or mistyped value for an empty one.

use serde_json::{Map, Value, json};

/// A plausible token count, small enough that sums cannot overflow.
pub fn count(value: &Value) -> Option<u64> {
    value.as_u64().filter(|count| *count < 1 << 40)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Arguments come as JSON text from some servers and as an object from others.
pub fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Appends a streamed piece to a string field of an object.
pub fn extend(object: &mut Value, key: &str, piece: &str) {
    let Some(fields) = object.as_object_mut() else {
        return;
    };
    match fields.entry(key).or_insert(Value::Null) {
        Value::String(text) => text.push_str(piece),
        other => *other = json!(piece),
    }
}

/// Adds blocks to a list of turns, for the wires on which roles must alternate.
pub fn push_turn(turns: &mut Vec<Value>, role: &str, key: &str, blocks: Vec<Value>) {
    if blocks.is_empty() {
        return;
    }
    if let Some(last) = turns.last_mut()
        && last["role"] == role
        && let Some(earlier_blocks) = last[key].as_array_mut()
    {
        earlier_blocks.extend(blocks);
        return;
    }
    let mut turn = json!({"role": role});
    turn[key] = blocks.into();
    turns.push(turn);
}

/// Sets the field that the keys of `path` lead to, making any object on the way.
pub fn set_at(mut value: &mut Value, path: &[&str], text: &str) {
    for key in path {
        if !value.is_object() {
            *value = json!({});
        }
        value = &mut value[key];
    }
    *value = text.into();
}

/// JSON merge patch: objects merge, null removes, and anything else replaces.
pub fn merge(fields: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (name, value) in patch {
        match (fields.get_mut(name), value) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            (_, Value::Null) => {
                fields.shift_remove(name);
            }
            _ => {
                fields.insert(name.clone(), value.clone());
            }
        }
    }
}
