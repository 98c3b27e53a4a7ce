//! Lifts a short prompt over the cache's minimum, with the files that the model is likeliest to open next.

use super::history::History;
use super::layers::{read, section, visible};
use super::{Context, Mode};
use crate::base::workspace::Workspace;
use crate::cache::economics::USUAL_CALLS;
use crate::model::tokens;
use crate::model::tokens::at_least;
use crate::state::event::Event;
use crate::tools::page::Page;

/// Folders of other people's code and of build output.
const FOREIGN: [&str; 8] = [
    "node_modules/",
    "target/",
    "dist/",
    "build/",
    "vendor/",
    "venv/",
    "__pycache__/",
    "coverage/",
];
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
const PRIVATE: [&str; 5] = ["secret", "credential", "config", "settings", "local"];

impl Context {
    /// Adds nothing if the project has too little, since a prompt that is still under the minimum is only dearer.
    pub fn top_up(&mut self, workspace: &Workspace) {
        let Some(wanted) = self.shortfall() else {
            return;
        };
        let (mut text, mut added) = ("For reference, more of the project:".to_owned(), Vec::new());
        for path in likeliest(&self.history, workspace).into_iter().take(50) {
            let Ok(file) = workspace.locate(&path) else {
                continue;
            };
            let enough =
                |page: &Page| at_least(&format!("{text}{}", section(&path, page))) >= wanted;
            // The shortest page that is enough, or else the whole file.
            let missing = wanted.saturating_sub(at_least(&text)) as usize;
            let sizes = (missing * 2..missing * 8 + 400).step_by(40);
            let mut pages = sizes.map_while(|size| read(file.real(), size, &self.secrets).ok());
            let Some(page) = pages.find(|page| page.is_whole() || enough(page)) else {
                continue;
            };
            let is_last = enough(&page);
            text += &section(&path, &page);
            added.push(path);
            if is_last {
                let reason = format!(
                    "the prompt includes {}, to reach the cache's minimum",
                    added.join(", ")
                );
                self.watcher.note(&reason);
                self.decide(reason, None);
                return self.record(Event::Notice(text));
            }
        }
    }

    /// The tokens to add, if that pays. This waits for the first step, whose output often passes the minimum by
    /// itself, and whose usage gives the provider's own count of all that came before.
    fn shortfall(&self) -> Option<u64> {
        let Context {
            history, options, ..
        } = self;
        let after_first_step = history.entries.len() == 2 && history.results().next().is_some();
        let applies = after_first_step && options.marks && options.rewrite == Mode::Auto;
        let counted = history
            .ledger
            .last()
            .filter(|entry| applies && !entry.estimated)?
            .usage
            .input();
        let minimum = options
            .card
            .cache
            .top_up(self.prompt_size(), USUAL_CALLS.min(self.turns_left()))?;
        let since = history
            .live()
            .skip(1)
            .map(|(_, entry)| tokens::of_message(&entry.message, &mut at_least));
        minimum
            .checked_sub(counted + since.sum::<u64>())
            .filter(|missing| *missing > 0)
    }
}

/// Source that the prompt does not hold: first what the task names, then what the output names, then manifests.
fn likeliest(history: &History, workspace: &Workspace) -> Vec<String> {
    let mut paths = visible(&workspace.root);
    // Breadth first, and only so far: the files near the top are the ones that tell most.
    for at in 0..200 {
        if let Some(folder) = paths
            .get(at)
            .filter(|path| path.ends_with('/') && !FOREIGN.iter().any(|name| path.ends_with(name)))
        {
            let inside: Vec<_> = visible(&workspace.root.join(folder))
                .iter()
                .map(|name| format!("{folder}{name}"))
                .collect();
            paths.extend(inside);
        }
    }
    let opened: Vec<_> = history
        .steps()
        .flat_map(|(_, step)| &step.calls)
        .filter_map(|(call, _)| call.path())
        .collect();
    let is_source = |path: &str| {
        path.rsplit_once('.')
            .is_some_and(|(_, extension)| SOURCE.contains(&extension))
    };
    paths.retain(|path| {
        (is_source(path) || MANIFESTS.contains(&path.as_str()))
            && !PRIVATE
                .iter()
                .any(|word| path.to_lowercase().contains(word))
            && !opened.contains(path)
            && !history.start.task.contains(&format!("<file {path}>"))
    });
    let output: String = history
        .results()
        .map(|(_, outcome, _)| outcome.text.as_str())
        .collect();
    paths.sort_by_cached_key(|path| {
        (
            !history.start.request.contains(path),
            !output.contains(path),
            !MANIFESTS.contains(&path.as_str()),
        )
    });
    paths
}
