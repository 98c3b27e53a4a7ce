//! The layers that open every request: the system prompt, the tools, and the task with what it needs of the project.

use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::guides;
use super::outline::{outline, test_command};
use crate::base::disk;
use crate::base::secrets::Secrets;
use crate::base::workspace::{Workspace, listing};
use crate::state::event::Start;
use crate::tools::definitions;
use crate::tools::page::{Page, Span, page};

/// It says how to save, and never to do less: asked for the least, models leave real defects.
const SYSTEM: &str = "You are a coding agent in the project root. Reviewers reject a patch that misses an edge case, \
changes other behaviour or lacks tests, so think those through before you edit. \
The user pays for each token that you read, and 5x for each that you write. Cut waste, never care: batch calls, \
read narrow ranges, keep old short, table-drive tests, send the edits and a quiet final check in one reply, \
answer in under 50 words. Scratch files go in $TMPDIR. If you cannot finish, start your answer with BLOCKED:";

pub const ATTACHED_BYTES: usize = 1 << 20;
const LISTED_NAMES: usize = 40;

/// What the user gives for a new run.
pub struct Brief<'a> {
    pub request: &'a str,
    /// From `-f`.
    pub attached: &'a [String],
    /// From `--instructions`.
    pub instructions: Option<&'a str>,
    /// From `--memory`.
    pub remembered: &'a str,
}

/// The first event of a run. A resumed run keeps it, so none of this can break the cache's prefix.
pub fn start(run: &str, brief: &Brief, workspace: &Workspace, secrets: &Secrets) -> Result<Start> {
    let mut start = Start {
        run: run.into(),
        project: workspace.root.to_string_lossy().into_owned(),
        ..bare_start(brief.request)
    };
    if let Some(path) = brief.instructions {
        let text = whole(path, secrets)
            .with_context(|| format!("cannot use --instructions {path}"))?
            .text;
        start.system += &format!("\n\n{}", text.replace("\r\n", "\n").trim());
    }
    start.task += &attachments(brief.attached, secrets)?;
    start.task += &guides::at_start(workspace, brief.attached, secrets)?;
    start.task += brief.remembered;
    start.task += &top_level(&workspace.root);
    if let Some(command) = test_command::find(workspace) {
        start.task += &format!("\nTests: {command}");
    }
    start.task += &outline(brief.request, workspace);
    Ok(start)
}

/// With nothing of a project in it.
pub fn bare_start(request: &str) -> Start {
    Start {
        request: request.into(),
        system: SYSTEM.into(),
        tools: definitions::specs(),
        task: request.into(),
        ..Start::default()
    }
}

pub fn attachments(paths: &[String], secrets: &Secrets) -> Result<String> {
    let mut text = String::new();
    for path in paths {
        let page = whole(path, secrets).with_context(|| format!("cannot attach -f {path}"))?;
        text += &section(path, &page);
    }
    Ok(text)
}

fn whole(path: &str, secrets: &Secrets) -> Result<Page> {
    let page = read(Path::new(path), ATTACHED_BYTES, secrets)?;
    if !page.is_whole() {
        bail!("it is over 1 MiB; name it in the task instead, and the model reads what it needs");
    }
    Ok(page)
}

fn top_level(root: &Path) -> String {
    let mut names = listing(root).unwrap_or_default();
    names.retain(|name| !name.starts_with('.'));
    if names.is_empty() {
        return String::new();
    }
    let mut text = "\n\nFiles:".to_owned();
    for name in names.iter().take(LISTED_NAMES) {
        text += &if name.contains(char::is_whitespace) {
            format!(" {name:?}")
        } else {
            format!(" {name}")
        };
    }
    if names.len() > LISTED_NAMES {
        text += &format!(" and {} more", names.len() - LISTED_NAMES);
    }
    text
}

/// The first `size` bytes of a text file, in whole lines.
pub(super) fn read(path: &Path, size: usize, secrets: &Secrets) -> Result<Page> {
    let mut source = BufReader::new(disk::open(path)?);
    if let Some(cause) = disk::not_text(source.fill_buf()?) {
        bail!(cause);
    }
    Ok(page(source, Span::ALL, size, secrets)?)
}

pub(super) fn heading(path: &str) -> String {
    format!("<file {path}>")
}

pub(super) fn section(path: &str, page: &Page) -> String {
    let text = page.text.replace("\r\n", "\n");
    format!(
        "\n\n{}\n{}\n{}</file>",
        heading(path),
        text.trim_end_matches('\n'),
        page.note
    )
}
