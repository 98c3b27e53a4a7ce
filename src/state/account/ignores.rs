//! Which names the account leaves out: those in the project's ignore rules, and the usual generated folders.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::workspace::{GENERATED_FOLDERS, Workspace};

/// What a run knows better than the rules do.
#[derive(Clone, Default)]
pub struct Exceptions {
    /// Caveman's own folders and output files, by their full paths, where they lie inside the project.
    pub own: Vec<PathBuf>,
    /// Ignored files that `--protect` names, and which must be watched to be put back.
    pub protected: Option<Gitignore>,
}

/// The ignore rules in force in one folder.
pub struct IgnoreRules<'a> {
    folder: PathBuf,
    /// Read only when a new name turns up, which in most folders is never.
    own: OnceLock<Vec<Gitignore>>,
    outer: Option<&'a IgnoreRules<'a>>,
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
        }
    }

    pub fn inside(&'a self, folder: PathBuf) -> IgnoreRules<'a> {
        IgnoreRules {
            folder,
            own: OnceLock::new(),
            outer: Some(self),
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
        if is_folder
            && GENERATED_FOLDERS.iter().any(|generated| name == *generated)
            && !tracked.contains(path)
        {
            return true;
        }
        let is_protected = exceptions
            .protected
            .as_ref()
            .is_some_and(|globs| globs.matched(path, is_folder).is_ignore());
        !is_protected && self.ignores(path, is_folder)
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
