//! The one way to standard output and to standard error. Nothing here prompts.

use std::io::{ErrorKind, IsTerminal, Write};

use std::os::unix::fs::MetadataExt;

use anyhow::{Result, bail};

use crate::base::secrets::Secrets;
use crate::base::text::one_line;

const BRIEF_BYTES: usize = 120;

#[derive(Clone, Default)]
pub struct Console {
    pub secrets: Secrets,
}

impl Console {
    /// A line for the person, on standard error.
    pub fn note(&self, line: &str) {
        self.write_styled(&self.safe(line));
    }

    /// For a line that is safe already, and may have colour.
    pub fn write_styled(&self, line: &str) {
        let _ = writeln!(std::io::stderr(), "{line}");
    }

    pub fn warn(&self, warning: &str) {
        self.note(&format!("warning: {warning}"));
    }

    /// Text for the person, on standard output.
    pub fn say(&self, text: &str) -> Result<()> {
        print(self.safe(text))
    }

    pub fn safe(&self, text: &str) -> String {
        inert(&self.secrets.mask(text.into()))
    }

    /// One short line, however long or many-lined the text. Masked first, since half a secret would not be found.
    pub fn brief(&self, text: &str) -> String {
        one_line(&self.safe(text), BRIEF_BYTES)
    }
}

/// Text from a model or a project, made unable to steer a terminal or a CI runner.
fn inert(text: &str) -> String {
    let is_control = |c: char| c.is_control() && c != '\n' && c != '\t';
    let text = text.replace("\r\n", "\n").replace(is_control, "\u{fffd}");
    let mut lines = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        // GitHub's runner obeys a line that starts with `::`, after any spaces.
        if line.trim_start().starts_with("::") {
            lines.push('\\');
        }
        lines += line;
    }
    // It obeys the first of these anywhere in a line, as Azure's and TeamCity's do the others.
    lines
        .replace("##[", "##\\[")
        .replace("##vso[", "##vso\\[")
        .replace("##teamcity[", "##teamcity\\[")
}

/// Bytes that a file or a program must get exactly, such as a patch. On a terminal or in a CI log they are text.
pub fn print_data(bytes: &[u8]) -> Result<()> {
    if std::io::stdout().is_terminal() || is_ci_log() {
        return print(inert(&String::from_utf8_lossy(bytes)));
    }
    print(bytes)
}

/// Under CI, a pipe may be the log or `| git apply`. It is taken for the log if standard error goes there too, or if
/// the process that started caveman writes to it as well.
fn is_ci_log() -> bool {
    let stream = |path: &str| {
        std::fs::metadata(path)
            .ok()
            .filter(|found| !found.is_file())
            .map(|found| found.ino())
    };
    let Some(out) = stream("/dev/stdout").filter(|_| std::env::var_os("CI").is_some()) else {
        return false;
    };
    let parents_out = format!("/proc/{}/fd/1", std::os::unix::process::parent_id());
    stream("/dev/stderr") == Some(out) || stream(&parents_out) == Some(out)
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    // JSON escapes the C0 controls itself. These forms are equal JSON, and mean nothing to a terminal or a runner.
    let mut line = String::new();
    for c in value.to_string().replace("##", "#\\u0023").chars() {
        if c.is_control() {
            line += &format!("\\u{:04x}", c as u32);
        } else {
            line.push(c);
        }
    }
    print(line + "\n")
}

/// A reader that has gone, as in `caveman show | head`, is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            bail!("cannot write to standard output: {error}")
        }
        _ => Ok(()),
    }
}
