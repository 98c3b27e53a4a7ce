//! Decides whether to lift a short prompt over the cache's minimum, with the files that the model is likeliest to
//! open next. It reads those files, and changes nothing.

use std::collections::HashSet;

use super::history::History;
use super::layers::{heading, read, section};
use super::{ContextSettings, Mode};
use crate::base::secrets::Secrets;
use crate::base::workspace::Workspace;
use crate::cache::outlook::USUAL_CALLS;
use crate::model::tokens::{self, at_least};
use crate::tools::page::Page;

const MANIFESTS: [&str; 6] = [
    "package.json",
    "Cargo.toml",
    "pyproject.toml",
    "go.mod",
    "Gemfile",
    "Makefile",
];
const SOURCE: [&str; 15] = [
    "js", "mjs", "jsx", "ts", "tsx", "py", "rs", "go", "rb", "java", "kt", "c", "cpp", "cs", "php",
];

/// The model did not ask for these files, so none is sent whose name hints at settings or keys.
const PRIVATE: [&str; 5] = ["secret", "credential", "config", "settings", "local"];

/// The files near the top are the ones that tell most.
const MAX_DEPTH: usize = 4;
const FILES_LISTED: usize = 2000;
const FILES_TRIED: usize = 50;

pub struct TopUp {
    pub text: String,
    pub files: Vec<String>,
}

/// The tokens to add, if that pays. This waits for the first step, whose output often passes the minimum by itself,
/// and whose usage gives the provider's own count of all that came before.
pub fn shortfall(history: &History, settings: &ContextSettings, turns_left: u64) -> Option<u64> {
    let is_after_first_step = history.messages.len() == 2 && history.results().next().is_some();
    if !is_after_first_step || !settings.marks || settings.rewrite != Mode::Auto {
        return None;
    }
    let first = history
        .last_request
        .as_ref()
        .filter(|last| !last.entry.estimated)?;
    let calls = USUAL_CALLS.min(turns_left);
    let minimum = settings.facts.cache.top_up(history.prompt_size(), calls)?;
    let step = tokens::of_message(&history.messages[1].message, &mut at_least);
    let missing = minimum.saturating_sub(first.entry.usage.input() + step);
    (missing > 0).then_some(missing)
}

/// None if the project has too little, since a prompt that is still under the minimum is only dearer.
pub fn fill(
    history: &History,
    wanted: u64,
    workspace: &Workspace,
    secrets: &Secrets,
) -> Option<TopUp> {
    let mut top_up = TopUp {
        text: "For reference, more of the project:".into(),
        files: Vec::new(),
    };
    for path in likeliest(history, workspace).into_iter().take(FILES_TRIED) {
        let Some(page) = shortest_page(&path, &top_up.text, wanted, workspace, secrets) else {
            continue;
        };
        top_up.text += &section(&path, &page);
        top_up.files.push(path);
        if at_least(&top_up.text) >= wanted {
            return Some(top_up);
        }
    }
    None
}

/// The shortest page of a file that brings `so_far` to `wanted` tokens, or else the whole file.
fn shortest_page(
    path: &str,
    so_far: &str,
    wanted: u64,
    workspace: &Workspace,
    secrets: &Secrets,
) -> Option<Page> {
    let file = workspace.locate(path).ok()?;
    let missing = wanted.saturating_sub(at_least(so_far)) as usize;
    // A token of source is two to eight bytes.
    for bytes in (missing * 2..missing * 8 + 400).step_by(40) {
        let page = read(file.real(), bytes, secrets).ok()?;
        let is_enough = at_least(&format!("{so_far}{}", section(path, &page))) >= wanted;
        if is_enough || page.is_whole() {
            return Some(page);
        }
    }
    None
}

/// Source that the prompt does not hold: first what the task names, then what the output names, then manifests.
fn likeliest(history: &History, workspace: &Workspace) -> Vec<String> {
    let opened: HashSet<_> = history
        .results()
        .filter_map(|result| result.call.path())
        .collect();
    let output: String = history
        .results()
        .map(|result| result.outcome.text.as_str())
        .collect();
    let mut paths = Vec::new();
    for entry in workspace
        .walk(&workspace.root)
        .max_depth(Some(MAX_DEPTH))
        .build()
        .flatten()
        .take(FILES_LISTED)
    {
        let path = workspace.name_of(entry.path());
        let is_in_prompt = opened.contains(&path) || history.start.task.contains(&heading(&path));
        if may_be_sent(&path) && !is_in_prompt {
            paths.push(path);
        }
    }
    paths.sort_by_cached_key(|path| {
        let rank = if history.start.request.contains(path) {
            0
        } else if output.contains(path) {
            1
        } else if MANIFESTS.contains(&path.as_str()) {
            2
        } else {
            3
        };
        (rank, path.matches('/').count(), path.clone())
    });
    paths
}

fn may_be_sent(path: &str) -> bool {
    let is_source = path
        .rsplit_once('.')
        .is_some_and(|(_, extension)| SOURCE.contains(&extension));
    let is_private = PRIVATE
        .iter()
        .any(|word| path.to_lowercase().contains(word));
    (is_source || MANIFESTS.contains(&path)) && !is_private
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::samples::*;
    use crate::model::message::Usage;

    fn missing(model: &str, first_output: &str) -> Option<u64> {
        let mut history = started();
        sent(
            &mut history,
            model,
            0,
            Usage {
                fresh: 300,
                ..Usage::default()
            },
        );
        tested(&mut history, "ls", first_output, false);
        shortfall(&history, &settings(model), 19)
    }

    #[test]
    fn only_a_prompt_that_stays_under_a_costly_minimum_is_topped_up() {
        assert!(missing("gpt-5.5", "a.js").is_some_and(|tokens| (690..724).contains(&tokens)));
        assert_eq!(missing("gpt-5.5", &rows(100, "a")), None);
        assert_eq!(missing("local", "a.js"), None);
    }
}
