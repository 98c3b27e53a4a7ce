//! A reply while it arrives, and the small readers that all adapters share.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::model::message::{Call, Stop, Usage};

#[derive(Default)]
pub struct Partial {
    pub text: String,
    pub calls: Vec<Call>,
    /// The stream's own index of a call or block, to its place in `calls` or `native`.
    pub slots: HashMap<u64, usize>,
    /// The reply in the provider's own blocks, kept as opaque data if `reasoned`.
    pub native: Vec<Value>,
    pub reasoned: bool,
    pub usage: Option<Reported>,
    /// The model has finished; usage may still follow.
    pub stop: Option<Stop>,
    /// The server says that the model stopped to call a tool.
    pub promised_call: bool,
    /// An event could not be read.
    pub garbled: Option<String>,
    /// The stream's terminal event has come.
    pub ended: bool,
}

/// Usage as the provider gave it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reported {
    pub usage: Usage,
    /// Whether it said anything of the cache. Unreported is not zero.
    pub itemised: bool,
}

impl Reported {
    /// For providers whose input count leaves cached tokens out. No real prompt is empty, so zero means unreported.
    pub fn apart(
        fresh: &Value,
        read: &Value,
        write: &Value,
        output: Option<u64>,
    ) -> Option<Reported> {
        let optional = |value: &Value| {
            if value.is_null() {
                Some(0)
            } else {
                count(value)
            }
        };
        let usage = Usage {
            fresh: count(fresh)?,
            cache_read: optional(read)?,
            cache_write: optional(write)?,
            output: output?,
        };
        (usage.input() > 0).then_some(Reported {
            usage,
            itemised: !read.is_null() || !write.is_null(),
        })
    }

    /// For providers whose input count includes cached tokens. More cached than sent is a contradiction.
    pub fn within(
        input: &Value,
        read: &Value,
        write: &Value,
        output: Option<u64>,
    ) -> Option<Reported> {
        let mut reported = Reported::apart(input, read, write, output)?;
        let usage = &mut reported.usage;
        usage.fresh = usage
            .fresh
            .checked_sub(usage.cache_read + usage.cache_write)?;
        Some(reported)
    }
}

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

pub fn call(id: &Value, name: &Value, input: &Value) -> Call {
    Call {
        id: text(id).into(),
        name: text(name).into(),
        arguments: arguments(input),
    }
}

/// Appends a streamed piece to a string field of an object.
pub fn extend(object: &mut Value, key: &str, piece: &str) {
    match object
        .as_object_mut()
        .map(|object| object.entry(key).or_insert_with(|| json!("")))
    {
        Some(Value::String(text)) => text.push_str(piece),
        Some(other) => *other = json!(piece),
        None => {}
    }
}

/// Adds blocks to a list of turns, for the wires on which roles must alternate.
pub fn push_turn(turns: &mut Vec<Value>, role: &str, key: &str, blocks: Vec<Value>) {
    if blocks.is_empty() {
        return;
    }
    match turns
        .last_mut()
        .filter(|last| last["role"] == role)
        .and_then(|last| last[key].as_array_mut())
    {
        Some(earlier) => earlier.extend(blocks),
        None => {
            let mut turn = json!({"role": role});
            turn[key] = blocks.into();
            turns.push(turn);
        }
    }
}

/// Whether the text ends in one passage said over and over. Prose and code do not repeat exactly for this long.
pub fn repeats(text: &str) -> bool {
    let bytes = text.as_bytes();
    (1..=1000).any(|period| {
        let span = (period * 6).max(800);
        bytes.len() >= span
            && bytes[bytes.len() - span..bytes.len() - period]
                == bytes[bytes.len() - span + period..]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repetition_is_told_from_structure() {
        assert!(repeats(&format!(
            "Let me see. {}",
            "I will check the file. ".repeat(40)
        )));
        assert!(!repeats(
            &(0..400)
                .map(|n| format!("| row {n} | ok |\n"))
                .collect::<String>()
        ));
        assert!(!repeats(&"-".repeat(120)));
    }

    #[test]
    fn contradictory_usage_is_no_usage() {
        let usage = |input, read| Reported::within(&input, &read, &Value::Null, Some(1));
        assert_eq!(
            usage(json!(100), json!(60)).map(|r| (r.usage.fresh, r.itemised)),
            Some((40, true))
        );
        assert_eq!(
            usage(json!(100), Value::Null).map(|r| (r.usage.fresh, r.itemised)),
            Some((100, false))
        );
        for (input, read) in [(100, 101), (0, 0), (-5, 0), (100, -1)] {
            assert_eq!(usage(json!(input), json!(read)), None, "{input} {read}");
        }
    }
}
