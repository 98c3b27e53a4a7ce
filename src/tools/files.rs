//! The three file tools. A change is prepared first and committed after, so that the run can record it between.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::action::{Replacement, WriteMode};
use super::page::{Page, Span, page};
use super::reach::{Located, Reach};
use super::seen::SeenFiles;
use super::{Output, by_name, edit};
use crate::base::disk;
use crate::base::secrets::Secrets;
use crate::base::workspace::listing;
use crate::state::event::OutputKind;
use crate::state::store::{self, Store};

/// With less room than this, a page would be mostly its own note.
const LEAST_PAGE_BYTES: usize = 200;

pub struct Files {
    pub reach: Reach,
    store: Store,
    secrets: Secrets,
    run: String,
    seen: SeenFiles,
}

/// A file that has been loaded to be changed.
struct Opened {
    target: Located,
    /// None if it is new.
    old: Option<Vec<u8>>,
    /// Keeps another run from changing the project meanwhile. None where the file system has no locks.
    _lock: Option<File>,
}

pub struct PreparedChange {
    opened: Opened,
    new: Vec<u8>,
    /// Whether the model then knows all of the file.
    is_known: bool,
    output: Output,
}

impl PreparedChange {
    /// The file that it changes in the project, from the root. None for a scratch file.
    pub fn project_path(&self) -> Option<&str> {
        let Located { file, is_scratch } = &self.opened.target;
        (!is_scratch).then(|| file.name())
    }
}

impl Files {
    pub fn new(reach: Reach, store: Store, secrets: Secrets, run: &str) -> Files {
        Files {
            reach,
            store,
            secrets,
            run: run.into(),
            seen: SeenFiles::default(),
        }
    }

    /// `room` is the most bytes that it may give.
    pub fn read(
        &mut self,
        path: &str,
        span: Span,
        names: &[String],
        room: usize,
    ) -> Result<Output, String> {
        if room < LEAST_PAGE_BYTES {
            return Err("not read: this reply's results fill their room; ask again".into());
        }
        let cannot_read = |error: io::Error| format!("cannot read {path}: {error}");
        if store::name_in(path).is_some() {
            let original = self
                .store
                .path_of(path)
                .ok_or(format!("no original is stored as {path}"))?;
            let source = BufReader::new(disk::open(&original).map_err(cannot_read)?);
            let page = page(source, span, room, &self.secrets).map_err(cannot_read)?;
            return Ok(page_output(page, OutputKind::Original));
        }
        let located = self.reach.locate(path)?;
        let file = located.file.real();
        if !names.is_empty() {
            file.metadata().map_err(cannot_read)?;
            let text = self
                .secrets
                .mask(by_name::read(&self.reach.workspace, file, names)?);
            return Ok(Output {
                text,
                kind: OutputKind::View,
                ..Output::default()
            });
        }
        let page = self.page_of(file, span, room).map_err(cannot_read)?;
        if self.seen.note_page(file, &page) {
            self.note_shown(file);
        }
        Ok(page_output(page, OutputKind::File))
    }

    fn page_of(&self, file: &Path, span: Span, room: usize) -> io::Result<Page> {
        if file.is_dir() {
            return page(
                listing(file)?.join("\n").as_bytes(),
                span,
                room,
                &self.secrets,
            );
        }
        let mut source = BufReader::with_capacity(64 << 10, disk::open(file)?);
        if let Some(cause) = disk::not_text(source.fill_buf()?) {
            return Err(io::Error::other(cause));
        }
        page(source, span, room, &self.secrets)
    }

    /// Notes that the model has been shown all of a file.
    pub fn note_shown(&mut self, file: &Path) {
        if let (Ok(real), Ok(Some(bytes))) = (file.canonicalize(), disk::load(file)) {
            self.seen.note_whole(&real, &bytes);
        }
    }

    /// For a new attempt, whose model has seen nothing.
    pub fn forget_what_was_seen(&mut self) {
        self.seen = SeenFiles::default();
    }

    pub fn write(
        &mut self,
        path: &str,
        content: &str,
        mode: WriteMode,
    ) -> Result<PreparedChange, String> {
        let opened = self.open(path)?;
        let file = opened.target.file.real();
        self.refuse_stand_ins(opened.old.as_deref().unwrap_or_default(), content)?;
        let in_file = |cause| format!("{path}: {cause}");
        let (new, is_known) = match (&opened.old, mode) {
            (None, _) => (content.into(), true),
            (Some(old), WriteMode::Append) => (
                edit::append(old, content).map_err(in_file)?,
                self.seen.knows(file, old),
            ),
            // Nothing in a scratch file is the user's.
            (Some(_), _) if opened.target.is_scratch => (content.into(), true),
            (Some(_), WriteMode::Create) => {
                return Err(format!(
                    "{path} exists; use edit_file, or set force to overwrite it"
                ));
            }
            (Some(old), WriteMode::Overwrite) => {
                let new = edit::rewrite(old, content).map_err(in_file)?;
                self.seen
                    .refuse_blind_overwrite(file, old, content)
                    .map_err(in_file)?;
                (new, true)
            }
        };
        Ok(PreparedChange {
            opened,
            new,
            is_known,
            output: Output {
                text: "ok".into(),
                ..Output::default()
            },
        })
    }

    /// The edits that match are made even if others miss, so that the model does not have to write them again.
    pub fn edit(&mut self, path: &str, edits: &[Replacement]) -> Result<PreparedChange, String> {
        let opened = self.open(path)?;
        let old = opened
            .old
            .as_ref()
            .ok_or(format!("{path} does not exist; write_file makes new files"))?;
        let mut new = old.clone();
        let mut places = 0;
        let mut misses = Vec::new();
        for (edit, number) in edits.iter().zip(1..) {
            match self
                .refuse_stand_ins(&new, &edit.new)
                .and_then(|()| edit::replace(&new, edit))
            {
                Ok(edited) => {
                    new = edited.bytes;
                    places += edited.places;
                }
                Err(cause) if edits.len() == 1 => return Err(format!("{path}: {cause}")),
                Err(cause) => misses.push(format!("edit {number}: {cause}")),
            }
        }
        let mut output = Output {
            text: "ok".into(),
            ..Output::default()
        };
        if !misses.is_empty() {
            let (made, misses) = (edits.len() - misses.len(), misses.join("\n"));
            output = Output::error(&self.secrets.mask(format!(
                "{path}: {made} of {} edits were made; {misses}",
                edits.len()
            )));
        } else if places > edits.len() {
            output.text = format!("ok, {places} places");
        }
        let is_known = self.seen.knows(opened.target.file.real(), old);
        Ok(PreparedChange {
            opened,
            new,
            is_known,
            output,
        })
    }

    pub fn commit(&mut self, change: &PreparedChange) -> Result<Output, String> {
        let file = &change.opened.target.file;
        if change.opened.old.as_ref() != Some(&change.new) {
            disk::save(file.real(), &change.new, None, &self.run)
                .map_err(|error| format!("cannot change {}: {error}", file.name()))?;
        }
        if change.is_known {
            self.seen.note_whole(file.real(), &change.new);
        }
        Ok(change.output.clone())
    }

    /// Refuses text that holds one of caveman's own stand-ins, where the real text belongs.
    pub fn refuse_stand_ins(&self, old: &[u8], new: &str) -> Result<(), String> {
        if !new.contains("<<") {
            return Ok(());
        }
        let old = String::from_utf8_lossy(old);
        if let Some(name) = store::markers(new)
            .find(|name| !old.contains(name) && self.store.path_of(name).is_some())
        {
            return Err(format!(
                "refused: the text holds a marker of condensed output; read_file {name} gives the real text"
            ));
        }
        match self.secrets.added_mask(&old, new) {
            Some(mask) => Err(format!(
                "refused: {mask} hides a secret and would replace it; use edit_file on text without the mask"
            )),
            None => Ok(()),
        }
    }

    fn open(&self, path: &str) -> Result<Opened, String> {
        let target = self.reach.locate_to_change(path)?;
        let lock = File::open(&self.reach.workspace.root)
            .ok()
            .filter(|root| root.lock().is_ok());
        let old = disk::load(target.file.real())
            .map_err(|error| format!("cannot change {path}: {error}"))?;
        if let Some(cause) = old.as_deref().and_then(disk::not_text) {
            return Err(format!("cannot change {path}: {cause}"));
        }
        if target
            .file
            .real()
            .metadata()
            .is_ok_and(|found| found.permissions().readonly())
        {
            return Err(format!("cannot change {path}: it is read-only"));
        }
        Ok(Opened {
            target,
            old,
            _lock: lock,
        })
    }
}

fn page_output(page: Page, kind: OutputKind) -> Output {
    Output {
        text: page.text,
        kind,
        trailer: page.note,
        ..Output::default()
    }
}
