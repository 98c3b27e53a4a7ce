//! A project's whole tree as a value, and git as a user would run it there.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::scene::*;

/// Each path with its mode, and its bytes or a link's target.
pub type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub fn tree(root: &Path) -> Tree {
    let mut found = Tree::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let metadata = path.symlink_metadata().unwrap();
            let mut bytes = Vec::new();
            if path.ends_with(".git") {
                continue;
            } else if metadata.is_dir() {
                folders.push(path.clone());
            } else if metadata.is_symlink() {
                bytes = path.read_link().unwrap().as_os_str().as_bytes().into();
            } else if metadata.is_file() {
                bytes = std::fs::read(&path).unwrap();
            }
            found.insert(
                path.strip_prefix(root).unwrap().into(),
                (metadata.mode(), bytes),
            );
        }
    }
    found
}

/// What a patch can carry: no folders, and of a mode only its type and whether it is executable.
pub fn as_git_sees(mut tree: Tree) -> Tree {
    tree.retain(|_, (mode, _)| *mode & 0o170000 != 0o040000);
    tree.values_mut().for_each(|(mode, _)| *mode &= 0o170100);
    tree
}

impl Scene {
    pub fn tree(&self) -> Tree {
        tree(&self.path(""))
    }

    /// Runs a line as the user, in the project.
    pub fn shell(&self, line: &str) -> String {
        self.wait(self.command("sh").args(["-ec", line]).spawn().unwrap())
            .exits(0)
            .stdout
    }

    pub fn committed(self) -> Scene {
        self.shell("git init -q; git config user.name t; git config user.email t@example.com; git add -A; git commit -qm base");
        self
    }

    /// Starts a run, and kills it while its command waits after `line`.
    pub fn kill_during(&self, line: &str, flags: &[&str]) {
        let command = format!("{line}; touch ../tmp/waiting; sleep 600");
        self.mock
            .state()
            .script
            .push_back(crate::mock::run(&command));
        let mut child = self.spawn(&[flags, &["--sandbox=off", "--allow=*", "go"]].concat());
        until(|| self.path("../tmp/waiting").exists());
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    pub fn files_changed(&self) -> Vec<String> {
        serde_json::from_value(
            self.run(&["show", "--json"]).exits(0).json()["files_changed"].take(),
        )
        .unwrap()
    }

    /// Keeps the run's patch beside the project, as `../run.diff`.
    pub fn save_patch(&self) -> Vec<u8> {
        let patch = self
            .command(BINARY)
            .args(["show", "--diff"])
            .output()
            .unwrap()
            .stdout;
        std::fs::write(self.path("../run.diff"), &patch).unwrap();
        patch
    }
}
