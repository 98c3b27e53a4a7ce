//! Keeps a command's output within bounds, and turns it into the text that a model could see.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Kept of each end. Between them, only the count survives.
const END_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (head, tail) = bytes.split_at(bytes.len().min(END_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.drain(
            ..(self.tail.len() + tail.len())
                .saturating_sub(END_BYTES)
                .min(self.tail.len()),
        );
        self.tail.extend(tail);
    }

    /// The text, and how many bytes from its middle were not kept.
    pub fn finish(mut self) -> (String, usize) {
        let mut dropped = self.total - self.head.len() - self.tail.len();
        if dropped > 0 {
            // Part between lines, or half of a secret would get past the mask.
            let before = self
                .head
                .iter()
                .rev()
                .take(4096)
                .position(|byte| *byte == b'\n')
                .unwrap_or(0);
            let after = self
                .tail
                .iter()
                .take(4096)
                .position(|byte| *byte == b'\n')
                .map_or(0, |at| at + 1);
            self.head.truncate(END_BYTES - before);
            self.tail.drain(..after);
            dropped += before + after;
            self.head
                .extend(format!("\n[{dropped} bytes were not kept here]\n").bytes());
        }
        self.head.reserve_exact(self.tail.len());
        self.head.extend(self.tail);
        (without_escapes(self.head), dropped)
    }
}

pub fn without_escapes(mut bytes: Vec<u8>) -> String {
    // Colours and cursor moves, titles and links, and the two-byte escapes.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?")
            .unwrap()
    });
    if memchr::memchr(0x1b, &bytes).is_some() {
        bytes = ESCAPE.replace_all(&bytes, b"").into_owned();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
