//! Whether a command may change a path. The sandbox cannot tell git's history from the project's other files, so that
//! is guarded here alone.

use std::path::{Path, PathBuf};

use super::folders::Folders;
use crate::base::workspace::{Workspace, resolve};
use crate::shell::syntax::Word;
use crate::shell::whitelist::listed;

const STREAMS: &str = "/dev/null /dev/stdout /dev/stderr /dev/tty";

/// Beyond this many, a list in braces counts as unknown.
const MAX_SPELLINGS: usize = 256;

pub struct Bounds {
    pub workspace: Workspace,
    /// The commands' `$TMPDIR`.
    pub scratch: PathBuf,
    /// `/tmp` and its like, where they are open.
    pub shared_temp: Vec<PathBuf>,
    /// From `--allow-write`.
    pub writable: Vec<PathBuf>,
    pub read_only: bool,
    /// If so, a path that cannot be worked out is left to the kernel.
    pub is_sandboxed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Write,
    /// With all under it.
    Remove,
}

impl Bounds {
    pub fn judge(&self, word: &Word, change: Change, folders: &Folders) -> Result<(), String> {
        let is_stream = listed(STREAMS, &word.text) || word.text.starts_with("/dev/fd/");
        if is_stream && change == Change::Write {
            return Ok(());
        }
        let verdict = match spellings(word) {
            Some(paths) => paths
                .iter()
                .try_for_each(|path| self.judge_known(path, change, folders)),
            None => self.judge_unknown(word, folders),
        };
        verdict.map_err(|cause| format!("{} {cause}", word.text))
    }

    /// Above the project, `undo` brings nothing back.
    pub fn judge_reset(&self) -> Result<(), String> {
        let is_whole_repository = self.workspace.root.join(".git").exists();
        if is_whole_repository || self.is_sandboxed {
            return Ok(());
        }
        Err("it could discard changes above the project; name the files".into())
    }

    /// Whether the run could have made a file here.
    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.workspace.root) || self.is_temporary(path) || self.is_opened(path)
    }

    fn judge_known(
        &self,
        path: &str,
        change: Change,
        folders: &Folders,
    ) -> Result<(), &'static str> {
        for located in folders.locate(path) {
            let Some(located) = located else {
                // The folder that is not known may well be the project's.
                self.judge_harm(&self.workspace.root.join(path), change)?;
                self.leave_to_sandbox(self.read_only)?;
                continue;
            };
            // Removing a link leaves its target alone. Writing to it does not.
            let real = match change {
                Change::Remove => located,
                Change::Write => resolve(&located).ok_or("is a loop of symbolic links")?,
            };
            self.judge_place(&real)?;
            self.judge_harm(&real, change)?;
        }
        Ok(())
    }

    /// The folder that the word starts with is judged, and the sandbox sees to the rest.
    fn judge_unknown(&self, word: &Word, folders: &Folders) -> Result<(), &'static str> {
        if word.text.split('/').any(is_git) {
            return Err("is git's own");
        }
        let start = word.known_start();
        let folder = start.rfind('/').map_or(".", |slash| &start[..=slash]);
        self.judge_known(folder, Change::Write, folders)?;
        self.leave_to_sandbox(false)
    }

    /// The sandbox does not stop `chmod` or `touch`, so a read-only run takes no chance on the project.
    fn leave_to_sandbox(&self, may_be_read_only: bool) -> Result<(), &'static str> {
        if self.is_sandboxed && !may_be_read_only {
            return Ok(());
        }
        Err("leads to a place that is not known before it runs; write the path out")
    }

    fn judge_place(&self, path: &Path) -> Result<(), &'static str> {
        if self.is_temporary(path) {
            return Ok(());
        }
        if self.read_only {
            return Err("cannot be changed in a read-only run");
        }
        if !self.holds(path) {
            return Err(
                "is outside the project; scratch files go in $TMPDIR, or the user can add --allow-write DIR",
            );
        }
        Ok(())
    }

    /// What `undo` could not mend.
    fn judge_harm(&self, path: &Path, change: Change) -> Result<(), &'static str> {
        let removes_all_of = |folder: &PathBuf| change == Change::Remove && covers(path, folder);
        if self.shared_temp.iter().any(removes_all_of) {
            return Err("holds other programs' files; name your own");
        }
        if removes_all_of(&self.workspace.root) {
            return Err("is the whole project, with its history or ignored files; name the files");
        }
        let Ok(inside) = path.strip_prefix(&self.workspace.root) else {
            return Ok(());
        };
        let inside = inside.to_string_lossy();
        if inside.split('/').any(is_git) {
            return Err("is git's own");
        }
        if change == Change::Remove && may_match_git(&inside) {
            return Err("could match .git; name the files");
        }
        Ok(())
    }

    fn is_temporary(&self, path: &Path) -> bool {
        let mut folders = self.shared_temp.iter().chain([&self.scratch]);
        folders.any(|folder| path.starts_with(folder))
    }

    fn is_opened(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
    }
}

/// Whether `path` is `folder`, a folder above it, or `folder/*`.
fn covers(path: &Path, folder: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_everything = name.chars().all(|c| c == '*');
    folder.starts_with(path) || (is_everything && path.parent() == Some(folder))
}

fn is_git(name: &str) -> bool {
    name.eq_ignore_ascii_case(".git")
}

fn may_match_git(pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(['*', '?', '[']) else {
        return false;
    };
    // `.*.swp` ends in a way that `.git` does not.
    let name = rest.split('/').next().unwrap_or(rest);
    let end = name.rsplit(['*', '?', ']']).next().unwrap_or(name);
    start.starts_with('.') && ".git".starts_with(start) && ".git".ends_with(end)
}

/// The paths that `a/{b,c}` stands for. None if they are not known.
fn spellings(word: &Word) -> Option<Vec<String>> {
    if !word.is_known() {
        return None;
    }
    let mut unread = vec![word.text.clone()];
    let mut paths = Vec::new();
    while let Some(text) = unread.pop() {
        match first_list(&text).filter(|_| word.is_pattern) {
            Some(choices) => unread.extend(choices),
            None => paths.push(text),
        }
        if unread.len() + paths.len() > MAX_SPELLINGS {
            return None;
        }
    }
    Some(paths)
}

/// The text once for each choice in its first innermost list.
fn first_list(text: &str) -> Option<Vec<String>> {
    let (before, rest) = text.split_once('}')?;
    let (start, choices) = before.rsplit_once('{')?;
    let spell = |choice| format!("{start}{choice}{rest}");
    Some(choices.split(',').map(spell).collect())
}
