//! What git and builds must write above a project that is part of something larger: the repository's own folder, and
//! a workspace's lock file and build output. Source up there stays closed.

use std::fs;
use std::path::{Path, PathBuf};

const NODE_LOCKS: [&str; 4] = [
    "package-lock.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
];

#[derive(Default)]
pub struct Enclosing {
    pub paths: Vec<PathBuf>,
    /// A rule needs a path that exists. Those made for that go again, if they are still empty.
    placeholders: Vec<PathBuf>,
}

impl Enclosing {
    pub fn of(project: &Path) -> Enclosing {
        let mut enclosing = Enclosing::default();
        enclosing.paths.extend(git_folder(project));
        if let Some(workspace) = above(project, "Cargo.toml", is_cargo_workspace) {
            enclosing.open_folder(workspace.join("target"));
            enclosing.open_file(workspace.join("Cargo.lock"));
        }
        if let Some(workspace) = above(project, "package.json", is_node_workspace) {
            enclosing.open_folder(workspace.join("node_modules"));
            let locks = NODE_LOCKS.map(|lock| workspace.join(lock));
            enclosing.paths.extend(locks);
        }
        enclosing
    }

    fn open_folder(&mut self, path: PathBuf) {
        if fs::create_dir(&path).is_ok() {
            self.placeholders.push(path.clone());
        }
        self.paths.push(path);
    }

    fn open_file(&mut self, path: PathBuf) {
        if fs::File::create_new(&path).is_ok() {
            self.placeholders.push(path.clone());
        }
        self.paths.push(path);
    }
}

impl Drop for Enclosing {
    fn drop(&mut self) {
        for path in &self.placeholders {
            let is_empty_file = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() == 0);
            let _ = if is_empty_file {
                fs::remove_file(path)
            } else {
                fs::remove_dir(path)
            };
        }
    }
}

/// The workspace above a project that is, or lies in, one of its members.
fn above<'a>(
    project: &'a Path,
    manifest: &str,
    is_workspace: fn(&Path) -> bool,
) -> Option<&'a Path> {
    let member = project
        .ancestors()
        .find(|folder| folder.join(manifest).is_file())?;
    let workspace = member.ancestors().find(|folder| is_workspace(folder));
    // A package that is in no workspace builds in its own folder.
    Some(workspace.unwrap_or(member)).filter(|folder| is_above(folder, project))
}

/// A stray manifest in the home folder, or over the repository, does not make a workspace.
fn is_above(folder: &Path, project: &Path) -> bool {
    let is_home = std::env::home_dir().is_some_and(|home| home == folder);
    let mut between = project
        .ancestors()
        .take_while(|ancestor| *ancestor != folder);
    let leaves_repository = between.any(|ancestor| ancestor.join(".git").is_dir());
    folder != project && !is_home && !leaves_repository
}

fn is_cargo_workspace(folder: &Path) -> bool {
    let manifest = read(&folder.join("Cargo.toml"));
    manifest
        .lines()
        .any(|line| line.trim_start().starts_with("[workspace"))
}

fn is_node_workspace(folder: &Path) -> bool {
    let has_workspaces = read(&folder.join("package.json")).contains("\"workspaces\"");
    has_workspaces || folder.join("pnpm-workspace.yaml").is_file()
}

/// A project may come from a stranger, so its `.git` file is believed only where the repository agrees.
fn git_folder(project: &Path) -> Option<PathBuf> {
    let top = project
        .ancestors()
        .find(|folder| folder.join(".git").exists())?;
    let dot_git = top.join(".git");
    if dot_git.symlink_metadata().ok()?.is_dir() {
        return Some(dot_git);
    }
    let pointer = read(&dot_git);
    let own = top.join(pointer.strip_prefix("gitdir:")?.trim());
    let own = own.canonicalize().ok()?;
    if is_submodule_of_ancestor(&own, top) {
        return Some(own);
    }

    // A linked worktree's folder is `worktrees/NAME` in the repository's, and points back.
    let points_to = own.join(read(&own.join("gitdir")).trim());
    let points_back = points_to.canonicalize().ok()? == dot_git;
    let repository = own.parent()?.parent()?;
    if points_back && repository.join("objects").is_dir() {
        return Some(repository.into());
    }
    None
}

fn is_submodule_of_ancestor(git_folder: &Path, top: &Path) -> bool {
    top.ancestors()
        .any(|ancestor| git_folder.starts_with(ancestor.join(".git/modules")))
}

/// Empty for anything but a readable file.
fn read(path: &Path) -> String {
    if !path.is_file() {
        return String::new();
    }
    fs::read_to_string(path).unwrap_or_default()
}
