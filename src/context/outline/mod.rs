//! A short list of the definitions, tests and pages that best match the task's words, each with its file and lines,
//! so that the model's first move can be a read and not a search. It calls no model and keeps no index.

mod query;
mod ranking;
pub mod test_command;

use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::base::text::{one_line, plain};
use crate::base::workspace::Workspace;
use crate::tools::symbols;
use query::Query;
use ranking::{FileRole, Match};

/// About 250 tokens.
const OUTLINE_BYTES: usize = 900;
const NAME_BYTES: usize = 60;

/// In a large project, only part is listed, and the files whose paths best match the task are read first.
const LISTING_TIME: Duration = Duration::from_millis(100);
const TOTAL_TIME: Duration = Duration::from_millis(220);
const MOST_FILES: usize = 3000;

/// Larger files are generated.
const LARGEST_FILE: u64 = 600_000;

/// The model did not ask for these names, so none comes from a file that sounds like keys.
const PRIVATE: [&str; 2] = ["secret", "credential"];

/// Each role's share of the outline, in percent.
const SHARES: [(FileRole, usize); 3] = [
    (FileRole::Source, 62),
    (FileRole::Test, 26),
    (FileRole::Docs, 12),
];

/// Empty where nothing matches well.
pub fn outline(task: &str, workspace: &Workspace) -> String {
    let started = Instant::now();
    let query = Query::of(task);
    if query.is_empty() {
        return String::new();
    }
    let paths = list_files(workspace, &query, started + LISTING_TIME);
    let read = |path: &String| {
        let file = workspace.root.join(path);
        let is_worth_reading =
            started.elapsed() < TOTAL_TIME && file.metadata().ok()?.len() <= LARGEST_FILE;
        is_worth_reading.then(|| {
            ranking::count_terms(
                &query,
                path,
                &plain(&std::fs::read(file).unwrap_or_default()),
            )
        })
    };
    // In turn, and not in halves, so that the best paths are read before the time is up.
    let files: Vec<_> = paths.iter().par_bridge().filter_map(read).collect();
    let ranked = ranking::rank(&query, files);
    let mut lines = String::new();
    for (role, share) in SHARES {
        let matches = ranked.iter().filter(|found| found.role == role);
        lines += &render(matches, OUTLINE_BYTES * share / 100);
    }
    if lines.is_empty() {
        lines
    } else {
        format!("\n\nLikely places (name, lines):{lines}")
    }
}

fn list_files(workspace: &Workspace, query: &Query, deadline: Instant) -> Vec<String> {
    let mut paths = Vec::new();
    let entries = workspace.walk(&workspace.root).build().flatten();
    for entry in entries.take_while(|_| Instant::now() < deadline) {
        let path = workspace.name_of(entry.path());
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
        let is_private = PRIVATE
            .iter()
            .any(|word| path.to_lowercase().contains(word));
        if is_file && !is_private && (symbols::is_source(&path) || symbols::is_markdown(&path)) {
            paths.push(path);
        }
    }
    paths.sort_by_cached_key(|path| {
        (
            std::cmp::Reverse(query.terms_in(path).len()),
            symbols::is_markdown(path),
            path.len(),
        )
    });
    paths.truncate(MOST_FILES);
    paths
}

/// The best matches that fit, on one line for each file.
fn render<'a>(ranked: impl Iterator<Item = &'a Match>, room: usize) -> String {
    let mut files: Vec<Vec<&Match>> = Vec::new();
    let mut used = 0;
    for found in ranked {
        let known = files.iter().position(|file| file[0].path == found.path);
        used += entry(found).len()
            + if known.is_some() {
                2
            } else {
                found.path.len() + 3
            };
        if used > room && !files.is_empty() {
            break;
        }
        match known {
            Some(index) => files[index].push(found),
            None => files.push(vec![found]),
        }
    }
    let mut text = String::new();
    for mut file in files {
        file.sort_by_key(|found| found.lines.start());
        let entries: Vec<_> = file.iter().map(|found| entry(found)).collect();
        text += &format!("\n{}: {}", file[0].path, entries.join(", "));
    }
    text
}

fn entry(found: &Match) -> String {
    format!(
        "{} {}-{}",
        one_line(&found.name, NAME_BYTES),
        found.lines.start(),
        found.lines.end()
    )
}
