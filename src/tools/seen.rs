//! What the model has seen of each file, so that it does not overwrite lines that it never read. Pure.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::page::Page;
use crate::state::store::digest;

/// An unread file may be overwritten without a warning if it is no larger, and loses no more lines, than this.
const SMALL_BYTES: usize = 1000;
const FEW_LINES: usize = 10;

#[derive(Default)]
pub struct SeenFiles {
    /// The digest of each file as the model last knew all of it, or was last warned that it does not.
    known: HashMap<PathBuf, String>,
    /// For a file that is being read in pages, the first line that the model has not seen.
    unread_from: HashMap<PathBuf, usize>,
}

impl SeenFiles {
    /// Says whether the pages so far add up to the whole file.
    pub fn note_page(&mut self, file: &Path, page: &Page) -> bool {
        let unread_from = self.unread_from.entry(file.into()).or_insert(1);
        if page.lines.start > *unread_from {
            return false;
        }
        *unread_from = page.lines.end.max(*unread_from);
        if page.is_last {
            self.unread_from.remove(file);
        }
        page.is_last
    }

    pub fn note_whole(&mut self, file: &Path, bytes: &[u8]) {
        self.known.insert(file.into(), digest(bytes));
    }

    pub fn knows(&self, file: &Path, bytes: &[u8]) -> bool {
        self.known
            .get(file)
            .is_some_and(|known| *known == digest(bytes))
    }

    /// Refuses once. The same write again is taken as meant.
    pub fn refuse_blind_overwrite(
        &mut self,
        file: &Path,
        old: &[u8],
        content: &str,
    ) -> Result<(), String> {
        let staying: HashSet<_> = content.lines().collect();
        let lost = String::from_utf8_lossy(old)
            .lines()
            .filter(|line| !staying.contains(line))
            .count();
        let now = digest(old);
        let cause = match self.known.insert(file.into(), now.clone()) {
            _ if lost == 0 => return Ok(()),
            Some(known) if known != now => "has changed since you read it",
            None if lost > FEW_LINES || old.len() > SMALL_BYTES => "has not been read in full",
            _ => return Ok(()),
        };
        Err(format!(
            "it {cause}, and {lost} of its lines would be lost; read it, use edit_file, or write again to confirm"
        ))
    }
}
