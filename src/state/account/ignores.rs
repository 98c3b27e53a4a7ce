//! Which names the account leaves out: those in the project's ignore rules, and the usual generated folders.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::protected::Protected;
use crate::base::workspace::{Workspace, is_generated};

/// What a run knows better than the rules do.
#[derive(Clone)]
pub struct Exceptions {
    /// Caveman's own folders and output files, by their full paths, where they lie inside the project.
    pub own: Vec<PathBuf>,
    /// What `--protect` names must be watched to be put back, even if it is ignored.
    pub protected: Protected,
}

/// The ignore rules in force in one folder.
pub struct IgnoreRules<'a> {
    folder: PathBuf,
    /// Read only when a new name turns up, which in most folders is never.
    own: OnceLock<Vec<Gitignore>>,
    outer: Option<&'a IgnoreRules<'a>>,
    /// Whether the folder is looked into only for its protected files.
    is_unwanted: OnceLock<bool>,
}

impl<'a> IgnoreRules<'a> {
    /// The root's rules, with those of the repository around it and the user's global ones.
    pub fn of_root(workspace: &Workspace) -> IgnoreRules<'a> {
        let root = &workspace.root;
        let mut files = vec![read(root, ".gitignore")];
        if let Some(top) = workspace.repository_root() {
            let above = root
                .ancestors()
                .skip(1)
                .take_while(|folder| folder.starts_with(top));
            files.extend(above.map(|folder| read(folder, ".gitignore")));
            files.push(read(top, ".git/info/exclude"));
            files.push(GitignoreBuilder::new(top).build_global().0);
            // A project that the repository around it ignores is no part of that repository.
            if root != top
                && files[1..]
                    .iter()
                    .any(|file| file.matched_path_or_any_parents(root, true).is_ignore())
            {
                files.truncate(1);
            }
        }
        IgnoreRules {
            folder: root.clone(),
            own: files.into(),
            outer: None,
            is_unwanted: false.into(),
        }
    }

    pub fn inside(&'a self, folder: PathBuf) -> IgnoreRules<'a> {
        IgnoreRules {
            folder,
            own: OnceLock::new(),
            outer: Some(self),
            is_unwanted: OnceLock::new(),
        }
    }

    /// The innermost file that has a word on the path decides.
    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let files = self
            .own
            .get_or_init(|| vec![read(&self.folder, ".gitignore")]);
        match files
            .iter()
            .map(|file| file.matched(path, is_folder))
            .find(|verdict| !verdict.is_none())
        {
            Some(verdict) => verdict.is_ignore(),
            None => self
                .outer
                .is_some_and(|outer| outer.ignores(path, is_folder)),
        }
    }

    /// By the rules alone.
    fn passes_over(&self, path: &Path, is_folder: bool, tracked: &HashSet<PathBuf>) -> bool {
        let is_at_root = self.outer.is_none();
        let is_output = is_folder && is_generated(path, is_at_root) && !tracked.contains(path);
        is_output || self.ignores(path, is_folder)
    }

    fn is_unwanted(&self, tracked: &HashSet<PathBuf>) -> bool {
        *self.is_unwanted.get_or_init(|| {
            self.outer.is_some_and(|outer| {
                outer.is_unwanted(tracked) || outer.passes_over(&self.folder, true, tracked)
            })
        })
    }

    /// `path` is a full path in this folder. `tracked` are the folders in which git tracks some file.
    pub fn leaves_out(
        &self,
        path: &Path,
        is_folder: bool,
        exceptions: &Exceptions,
        tracked: &HashSet<PathBuf>,
    ) -> bool {
        let name = path.file_name().unwrap_or_default();
        if name == ".git" || exceptions.own.iter().any(|own| own == path) {
            return true;
        }
        if exceptions.protected.names(path, is_folder) {
            return false;
        }
        if self.is_unwanted(tracked) {
            return !exceptions.protected.covers(path, is_folder);
        }
        self.passes_over(path, is_folder, tracked)
    }
}

fn read(folder: &Path, name: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    let file = folder.join(name);
    // A FIFO of that name would never end. A bad line is passed over, as git does.
    if file.is_file() {
        builder.add(file);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
