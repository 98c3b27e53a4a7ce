//! The three file tools: read a page, and prepare, record and commit a change.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::edit;
use super::page::{Page, Span, page};
use crate::base::disk;
use crate::base::secrets::Secrets;
use crate::base::workspace::{Inside, Workspace, listing};
use crate::state::store;
use crate::state::store::Store;

/// Overwriting a file unread is refused once if more of its lines than this would go.
const UNSEEN_LINES: usize = 10;

/// A change to one file. The digests name backups in the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    /// None if the file is new.
    pub before: Option<String>,
    pub after: String,
    /// The folders made for it, deepest first.
    pub folders: Vec<String>,
}

/// Writes a change to the journal. The change is made only if this succeeds.
pub type Record<'a> = dyn FnMut(Change) -> io::Result<()> + 'a;

/// On the project's root, until it is dropped. None where the file system has no locks.
type Lock = Option<std::fs::File>;

pub struct Files {
    pub workspace: Workspace,
    store: Store,
    secrets: Secrets,
    run: String,
    /// The digest of each file as the model last knew all of it, or was last warned that it does not.
    known: HashMap<String, String>,
    /// For a file that is being read in pages, the first line that the model has not seen.
    unread: HashMap<String, usize>,
}

impl Files {
    pub fn new(workspace: Workspace, store: Store, secrets: Secrets, run: &str) -> Files {
        Files {
            workspace,
            store,
            secrets,
            run: run.into(),
            known: HashMap::new(),
            unread: HashMap::new(),
        }
    }

    pub fn read(&mut self, path: &str, span: Span, size: usize) -> Result<Page, String> {
        let failed = |error: io::Error| format!("cannot read {path}: {error}");
        if store::name_in(path).is_some() {
            let original = self
                .store
                .path_of(path)
                .ok_or(format!("no original is stored as {path}"))?;
            let source = BufReader::new(disk::open(&original).map_err(failed)?);
            return page(source, span, size, &self.secrets).map_err(failed);
        }
        let file = self.workspace.locate(path)?;
        if file.real().is_dir() {
            return page(
                listing(file.real()).map_err(failed)?.join("\n").as_bytes(),
                span,
                size,
                &self.secrets,
            )
            .map_err(failed);
        }
        let mut source =
            BufReader::with_capacity(64 << 10, disk::open(file.real()).map_err(failed)?);
        if let Some(cause) = disk::not_text(source.fill_buf().map_err(failed)?) {
            return Err(format!("cannot read {path}: {cause}"));
        }
        let page = page(source, span, size, &self.secrets).map_err(failed)?;
        let unread = self.unread.entry(file.name().into()).or_insert(1);
        if page.lines.start <= *unread {
            *unread = page.lines.end.max(*unread);
            if page.is_last {
                self.unread.remove(file.name());
                self.note_known(path);
            }
        }
        Ok(page)
    }

    /// Notes that the model has been shown all of a file.
    pub fn note_known(&mut self, path: impl AsRef<Path>) {
        let Ok(file) = self.workspace.locate(path) else {
            return;
        };
        if let Ok(Some(bytes)) = disk::load(file.real()) {
            self.known.insert(file.name().into(), store::digest(&bytes));
        }
    }

    pub fn write(
        &mut self,
        path: &str,
        content: &str,
        force: bool,
        record: &mut Record,
    ) -> Result<String, String> {
        let (file, old, _lock) = self.begin(path, content)?;
        let new = match &old {
            None => content.as_bytes().to_vec(),
            Some(_) if !force => {
                return Err(format!(
                    "{path} exists; use edit_file, or set force to overwrite it"
                ));
            }
            Some(old) => {
                let new =
                    edit::rewrite(old, content).map_err(|cause| format!("{path}: {cause}"))?;
                self.refuse_blind(&file, old, content)?;
                new
            }
        };
        self.commit(&file, old.as_deref(), &new, record)?;
        self.known.insert(file.name().into(), store::digest(&new));
        Ok("ok".into())
    }

    pub fn edit(
        &mut self,
        path: &str,
        old: &str,
        new: &str,
        all: bool,
        record: &mut Record,
    ) -> Result<String, String> {
        let (file, bytes, _lock) = self.begin(path, new)?;
        let bytes = bytes.ok_or(format!("{path} does not exist; write_file makes new files"))?;
        let (edited, count) =
            edit::replace(&bytes, old, new, all).map_err(|cause| format!("{path}: {cause}"))?;
        self.commit(&file, Some(&bytes), &edited, record)?;
        if let Some(known) = self
            .known
            .get_mut(file.name())
            .filter(|known| **known == store::digest(&bytes))
        {
            *known = store::digest(&edited);
        }
        Ok(if count == 1 {
            "ok".into()
        } else {
            format!("ok, {count} places")
        })
    }

    /// Refuses text that holds one of caveman's own stand-ins, where the real text belongs.
    pub fn refuse_stand_ins(&self, old: &str, new: &str) -> Result<(), String> {
        if let Some(name) = store::markers(new)
            .find(|name| !old.contains(name) && self.store.path_of(name).is_some())
        {
            return Err(format!(
                "refused: the text holds a marker of condensed output; read_file {name} gives the real text"
            ));
        }
        self.secrets.added_mask(old, new).map_or(Ok(()), |mask| {
            Err(format!("refused: {mask} hides a secret and would replace it; use edit_file on text without the mask"))
        })
    }

    /// Checks the path and the new text, and loads the file. The lock keeps another run from changing it meanwhile.
    fn begin(&self, path: &str, text: &str) -> Result<(Inside, Option<Vec<u8>>, Lock), String> {
        let file = self.workspace.locate(path)?;
        if file.is_in_git() {
            return Err(format!("{path} is git's own; use git commands"));
        }
        let lock = std::fs::File::open(&self.workspace.root)
            .ok()
            .filter(|root| root.lock().is_ok());
        let old =
            disk::load(file.real()).map_err(|error| format!("cannot change {path}: {error}"))?;
        if let Some(cause) = old.as_deref().and_then(disk::not_text) {
            return Err(format!("cannot change {path}: {cause}"));
        }
        self.refuse_stand_ins(
            &String::from_utf8_lossy(old.as_deref().unwrap_or_default()),
            text,
        )?;
        Ok((file, old, lock))
    }

    fn refuse_blind(&mut self, file: &Inside, old: &[u8], content: &str) -> Result<(), String> {
        let digest = store::digest(old);
        let staying: HashSet<_> = content.lines().collect();
        let lost = String::from_utf8_lossy(old)
            .lines()
            .filter(|line| !staying.contains(line))
            .count();
        let cause = match self.known.insert(file.name().into(), digest.clone()) {
            Some(known) if known != digest && lost > 0 => "has changed since you read it",
            None if lost > UNSEEN_LINES || lost > 0 && old.len() > 1000 => {
                "has not been read in full"
            }
            _ => return Ok(()),
        };
        let name = file.name();
        Err(format!(
            "{name} {cause}, and {lost} of its lines would be lost; read it, use edit_file, or write again to confirm"
        ))
    }

    fn commit(
        &self,
        file: &Inside,
        old: Option<&[u8]>,
        new: &[u8],
        record: &mut Record,
    ) -> Result<(), String> {
        if old == Some(new) {
            return Ok(());
        }
        let parents = Path::new(file.name()).ancestors().skip(1);
        let folders = parents.take_while(|folder| !self.workspace.root.join(folder).exists());
        let mut attempt = || {
            record(Change {
                path: file.name().into(),
                before: old.map(|old| self.store.put_backup(old)).transpose()?,
                after: self.store.put_backup(new)?,
                folders: folders
                    .clone()
                    .map(|folder| folder.to_string_lossy().into_owned())
                    .collect(),
            })?;
            disk::save(file.real(), new, &self.run)
        };
        attempt().map_err(|error: io::Error| format!("cannot change {}: {error}", file.name()))
    }
}
