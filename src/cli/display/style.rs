//! Colour and width on the terminal that standard error goes to.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[derive(Clone, Copy)]
pub enum Colour {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

pub fn paint(colour: Colour, text: &str) -> String {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        return text.into();
    }
    format!("\x1b[{}m{text}\x1b[0m", colour as u8)
}

/// Asked each time, since the window can be resized. The last column stays free, or some terminals would wrap.
pub fn width() -> usize {
    let columns =
        terminal_size::terminal_size_of(std::io::stderr()).map_or(80, |(width, _)| width.0);
    usize::from(columns).saturating_sub(1)
}

/// The text on one line of at most `columns`.
pub fn fit(text: &str, columns: usize) -> String {
    let line = text.trim_end().replace('\t', "    ").replace('\n', " ⏎ ");
    if line.width() <= columns {
        return line;
    }
    let mut fitted = String::new();
    let mut used = 0;
    for c in line.chars() {
        used += c.width().unwrap_or(0);
        if used >= columns {
            break;
        }
        fitted.push(c);
    }
    fitted + "…"
}
