//! Small operations on text that several modules need.

/// Puts each part that is not empty on a line of its own.
pub fn join<const N: usize>(parts: [&str; N]) -> String {
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += part;
    }
    text
}

/// The text on one line, cut to about `bytes`.
pub fn one_line(text: &str, bytes: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() <= bytes {
        return line;
    }
    format!("{}…", &line[..line.floor_char_boundary(bytes)])
}

/// The text without its middle, if it is longer than `bytes`.
pub fn ends(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(bytes / 2);
    let tail = text.ceil_char_boundary(text.len() - bytes / 2);
    format!("{}\n[…]\n{}", &text[..head], &text[tail..])
}

/// Text as people save it, without the byte-order mark and the CRLF that some editors add.
pub fn plain(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// "1 turn", "2 turns".
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// "a, b and 3 more".
pub fn listed(names: &[String], most: usize) -> String {
    let (named, rest) = names.split_at(names.len().min(most));
    match rest.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
