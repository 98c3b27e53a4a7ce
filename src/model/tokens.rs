//! Token counts: a cheap estimate for most decisions, and o200k where an exact count decides something.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::message::{Message, Request};

/// Role and separator tokens around each block of a prompt.
const BLOCK: u64 = 3;

/// A tool's name in a call.
const CALL: u64 = 2;

/// Loads the tokenizer on first use, which takes about 250 ms and 50 MB.
pub fn exact(mut text: &str) -> u64 {
    let mut total = 0;
    while !text.is_empty() {
        // The tokenizer overflows its stack on a megabyte of spaces. Pieces cost 0.02% in accuracy.
        let (piece, rest) = text.split_at(text.floor_char_boundary(16 * 1024));
        total += tiktoken_rs::o200k_base_singleton().count_ordinary(piece) as u64;
        text = rest;
    }
    total
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    Space,
    Mark,
    Wide,
}

fn class(byte: u8) -> Class {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' => Class::Letter,
        b'0'..=b'9' => Class::Digit,
        b' ' | b'\t' | b'\r' | b'\n' => Class::Space,
        0x80.. => Class::Wide,
        _ => Class::Mark,
    }
}

/// Weights, in sixteenths of a token, were fitted to o200k on source files and logs; the spread is about 8%.
pub fn estimate(text: &str) -> u64 {
    let runs = text.as_bytes().chunk_by(is_same_run);
    let sixteenths: usize = runs.map(weight).sum();
    sixteenths.div_ceil(16) as u64
}

fn is_same_run(first: &u8, second: &u8) -> bool {
    let starts_a_word = first.is_ascii_lowercase() && second.is_ascii_uppercase();
    class(*first) == class(*second) && !starts_a_word
}

fn weight(run: &[u8]) -> usize {
    match (class(run[0]), run.len()) {
        (Class::Letter, n) => 16 + n.saturating_sub(6) + n.saturating_sub(20) * 3,
        (Class::Digit, n) => 16 * n.div_ceil(3),
        (Class::Space, 1) if run[0] == b' ' => 0,
        (Class::Space, n) => 18 + n / 4,
        (Class::Mark, 1) => 8,
        (Class::Mark, n) => 16 + (n.min(6) - 2) * 4 + n / 2,
        (Class::Wide, n) => 4 + n * 4,
    }
}

/// A floor, for when too few tokens cost more than too many. o200k first splits text into words, numbers, marks and
/// gaps, and no token spans two of those. On source, the true count is about 9% higher.
pub fn at_least(text: &str) -> u64 {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        let word =
            r"[^\r\n0-9A-Za-z\x80-\xff]?(?:[A-Z]*[a-z\x80-\xff]+|[A-Z]+)(?:'(?i:[stmd]|re|ve|ll))?";
        Regex::new(&format!(
            r"(?-u){word}|\d{{1,3}}| ?[^\s0-9A-Za-z\x80-\xff]+[\r\n/]*|\s*[\r\n]|\s+"
        ))
        .unwrap()
    });
    // A line of Chinese is one piece of many tokens.
    (PIECE.find_iter(text.as_bytes()).count() as u64).max(estimate(text) * 2 / 3)
}

pub fn of_message(message: &Message, count: &mut impl FnMut(&str) -> u64) -> u64 {
    let mut block = |text: &str| {
        if text.is_empty() {
            0
        } else {
            count(text) + BLOCK
        }
    };
    match message {
        Message::User(text) => block(text),
        Message::Step(step) => {
            let mut total = 0;
            for (call, outcome) in &step.calls {
                total += CALL + block(&call.arguments) + block(&outcome.text);
            }
            total + block(&step.text)
        }
    }
}

pub fn of_request(request: &Request, count: &mut impl FnMut(&str) -> u64) -> u64 {
    let mut total = count(request.system) + BLOCK;
    for tool in request.tools {
        let definition = serde_json::json!([tool.name, tool.description, tool.parameters]);
        total += count(&definition.to_string()) + BLOCK;
    }
    for message in &request.messages {
        total += of_message(message, count);
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_near_the_exact_count_and_the_floor_is_under_it() {
        let chinese = "这个函数计算订单的总价，并且加上税费。\n".repeat(30);
        for text in [
            include_str!("message.rs"),
            include_str!("../../LICENSE-MIT"),
            &chinese,
        ] {
            let ratio = estimate(text) as f64 / exact(text) as f64;
            assert!(
                (0.8..1.25).contains(&ratio),
                "{ratio} for {:?}",
                text.lines().next()
            );
            assert!(
                (exact(text) * 6 / 10..=exact(text)).contains(&at_least(text)),
                "{:?}",
                text.lines().next()
            );
        }
    }

    #[test]
    fn megabytes_of_spaces_are_counted() {
        assert!((8_000..40_000).contains(&exact(&" ".repeat(2 << 20))));
    }
}
