//! Keeps a command's output within bounds, and turns it into the text that a person would have seen.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// How far from a gap a line end is looked for.
const LONGEST_LINE: usize = 4096;

/// The two ends of a stream. Of what lies between them, only the count survives.
pub struct Capture {
    end_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

pub struct Captured {
    pub text: String,
    /// Bytes from the middle that were not kept.
    pub dropped: usize,
}

impl Capture {
    pub fn new(end_bytes: usize) -> Capture {
        Capture {
            end_bytes,
            head: Vec::new(),
            tail: VecDeque::new(),
            dropped: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room_in_head = self.end_bytes - self.head.len();
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(room_in_head));
        self.head.extend(for_head);

        // Room is made first, so that the tail's buffer never has to double.
        let excess = (self.tail.len() + for_tail.len()).saturating_sub(self.end_bytes);
        let dropped = excess.min(self.tail.len());
        self.tail.drain(..dropped);
        self.dropped += dropped;
        self.tail.extend(for_tail);
    }

    pub fn finish(mut self) -> Captured {
        if self.dropped > 0 {
            self.widen_gap_to_whole_lines();
            let note = format!("\n[{} bytes were not kept here]\n", self.dropped);
            self.head.extend(note.bytes());
        }
        self.head.reserve_exact(self.tail.len());
        self.head.extend(self.tail);
        Captured {
            text: without_redraws(without_escapes(self.head)),
            dropped: self.dropped,
        }
    }

    /// Half of a secret would get past the mask.
    fn widen_gap_to_whole_lines(&mut self) {
        let before = bytes_before_line_end(self.head.iter().rev()).unwrap_or(0);
        let after = bytes_before_line_end(self.tail.iter()).map_or(0, |count| count + 1);
        self.head.truncate(self.head.len() - before);
        self.tail.drain(..after);
        self.dropped += before + after;
    }
}

fn bytes_before_line_end<'a>(bytes: impl Iterator<Item = &'a u8>) -> Option<usize> {
    bytes.take(LONGEST_LINE).position(|byte| *byte == b'\n')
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

/// Keeps the last frame of each line that was redrawn after a `\r`.
fn without_redraws(text: String) -> String {
    if !text.contains('\r') {
        return text;
    }
    let mut shown = String::new();
    for line in text.split_inclusive('\n') {
        let frames = line.trim_end_matches(['\r', '\n']);
        shown.extend(frames.rsplit('\r').next());
        if line.ends_with("\r\n") {
            shown.push_str("\r\n");
        } else if line.ends_with('\n') {
            shown.push('\n');
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(end_bytes: usize, printed: &str) -> String {
        let mut capture = Capture::new(end_bytes);
        for piece in printed.as_bytes().chunks(3) {
            capture.push(piece);
        }
        capture.finish().text
    }

    #[test]
    fn a_redrawn_line_shows_its_last_frame() {
        for (printed, wanted) in [
            ("a\n\r1%\r50%\r100%\nb\n", "a\n100%\nb\n"),
            ("1%\r50%\r100%\r", "100%"),
            ("working\r\x1b[Kdone\n", "done\n"),
            ("1%\r2%\r\nb\r\n\r\n", "2%\r\nb\r\n\r\n"),
        ] {
            assert_eq!(shown(100, printed), wanted);
        }
    }

    #[test]
    fn a_gap_falls_between_lines() {
        assert_eq!(
            shown(6, "one\ntwo\nthree\nfour\nend\n"),
            "one\n\n[15 bytes were not kept here]\nend\n"
        );
    }
}
