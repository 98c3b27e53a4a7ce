//! What a person sees on standard error, and the one way to standard output. Nothing here prompts.

use std::cell::RefCell;
use std::io::{IsTerminal, Write};

use crate::agent::caller::Watcher;
use crate::base::secrets::Secrets;

pub struct Progress {
    secrets: Secrets,
    /// Whether the model's words are shown as they come.
    pub streams: bool,
    /// The unfinished word, held back in case it is part of a secret; None at the start of a line.
    open: RefCell<Option<String>>,
}

impl Progress {
    pub fn new(secrets: Secrets) -> Progress {
        Progress {
            secrets,
            streams: std::io::stderr().is_terminal(),
            open: RefCell::default(),
        }
    }

    /// Ends the streamed text, if there is any.
    pub fn end_text(&self) {
        if let Some(rest) = self.open.take() {
            self.write(&(rest + "\n"));
        }
    }

    pub fn mask(&self, text: String) -> String {
        self.secrets.mask(text)
    }

    /// One short line, however long or many-lined the text. Masked first, since half a secret would not be found.
    pub fn brief(&self, text: &str) -> String {
        let line = self
            .mask(text.into())
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let end = line.floor_char_boundary(120);
        format!(
            "{}{}",
            &line[..end],
            if end < line.len() { "…" } else { "" }
        )
    }

    pub fn step(&self, text: &str) {
        self.note(&self.brief(text));
    }

    fn write(&self, text: &str) {
        let _ = std::io::stderr().write_all(inert(&self.secrets.mask(text.into())).as_bytes());
    }
}

impl Watcher for Progress {
    fn text(&self, piece: &str) {
        if self.streams && !piece.is_empty() {
            let mut open = self.open.borrow_mut();
            let held = open.get_or_insert_default();
            *held += piece;
            let ready = held.rfind([' ', '\n']).map_or(0, |at| at + 1);
            self.write(held.drain(..ready).as_str());
        }
    }

    fn note(&self, line: &str) {
        self.end_text();
        self.write(&format!("{line}\n"));
    }
}

/// Text from a model or a project, made unable to steer a terminal.
pub fn inert(text: &str) -> String {
    text.replace("\r\n", "\n").replace(
        |c: char| c.is_control() && c != '\n' && c != '\t',
        "\u{fffd}",
    )
}

/// A reader that has gone, as in `caveman show | head`, is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write to standard output: {error}")
        }
        _ => Ok(()),
    }
}
