//! The append-only file of a run's events, one JSON value to a line, and how a run is found again.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::event::Event;
use super::store::digest;

pub const VERSION: u64 = 1;

/// Locked for as long as it is open, so that one run has one writer.
pub struct Journal {
    file: File,
    /// Why a write failed. Nothing may follow a torn line.
    broken: Option<String>,
}

/// A name for a project's own files in the state directory.
pub fn project_key(project: &Path) -> String {
    digest(project.as_os_str().as_encoded_bytes())[..16].into()
}

/// Sorts by time, and differs between processes that start together, in different containers too.
pub fn new_run_id() -> String {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let salt = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), now);
    format!("{:011x}-{:04x}", now.as_millis(), salt & 0xffff)
}

/// The journal of `run`, in any project; or of this project's latest run.
pub fn find(state_dir: &Path, project: &Path, run: Option<&str>) -> Result<PathBuf> {
    let entries = |folder: PathBuf| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let (runs, state) = (state_dir.join("runs"), state_dir.display());
    match run {
        Some(run) => entries(runs)
            .map(|folder| folder.join(format!("{run}.jsonl")))
            .find(|path| !run.contains('/') && path.is_file())
            .with_context(|| format!("there is no run `{run}` in {state}; check the id and --state-dir")),
        None => entries(runs.join(project_key(project)))
            .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
            .max()
            .with_context(|| {
                format!("this project has no run in {state}; run a task here first, or check --state-dir")
            }),
    }
}

pub fn read(path: &Path) -> Result<Vec<Event>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&bytes).with_context(|| format!("cannot use the journal {}", path.display()))
}

/// A last line without its end is what a kill leaves, and never happened.
pub fn parse(bytes: &[u8]) -> Result<Vec<Event>> {
    let mut lines = bytes[..whole(bytes)]
        .split(|byte| *byte == b'\n')
        .zip(1..)
        .filter(|(line, _)| !line.is_empty());
    let header = lines
        .next()
        .and_then(|(line, _)| serde_json::from_slice::<Value>(line).ok());
    match header.and_then(|header| header["version"].as_u64()) {
        Some(VERSION) => {}
        Some(version) => bail!(
            "its format is version {version}, and this caveman reads {VERSION}; upgrade caveman"
        ),
        None => bail!("it does not start with a format version"),
    }
    let damaged =
        |number| format!("line {number} is damaged; restore it, or remove it and all later lines");
    let events =
        lines.map(|(line, number)| serde_json::from_slice(line).with_context(|| damaged(number)));
    let events: Vec<Event> = events.collect::<Result<_>>()?;
    if !matches!(events.first(), Some(Event::Start(_))) {
        bail!("it has no start; run the task again");
    }
    Ok(events)
}

fn whole(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1)
}

impl Journal {
    /// The file gets its name only once it holds `start`, so every journal that can be found can be read.
    pub fn create(
        state_dir: &Path,
        project: &Path,
        run: &str,
        start: &Event,
    ) -> io::Result<Journal> {
        let folder = state_dir.join("runs").join(project_key(project));
        fs::create_dir_all(&folder)?;
        let draft = folder.join(format!("{run}.tmp"));
        let file = OpenOptions::new()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        let mut journal = Journal { file, broken: None };
        let _ = journal.file.try_lock();
        writeln!(journal.file, "{}", json!({"version": VERSION}))?;
        journal.append(start)?;
        fs::rename(draft, folder.join(format!("{run}.jsonl")))?;
        Ok(journal)
    }

    /// For a run of `project`, which no other process has open.
    pub fn reopen(path: &Path, project: &Path) -> Result<(Journal, Vec<Event>)> {
        let file = OpenOptions::new()
            .append(true)
            .open(path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        // A file system without locks is no reason to refuse.
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            bail!("this run is still going in another process; wait for it, or stop it first");
        }
        let events = read(path)?;
        if let (false, Some(Event::Start(start))) = (belongs_to(path, project), events.first()) {
            bail!("this run belongs to {}; go there first", start.project);
        }
        file.set_len(whole(&fs::read(path)?) as u64)?;
        Ok((Journal { file, broken: None }, events))
    }

    pub fn append(&mut self, event: &Event) -> io::Result<()> {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        if self.broken.is_none() {
            self.broken = self
                .file
                .write_all(&line)
                .err()
                .map(|error| error.to_string());
        }
        match &self.broken {
            Some(cause) => Err(io::Error::other(format!(
                "cannot write the journal ({cause}); check the space in --state-dir"
            ))),
            None => Ok(()),
        }
    }
}

/// Goes by the journal's folder, since the path inside it may have been masked.
pub fn belongs_to(journal: &Path, project: &Path) -> bool {
    journal
        .parent()
        .is_some_and(|folder| folder.ends_with(project_key(project)))
}

#[cfg(test)]
mod tests;
