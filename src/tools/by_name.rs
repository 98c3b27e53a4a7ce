//! Reads definitions by name from a file, or from all the source under a folder, which spares a search and its turn.

use std::path::Path;

use super::symbols::{self, Symbol};
use crate::base::workspace::Workspace;
use crate::base::{disk, text};

/// A name that many files define is shown from the first few, and listed for some more.
const SHOWN_PER_NAME: usize = 3;
const LISTED_PER_NAME: usize = 12;

/// A folder's search stops after this many files.
const MOST_FILES: usize = 20_000;

struct Found {
    /// The file, the lines and the full name.
    heading: String,
    source: String,
    /// False where only the last part of the name fits, as for Go's `Cart.Total`, which stands outside its type.
    is_exact: bool,
}

pub fn read(workspace: &Workspace, place: &Path, names: &[String]) -> Result<String, String> {
    let mut found: Vec<Vec<Found>> = names.iter().map(|_| Vec::new()).collect();
    let mut files = workspace.walk(place);
    files.sort_by_file_name(Ord::cmp);
    for entry in files.build().flatten().take(MOST_FILES) {
        let path = workspace.name_of(entry.path());
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
        if !is_file || !(entry.depth() == 0 || symbols::is_source(&path)) {
            continue;
        }
        let Ok(Some(bytes)) = disk::load(entry.path()) else {
            continue;
        };
        let source = text::plain(&bytes);
        for (name, found) in names.iter().zip(&mut found) {
            found.extend(definitions_of(name, &path, &source));
        }
    }
    if found.iter().all(Vec::is_empty) {
        return Err(format!(
            "no definition of {} was found there; try grep",
            names.join(" or ")
        ));
    }
    let mut text = String::new();
    for (name, mut found) in names.iter().zip(found) {
        if found.iter().any(|one| one.is_exact) {
            found.retain(|one| one.is_exact);
        }
        text += &describe(name, &found);
    }
    Ok(text)
}

fn describe(name: &str, found: &[Found]) -> String {
    if found.is_empty() {
        return format!("[no definition of {name}]\n");
    }
    let mut text = String::new();
    for (position, definition) in found.iter().take(LISTED_PER_NAME).enumerate() {
        let heading = &definition.heading;
        if position < SHOWN_PER_NAME {
            text += &format!("[{heading}]\n{}", definition.source);
        } else {
            text += &format!("[also {heading}]\n");
        }
    }
    if found.len() > LISTED_PER_NAME {
        text += &format!("[and {} more]\n", found.len() - LISTED_PER_NAME);
    }
    text
}

fn definitions_of(name: &str, path: &str, source: &str) -> Vec<Found> {
    let name = name.trim_matches('"').replace("::", ".");
    let last_part = name.rsplit('.').next().unwrap_or_default();
    if !source.contains(last_part) {
        return Vec::new();
    }
    let all = symbols::find(path, source);
    let lines: Vec<_> = source.lines().collect();
    let mut found = Vec::new();
    for symbol in &all {
        let full_name = symbols::qualified(&all, symbol);
        let is_exact = symbol.name == name || full_name == name;
        if is_exact || symbol.name == last_part {
            let (first, last) = (first_line(symbol, &lines), *symbol.lines.end());
            found.push(Found {
                heading: format!("{path} {first}-{last} {full_name}"),
                source: lines[first - 1..last].join("\n") + "\n",
                is_exact,
            });
        }
    }
    found
}

/// The decorators and the comment above a definition belong to it.
fn first_line(symbol: &Symbol, lines: &[&str]) -> usize {
    let is_preamble = |line: &&&str| line.trim_start().starts_with(['@', '#', '/', '*']);
    let above = lines[..symbol.lines.start() - 1].iter().rev();
    symbol.lines.start() - above.take_while(is_preamble).count()
}
