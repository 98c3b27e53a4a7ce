//! Follows `cd` through a line, to know where a relative path leads.

use std::path::{Path, PathBuf};

use crate::base::workspace::resolve;
use crate::shell::syntax::Word;

/// Beyond this many, the folder counts as unknown.
const MAX_FOLDERS: usize = 32;
const MAX_MADE: usize = 64;

/// None is a folder that cannot be known before the line runs.
type Folder = Option<PathBuf>;

#[derive(Clone, Default)]
pub struct Folders {
    /// Every folder that the shell could be in.
    possible: Vec<Folder>,
    /// Where it still is if a `cd` in this `&&` chain failed.
    if_cd_failed: Vec<Folder>,
    /// Where `cd -` leads.
    previous: Vec<Folder>,
    /// Paths that do not exist yet, but will by this point of the line.
    made: Vec<PathBuf>,
}

impl Folders {
    /// `made` counts as a folder that exists.
    pub fn new(start: &Path, made: PathBuf) -> Folders {
        Folders {
            possible: vec![Some(start.into())],
            if_cd_failed: Vec::new(),
            previous: vec![None],
            made: vec![made],
        }
    }

    pub fn any_of(alternatives: Vec<Folders>) -> Folders {
        let mut all = Folders::default();
        for folders in alternatives {
            add(&mut all.possible, folders.possible);
            add(&mut all.if_cd_failed, folders.if_cd_failed);
            add(&mut all.previous, folders.previous);
            all.made = folders.made;
        }
        all
    }

    /// The shell's folder, if it is certain.
    pub fn only(&self) -> Option<&Path> {
        match &self.possible[..] {
            [only] => only.as_deref(),
            _ => None,
        }
    }

    /// The path from each possible folder. Links in its last part are not followed.
    pub fn locate(&self, path: &str) -> Vec<Option<PathBuf>> {
        if path.starts_with('/') {
            return vec![join(Path::new("/"), path)];
        }
        let from = |folder: &Folder| join(folder.as_ref()?, path);
        self.possible.iter().map(from).collect()
    }

    pub fn enter(&mut self, target: &Word) {
        let entered = if target.text == "-" {
            self.previous.clone()
        } else if target.is_known() {
            let located = self.locate(&target.text).into_iter();
            located.map(|path| resolve(&path?)).collect()
        } else {
            vec![None]
        };
        let may_fail = entered.iter().flatten().any(|folder| !self.exists(folder));
        if may_fail {
            add(&mut self.if_cd_failed, self.possible.clone());
        }
        self.previous = std::mem::take(&mut self.possible);
        add(&mut self.possible, entered);
    }

    /// What follows runs whether or not the commands before it succeeded.
    pub fn end_chain(&mut self) {
        add(&mut self.possible, std::mem::take(&mut self.if_cd_failed));
    }

    /// After a child process, which leaves the shell where it was. What the child made stays.
    pub fn return_to(&mut self, earlier: Folders) {
        let made = std::mem::take(&mut self.made);
        *self = Folders { made, ..earlier };
    }

    pub fn note_made(&mut self, path: &Word) {
        if self.made.len() < MAX_MADE {
            self.made
                .extend(self.locate(&path.text).into_iter().flatten());
        }
    }

    fn exists(&self, folder: &Path) -> bool {
        folder.is_dir() || self.made.iter().any(|made| made.starts_with(folder))
    }
}

fn join(folder: &Path, path: &str) -> Option<PathBuf> {
    let whole = folder.join(path);
    // A slash at the end makes the kernel follow a link there.
    let ends_in_name = !path.ends_with('/') && !path.ends_with("/.");
    match (whole.parent(), whole.file_name()) {
        (Some(parent), Some(name)) if ends_in_name => Some(resolve(parent)?.join(name)),
        _ => resolve(&whole),
    }
}

fn add(folders: &mut Vec<Folder>, more: Vec<Folder>) {
    for folder in more {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    if folders.len() > MAX_FOLDERS {
        *folders = vec![None];
    }
}
