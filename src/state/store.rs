//! The store: originals, accepted rewrites and backups of files, each by its content hash.
//! Files appear whole or not at all. They are not synced, so they outlive a killed process but maybe not a power cut.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::event::Denial;
use crate::base::disk;

/// Proof that an original is on disk: only [`Store::put`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Handle(String);

impl Handle {
    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn marker(&self) -> String {
        format!("<<ccr:{}>>", self.0)
    }

    /// The line that ends every rewrite.
    pub fn pointer(&self) -> String {
        format!("{POINTER}{}]", self.marker())
    }
}

pub(super) const FOLDERS: [&str; 3] = ["originals", "rewrites", "backups"];

pub const POINTER: &str = "[condensed by caveman; original recoverable via ";

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn handle_of(original: &[u8]) -> Handle {
    Handle(format!("ccr_{}", &digest(original)[..32]))
}

/// What a rewrite of `original` would weigh with its pointer line, without making a pointer to nothing.
pub fn weigh_with_pointer(original: &str, rewrite: &str, count: fn(&str) -> u64) -> u64 {
    count(&format!(
        "{rewrite}\n{}",
        handle_of(original.as_bytes()).pointer()
    ))
}

/// The `ccr_…` name in a handle given bare or as a whole marker.
pub fn name_in(text: &str) -> Option<&str> {
    let name = text
        .trim()
        .trim_start_matches("<<")
        .trim_start_matches("ccr:")
        .trim_end_matches(">>");
    let hex = name.strip_prefix("ccr_")?;
    (hex.len() == 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(name)
}

/// The names of all markers in a text.
pub fn markers(text: &str) -> impl Iterator<Item = &str> {
    text.split("<<ccr:")
        .skip(1)
        .filter_map(|rest| name_in(rest.split_once(">>")?.0))
}

#[derive(Clone)]
pub struct Store {
    state_dir: PathBuf,
}

impl Store {
    pub fn new(state_dir: &Path) -> Store {
        Store {
            state_dir: state_dir.into(),
        }
    }

    pub fn put(&self, original: &str) -> io::Result<Handle> {
        self.put_bytes(original.as_bytes())
    }

    pub fn put_bytes(&self, original: &[u8]) -> io::Result<Handle> {
        let handle = handle_of(original);
        self.save("originals", handle.name(), original)?;
        Ok(handle)
    }

    pub fn path_of(&self, name: &str) -> Option<PathBuf> {
        Some(self.state_dir.join("originals").join(name_in(name)?)).filter(|path| path.is_file())
    }

    pub fn put_rewrite(&self, original: &str, version: &str, rewrite: &str) -> io::Result<()> {
        self.save(
            "rewrites",
            &format!("{}.{version}", digest(original.as_bytes())),
            rewrite.as_bytes(),
        )
    }

    pub fn rewrite_of(&self, original: &str, version: &str) -> Option<String> {
        let name = format!("{}.{version}", digest(original.as_bytes()));
        std::fs::read_to_string(self.state_dir.join("rewrites").join(name)).ok()
    }

    /// A file's true bytes, secrets included, for undo. No handle leads here.
    pub fn put_backup(&self, bytes: &[u8]) -> io::Result<String> {
        let name = digest(bytes);
        self.save("backups", &name, bytes)?;
        Ok(name)
    }

    pub fn backup(&self, name: &str) -> io::Result<Vec<u8>> {
        let bytes = std::fs::read(self.state_dir.join("backups").join(name))?;
        if digest(&bytes) == name {
            Ok(bytes)
        } else {
            Err(io::Error::other("the copy is damaged"))
        }
    }

    pub fn log_denial(&self, run: &str, denial: &Denial) -> io::Result<()> {
        let record = serde_json::json!({"run": run, "denied": denial});
        disk::append_private(
            &self.state_dir.join("denials.jsonl"),
            &format!("{record}\n"),
        )
    }

    fn save(&self, folder: &str, name: &str, bytes: &[u8]) -> io::Result<()> {
        let folder = self.state_dir.join(folder);
        if let Ok(saved) = std::fs::File::open(folder.join(name))
            && saved.metadata()?.len() == bytes.len() as u64
        {
            // `prune` leaves alone what was stored since a live run began.
            let _ = saved.set_modified(std::time::SystemTime::now());
            return Ok(());
        }
        std::fs::create_dir_all(&folder)?;
        // A temporary file is readable by its owner alone, and keeps that mode.
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(bytes)?;
        file.persist(folder.join(name))?;
        Ok(())
    }
}
