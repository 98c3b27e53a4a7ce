//! Reads the explanation, and any figure that helps, out of an error's text.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::signs::{self, says_any};

const EXPLANATION_BYTES: usize = 600;

/// The provider's own words, on one bounded line. Gateways may answer in HTML.
pub fn explanation(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").unwrap_or(json);
    let message = error["message"].as_str().or(error.as_str());
    let mut text = message.unwrap_or(body).to_owned();
    if let Some(field) = error["param"].as_str()
        && !text.contains(field)
    {
        text += &format!(" ({field})");
    }
    // A router's own message says only that the provider behind it failed.
    if let Some(cause) = error["metadata"]["raw"].as_str() {
        text += &format!(": {cause}");
    }
    let words: Vec<_> = text.split_whitespace().collect();
    bounded(&words.join(" ")).trim_end_matches('.').to_owned()
}

/// Cuts between words: half of an echoed key would get past the mask.
fn bounded(line: &str) -> &str {
    if line.len() <= EXPLANATION_BYTES {
        return line;
    }
    let start = &line[..line.floor_char_boundary(EXPLANATION_BYTES)];
    start.rsplit_once(' ').map_or("", |(words, _)| words)
}

/// The context window that an overflow error names.
pub fn window(lower: &str) -> Option<u64> {
    const BEFORE_THE_FIGURE: [&str; 6] = [
        r"(?:context|prompt|model) (?:length|window|size)(?: is| of)?(?: only)? \(?",
        r"tokens allowed \(",
        r"token limit: ",
        r"limit of ",
        r#""n_ctx": ?"#,
        r" > ",
    ];
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        let before = BEFORE_THE_FIGURE.join("|");
        Regex::new(&format!("(?:{before})([0-9][0-9,]{{2,12}})")).unwrap()
    });
    let figure = &LIMIT.captures(lower)?[1];
    figure.replace(',', "").parse().ok()
}

/// Whether an error is about the size of the reply that was asked for.
pub fn is_about_output(message: &str) -> bool {
    let lower = message.to_lowercase().replace('_', "");
    says_any(
        &lower,
        &["maxtokens", "completion", "output", "maximum tokens"],
    )
}

/// The lower ceiling that a rejection of `asked` output tokens names.
pub fn output_limit(rejection: &str, asked: u64) -> Option<u64> {
    if !is_about_output(rejection) {
        return None;
    }
    let numbers = rejection.split_whitespace().filter_map(|word| {
        let bare = word.trim_matches(|c: char| c.is_ascii_punctuation());
        bare.parse::<u64>().ok()
    });
    // Smaller numbers are statuses and lower bounds.
    let limit = numbers
        .filter(|number| (1000..asked).contains(number))
        .max()?;
    if rejection.contains("(exclusive)") {
        return Some(limit - 1);
    }
    Some(limit)
}

/// A server that faults the level does take an effort, and only the user can choose another.
pub fn refuses_any_effort(rejection: &str) -> bool {
    let lower = rejection.to_lowercase();
    let is_level = |word: &&str| ["low", "medium", "high"].contains(word);
    let words = lower.split(|c: char| !c.is_ascii_alphabetic());
    let mut levels: Vec<_> = words.filter(is_level).collect();
    levels.dedup();
    let is_about_the_level =
        levels.len() >= 2 || says_any(&lower, &["invalid value", "unsupported value"]);
    says_any(&lower, signs::EFFORT) && !is_about_the_level
}

/// The wait that a body names: in Gemini's `retryDelay`, or in words such as "try again in 1m30s".
pub fn wait(lower: &str) -> Option<Duration> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""retrydelay": ?"|(?:try again|retry) (?:in|after) "#).unwrap()
    });
    let mut openings = OPENING.find_iter(lower);
    openings.find_map(|opening| leading_duration(&lower[opening.end()..]))
}

fn leading_duration(mut text: &str) -> Option<Duration> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^ ?([0-9]+(?:\.[0-9]+)?) ?([a-z]+)").unwrap());
    let mut total = None;
    while let Some(part) = PART.captures(text) {
        let unit_seconds = match &part[2] {
            "ms" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            _ => break,
        };
        let amount: f64 = part[1].parse().ok()?;
        *total.get_or_insert(0.0) += amount * unit_seconds;
        text = &text[part[0].len()..];
    }
    Duration::try_from_secs_f64(total?).ok()
}
