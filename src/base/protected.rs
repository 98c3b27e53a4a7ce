//! The files that `--protect` names. Pure.

use std::path::Path;

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Clone)]
pub struct Protected {
    all: Gitignore,
    /// Without the globs that take a whole folder.
    by_name: Gitignore,
    /// The globs that are plain paths.
    pub paths: Vec<String>,
}

impl Protected {
    /// `globs` are lines of a `.gitignore` in `root`.
    pub fn new(root: &Path, globs: &[String]) -> Result<Protected> {
        let mut all = GitignoreBuilder::new(root);
        let mut by_name = GitignoreBuilder::new(root);
        let mut paths = Vec::new();
        for given in globs {
            // As a shell completes them. In a `.gitignore`, these forms would match nothing.
            let from_root = given
                .strip_prefix("./")
                .or_else(|| given.strip_prefix(root.to_str()?)?.strip_prefix('/'));
            let glob = from_root.map_or(given.clone(), |rest| format!("/{rest}"));
            all.allow_unclosed_class(false)
                .add_line(None, &glob)
                .with_context(|| format!("--protect {given} is not a valid glob"))?;
            if !matches!(glob.rsplit('/').next(), Some("" | "*" | "**")) {
                by_name.add_line(None, &glob)?;
            }
            if !glob.contains(['*', '?', '[', '!']) && !glob.contains("..") {
                paths.push(glob.trim_matches('/').to_owned());
            }
        }
        Ok(Protected {
            all: all.build()?,
            by_name: by_name.build()?,
            paths,
        })
    }

    /// `path` is from the project's root.
    pub fn covers(&self, path: &Path, is_folder: bool) -> bool {
        self.all
            .matched_path_or_any_parents(path, is_folder)
            .is_ignore()
    }

    /// What is protected even where the project ignores it. Tests may write their own ignored files into a
    /// protected folder.
    pub fn even_if_ignored(&self) -> Gitignore {
        self.by_name.clone()
    }
}
