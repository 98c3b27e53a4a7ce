//! Notices a text that has begun to say one passage over and over. It cannot see a loop that varies its words.

/// In bytes. Reasoning can circle through several paragraphs.
const LONGEST_PASSAGE: usize = 4000;

/// Prose and code do not repeat exactly for this many bytes, and this many times.
const LEAST_SPAN: usize = 800;
const LEAST_REPEATS: usize = 6;

const BYTES_BETWEEN_CHECKS: usize = 200;

/// Watches one text as it grows.
#[derive(Default)]
pub struct RepetitionWatch {
    checked_bytes: usize,
}

impl RepetitionWatch {
    pub fn has_begun(&mut self, text: &str) -> bool {
        if text.len() <= self.checked_bytes + BYTES_BETWEEN_CHECKS {
            return false;
        }
        self.checked_bytes = text.len();
        (1..=LONGEST_PASSAGE).any(|passage| ends_in_repeats(text.as_bytes(), passage))
    }
}

fn ends_in_repeats(bytes: &[u8], passage: usize) -> bool {
    let span = (passage * LEAST_REPEATS).max(LEAST_SPAN);
    let Some(start) = bytes.len().checked_sub(span) else {
        return false;
    };
    let tail = &bytes[start..];
    tail[..span - passage] == tail[passage..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repetition_is_told_from_structure() {
        let table: String = (0..200).map(|n| format!("| row {n} | ok |\n")).collect();
        for (text, repeats) in [
            ("Well. ".to_owned() + &"I will check it. ".repeat(60), true),
            (table.repeat(6), true),
            (table.repeat(2), false),
            ("-".repeat(300), false),
        ] {
            let found = RepetitionWatch::default().has_begun(&text);
            assert_eq!(found, repeats, "{}", &text[..40]);
        }
    }
}
