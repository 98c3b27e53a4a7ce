//! Finds the instructions that teams keep for agents: `AGENTS.md`, else `CLAUDE.md`, in each folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::history::History;
use super::layers::{heading, read, section};
use crate::base::secrets::Secrets;
use crate::base::workspace::{Workspace, is_generated};
use crate::model::message::Message;
use crate::tools::action::Action;

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const GUIDE_BYTES: usize = 32 << 10;

/// The words of a command that are looked at as paths.
const COMMAND_WORDS: usize = 60;

struct Guide {
    /// From the project's root.
    name: String,
    real: PathBuf,
}

/// The project's own guide, and those above it up to the repository's root, outermost first.
pub fn at_start(workspace: &Workspace, attached: &[String], secrets: &Secrets) -> Result<String> {
    let levels = workspace.path_in_repository().components().count();
    let top = workspace.repository_root().unwrap_or(&workspace.root);
    let repository = Workspace { root: top.into() };
    let mut text = String::new();
    for level in (0..=levels).rev() {
        let Some(guide) = guide_in(Path::new(&"../".repeat(level)), workspace, &repository) else {
            continue;
        };
        if !attached.contains(&guide.name) {
            let page = read(&guide.real, GUIDE_BYTES, secrets)
                .with_context(|| format!("cannot use {}", guide.name))?;
            text += &section(&guide.name, &page);
        }
    }
    Ok(text)
}

/// The guides of the subfolders that the latest reply worked in, unless the prompt holds them already.
pub fn newly_met(history: &History, workspace: &Workspace, secrets: &Secrets) -> Option<String> {
    let (latest, _) = history.steps().next_back()?;
    let mut text = String::new();
    for result in history.results_of(latest) {
        let Ok(action) = Action::of(result.call) else {
            continue;
        };
        for folder in paths_of(&action)
            .into_iter()
            .flat_map(|path| subfolders_to(path, workspace))
        {
            let Some(guide) = guide_in(&folder, workspace, workspace) else {
                continue;
            };
            if !text.contains(&heading(&guide.name))
                && !is_in_prompt(history, &guide.name)
                && let Ok(page) = read(&guide.real, GUIDE_BYTES, secrets)
            {
                text += &section(&guide.name, &page);
            }
        }
    }
    (!text.is_empty()).then(|| format!("Instructions for a folder that you work in:{text}"))
}

/// Whether the latest reply changed a file in a folder whose guide the model has not seen.
pub fn was_overlooked(history: &History, workspace: &Workspace) -> bool {
    let Some((latest, _)) = history.steps().next_back() else {
        return false;
    };
    let actions: Vec<_> = history
        .results_of(latest)
        .flat_map(|result| Action::of(result.call))
        .collect();
    let changed = actions.iter().filter_map(Action::target);
    let folders = changed.flat_map(|path| subfolders_to(path, workspace));
    let mut guides = folders.filter_map(|folder| guide_in(&folder, workspace, workspace));
    guides.any(|guide| !is_in_prompt(history, &guide.name))
}

/// A stranger's guide may be a link to any file of the user's, so it must lie within `bounds`.
fn guide_in(folder: &Path, workspace: &Workspace, bounds: &Workspace) -> Option<Guide> {
    NAMES.into_iter().find_map(|name| {
        let path = folder.join(name);
        let file = bounds.locate(workspace.root.join(&path)).ok()?;
        let name = path.to_string_lossy().into_owned();
        file.real().is_file().then(|| Guide {
            name,
            real: file.real().into(),
        })
    })
}

fn paths_of(action: &Action) -> Vec<&str> {
    match action {
        Action::Read { path, .. } | Action::Write { path, .. } | Action::Edit { path, .. } => {
            vec![path]
        }
        // Models read and change files with commands too.
        Action::Run(command) => {
            let words = command
                .line
                .split([' ', '\n', ';', '\'', '"'])
                .take(COMMAND_WORDS);
            words.chain(command.folder.as_deref()).collect()
        }
    }
}

/// The project's own folders on the way to a path that exists, outermost first.
fn subfolders_to(path: &str, workspace: &Workspace) -> Vec<PathBuf> {
    let Some(inside) = workspace
        .locate(path)
        .ok()
        .filter(|inside| inside.real().exists())
    else {
        return Vec::new();
    };
    let mut folders = Vec::new();
    let mut folder = PathBuf::new();
    for part in Path::new(inside.name()) {
        folder.push(part);
        if is_generated(&workspace.root.join(&folder), folders.is_empty()) {
            break;
        }
        folders.push(folder.clone());
    }
    folders
}

fn is_in_prompt(history: &History, name: &str) -> bool {
    let heading = heading(name);
    let was_given = history
        .live()
        .any(|(_, kept)| matches!(&kept.message, Message::User(text) if text.contains(&heading)));
    was_given
        || history
            .results()
            .any(|result| result.call.path().is_some_and(|path| path == name))
}
