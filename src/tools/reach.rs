//! Which paths the file tools may read and change: the project, and the scratch folders that commands may use too.

use std::path::{Path, PathBuf};

use crate::base::protected::Protected;
use crate::base::workspace::{Inside, Workspace};

pub struct Reach {
    pub workspace: Workspace,
    /// The commands' `$TMPDIR` first.
    pub scratch: Vec<PathBuf>,
    pub read_only: bool,
    pub protected: Protected,
}

pub struct Located {
    pub file: Inside,
    /// A scratch file is no part of the run's changes.
    pub is_scratch: bool,
}

impl Reach {
    pub fn locate(&self, path: &str) -> Result<Located, String> {
        let path = self.expand_tmpdir(path);
        for root in &self.scratch {
            let folder = Workspace { root: root.clone() };
            if path.is_absolute()
                && let Ok(file) = folder.locate(&path)
            {
                return Ok(Located {
                    file,
                    is_scratch: true,
                });
            }
        }
        Ok(Located {
            file: self.workspace.locate(&path)?,
            is_scratch: false,
        })
    }

    pub fn locate_to_change(&self, path: &str) -> Result<Located, String> {
        let located = self.locate(path)?;
        if located.is_scratch {
            return Ok(located);
        }
        if self.read_only {
            return Err("this run is read-only, so no file can change".into());
        }
        if self.protected.covers(Path::new(located.file.name()), false) {
            return Err(format!(
                "{path} is protected by the user, and must stay as it is"
            ));
        }
        if located.file.is_in_git() {
            return Err(format!("{path} is git's own; use git commands"));
        }
        Ok(located)
    }

    /// The system prompt spells the folder as a shell would.
    fn expand_tmpdir(&self, path: &str) -> PathBuf {
        for spelling in ["$TMPDIR", "${TMPDIR}"] {
            if let Ok(rest) = Path::new(path).strip_prefix(spelling) {
                return self.scratch[0].join(rest);
            }
        }
        path.into()
    }
}
