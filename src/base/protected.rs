//! The files that `--protect` names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Clone)]
pub struct Protected {
    all: Gitignore,
    /// Without the globs that take a whole folder.
    by_name: Gitignore,
    /// The full path that each glob spells out before its first wildcard.
    spelt_out: Vec<PathBuf>,
}

impl Protected {
    /// `globs` are lines of a `.gitignore` in `root`.
    pub fn new(root: &Path, globs: &[String]) -> Result<Protected> {
        let mut all = GitignoreBuilder::new(root);
        let mut by_name = GitignoreBuilder::new(root);
        let mut spelt_out = Vec::new();
        all.allow_unclosed_class(false);
        for given in globs {
            let glob = from_root(given, root);
            for glob in through_links(&glob, root).into_iter().chain([glob.clone()]) {
                all.add_line(None, &glob)
                    .with_context(|| format!("--protect {given} is not a valid glob"))?;
                if !matches!(glob.rsplit('/').next(), Some("" | "*" | "**")) {
                    by_name.add_line(None, &glob)?;
                }
                spelt_out.push(root.join(plain_start(&glob)));
            }
        }
        Ok(Protected {
            all: all.build()?,
            by_name: by_name.build()?,
            spelt_out,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// `path` is from the project's root, or a full path in it.
    pub fn covers(&self, path: &Path, is_folder: bool) -> bool {
        self.all
            .matched_path_or_any_parents(path, is_folder)
            .is_ignore()
    }

    /// Whether a glob names this full path itself, or a folder on its way, so that it counts even if it is ignored.
    /// Tests may write their own ignored files into a protected folder.
    pub fn names(&self, path: &Path, is_folder: bool) -> bool {
        self.by_name.matched(path, is_folder).is_ignore()
            || self.spelt_out.iter().any(|spelt| spelt.starts_with(path))
    }
}

/// Takes a path as a shell completes it. In a `.gitignore`, these forms would match nothing.
fn from_root(glob: &str, root: &Path) -> String {
    let root = format!("{}/", root.display());
    match glob.strip_prefix("./").or(glob.strip_prefix(&root)) {
        Some(rest) => format!("/{rest}"),
        None => glob.into(),
    }
}

/// The names before the first one with a wildcard.
fn plain_start(glob: &str) -> &str {
    let glob = glob.trim_matches('/');
    match glob.find(['*', '?', '[', '!']) {
        Some(wildcard) => glob[..wildcard]
            .rsplit_once('/')
            .map_or("", |(names, _)| names),
        None => glob,
    }
}

/// The glob for where its files really are, if a link leads there.
fn through_links(glob: &str, root: &Path) -> Option<String> {
    let start = plain_start(glob);
    let real = root.join(start).canonicalize().ok()?;
    let real = real.strip_prefix(root).ok()?.to_str()?;
    let rest = &glob.trim_start_matches('/')[start.len()..];
    (real != start).then(|| format!("/{real}{rest}"))
}
