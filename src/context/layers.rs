//! The layers that open every request: the fixed prompt, the tools, and the task with what it needs of the project.

use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::state::event::Start;

use crate::base::disk;
use crate::base::secrets::Secrets;
use crate::base::workspace::{Workspace, listing};
use crate::tools::definitions;
use crate::tools::page::{Page, Span, page};

const SYSTEM: &str = "You are a coding agent in the project root. Change files only with the tools. \
Batch independent calls. Test your change. Scratch files go in $TMPDIR. No filler. If you cannot finish, start your answer with BLOCKED:";

pub const ATTACHED_BYTES: usize = 1 << 20;
const GUIDE_BYTES: usize = 32 << 10;
const LISTED_NAMES: usize = 40;

pub fn start(run: &str, project: &Path, request: &str, task: String) -> Start {
    let (run, project) = (run.into(), project.to_string_lossy().into_owned());
    Start {
        run,
        project,
        request: request.into(),
        system: SYSTEM.into(),
        tools: definitions::specs(),
        task,
    }
}

/// The user's words, the files that they attached, AGENTS.md, what is remembered, and the top level's names.
pub fn task(
    request: &str,
    attached: &[String],
    memory: &str,
    workspace: &Workspace,
    secrets: &Secrets,
) -> Result<String> {
    let mut task = request.to_owned() + &attachments(attached, secrets)?;
    // A stranger's AGENTS.md may be a link to any file of the user's.
    let guide = workspace
        .locate("AGENTS.md")
        .ok()
        .filter(|guide| guide.real().is_file());
    if let Some(guide) = guide.filter(|_| !attached.iter().any(|path| path == "AGENTS.md")) {
        task += &section(
            "AGENTS.md",
            &read(guide.real(), GUIDE_BYTES, secrets).context("cannot use AGENTS.md")?,
        );
    }
    task += memory;
    let names = visible(&workspace.root);
    let quoted = |name: &String| {
        if name.contains(char::is_whitespace) {
            format!(" {name:?}")
        } else {
            format!(" {name}")
        }
    };
    if !names.is_empty() {
        task.extend(
            ["\n\nFiles:".to_owned()]
                .into_iter()
                .chain(names.iter().take(LISTED_NAMES).map(quoted)),
        );
    }
    if names.len() > LISTED_NAMES {
        task += &format!(" and {} more", names.len() - LISTED_NAMES);
    }
    Ok(task)
}

pub fn attachments(paths: &[String], secrets: &Secrets) -> Result<String> {
    let attach = |path: &String| {
        let page = read(Path::new(path), ATTACHED_BYTES, secrets)
            .with_context(|| format!("cannot attach -f {path}"))?;
        if !page.is_whole() {
            bail!(
                "-f {path} is over 1 MiB; name it in the task instead, and the model reads what it needs"
            );
        }
        Ok(section(path, &page))
    };
    paths.iter().map(attach).collect()
}

fn visible(folder: &Path) -> Vec<String> {
    listing(folder)
        .unwrap_or_default()
        .into_iter()
        .filter(|name| !name.starts_with('.'))
        .collect()
}

pub(super) fn read(path: &Path, size: usize, secrets: &Secrets) -> Result<Page> {
    let mut source = BufReader::new(disk::open(path)?);
    if let Some(cause) = disk::not_text(std::io::BufRead::fill_buf(&mut source)?) {
        bail!(cause);
    }
    Ok(page(source, Span::ALL, size, secrets)?)
}

pub(super) fn section(path: &str, page: &Page) -> String {
    let text = page.text.replace("\r\n", "\n");
    format!(
        "\n\n<file {path}>\n{}\n{}</file>",
        text.trim_end_matches('\n'),
        page.note
    )
}
