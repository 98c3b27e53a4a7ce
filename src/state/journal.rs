//! The append-only file of a run's events, one JSON value to a line, and how a run is found again.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::event::Event;
use super::store::digest;
use super::version1;

const VERSION: u64 = 2;

/// Locked for as long as it is open, so that one run has one writer.
pub struct Journal {
    file: File,
    path: PathBuf,
    /// It names an older version, and must name this one before it gets an event that the older one does not know.
    is_outdated: bool,
    /// Why a write failed. Nothing may follow a torn line.
    broken: Option<String>,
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
        let path = folder.join(format!("{run}.jsonl"));
        let draft = path.with_extension("tmp");
        let mut file = OpenOptions::new()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        let _ = file.try_lock();
        file.write_all(header(VERSION).as_bytes())?;
        let mut journal = Journal {
            file,
            path,
            is_outdated: false,
            broken: None,
        };
        journal.append(start)?;
        fs::rename(draft, &journal.path)?;
        Ok(journal)
    }

    /// For a run of `project`, which no other process has open.
    pub fn reopen(path: &Path, project: &Path) -> Result<(Journal, Vec<Event>)> {
        let file = OpenOptions::new()
            .append(true)
            .open(path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        // A file system without locks is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("this run is still going in another process; wait for it, or stop it first");
        }
        let events = read(path)?;
        if !belongs_to(path, project)
            && let Some(Event::Start(start)) = events.first()
        {
            bail!("this run belongs to {}; go there first", start.project);
        }
        let bytes = fs::read(path)?;
        let whole = whole_lines(&bytes);
        if whole.len() < bytes.len() {
            file.set_len(whole.len() as u64)?;
        }
        let is_outdated = (1..VERSION).any(|older| bytes.starts_with(header(older).as_bytes()));
        Ok((
            Journal {
                file,
                path: path.into(),
                is_outdated,
                broken: None,
            },
            events,
        ))
    }

    pub fn append(&mut self, event: &Event) -> io::Result<()> {
        if self.broken.is_none() {
            self.broken = self.write(event).err().map(|error| error.to_string());
        }
        match &self.broken {
            Some(cause) => Err(io::Error::other(format!(
                "cannot write the journal ({cause}); check the space in --state-dir"
            ))),
            None => Ok(()),
        }
    }

    pub fn snapshot_file(&self) -> PathBuf {
        snapshot_file(&self.path)
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        if std::mem::take(&mut self.is_outdated) {
            // The two headers differ in one digit, and every line after it stays as it is.
            OpenOptions::new()
                .write(true)
                .open(&self.path)?
                .write_all(header(VERSION).as_bytes())?;
        }
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        self.file.write_all(&line)
    }
}

impl Drop for Journal {
    /// Closing is not enough: a program that is just being started shares the lock, and may outlive caveman.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

fn header(version: u64) -> String {
    format!("{}\n", json!({"version": version}))
}

pub fn read(path: &Path) -> Result<Vec<Event>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&bytes).with_context(|| format!("cannot use the journal {}", path.display()))
}

/// The events of any version, as today's.
pub fn parse(bytes: &[u8]) -> Result<Vec<Event>> {
    Ok(version1::migrate(parse_as_written(bytes)?))
}

fn parse_as_written(bytes: &[u8]) -> Result<Vec<Event>> {
    let numbered = whole_lines(bytes).split(|byte| *byte == b'\n').zip(1..);
    let mut lines = numbered.filter(|(line, _)| !line.is_empty());
    let header = lines
        .next()
        .and_then(|(line, _)| serde_json::from_slice::<Value>(line).ok());
    match header.and_then(|header| header["version"].as_u64()) {
        Some(1..=VERSION) => {}
        Some(version) => bail!(
            "its format is version {version}, and this caveman reads up to {VERSION}; upgrade caveman"
        ),
        None => bail!("it does not start with a format version"),
    }
    let mut events = Vec::new();
    for (line, number) in lines {
        let event = serde_json::from_slice(line);
        events.push(event.with_context(|| {
            format!("line {number} is damaged; restore it, or remove it and all later lines")
        })?);
    }
    if !matches!(events.first(), Some(Event::Start(_))) {
        bail!("it has no start; run the task again");
    }
    Ok(events)
}

/// A last line without its end is what a kill leaves, and never happened.
fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1)]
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
    let salt = RandomState::new().hash_one(now);
    format!("{:011x}-{:04x}", now.as_millis(), salt & 0xffff)
}

/// When the run began, which its id tells.
pub fn started(journal: &Path) -> SystemTime {
    let name = journal.file_name().unwrap_or_default().to_string_lossy();
    let milliseconds = name
        .split('-')
        .next()
        .and_then(|digits| u64::from_str_radix(digits, 16).ok());
    UNIX_EPOCH + Duration::from_millis(milliseconds.unwrap_or(0))
}

/// A time before that of every file made during the run. Files' times come from a coarser clock than its id.
pub fn before_its_files(journal: &Path) -> SystemTime {
    started(journal) - Duration::from_millis(10)
}

/// The journal of `run`, in any project; or of this project's latest run.
pub fn find(state_dir: &Path, project: &Path, run: Option<&str>) -> Result<PathBuf> {
    let state = state_dir.display();
    let Some(run) = run else {
        let latest = of_project(state_dir, project).pop();
        return latest.with_context(|| {
            format!(
                "this project has no run in {state}; run a task here first, or check --state-dir"
            )
        });
    };
    let mut candidates =
        files_in(&state_dir.join("runs")).map(|folder| folder.join(format!("{run}.jsonl")));
    let found = candidates.find(|path| !run.contains('/') && path.is_file());
    found.with_context(|| {
        format!("there is no run `{run}` in {state}; check the id and --state-dir")
    })
}

/// Oldest first.
pub fn of_project(state_dir: &Path, project: &Path) -> Vec<PathBuf> {
    all_in(&state_dir.join("runs").join(project_key(project)))
}

pub(super) fn all_in(folder: &Path) -> Vec<PathBuf> {
    let mut journals: Vec<_> = files_in(folder).collect();
    journals.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
    });
    journals.sort();
    journals
}

pub(super) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// Goes by the journal's folder, since the path inside it may have been masked.
pub fn belongs_to(journal: &Path, project: &Path) -> bool {
    journal
        .parent()
        .is_some_and(|folder| folder.ends_with(project_key(project)))
}

pub fn is_live(journal: &Path) -> bool {
    File::open(journal)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The runs of this project that may have been killed during a command.
pub fn killed(state_dir: &Path, project: &Path) -> Vec<PathBuf> {
    let files = files_in(&state_dir.join("runs").join(project_key(project)));
    let snapshots = files.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "tree")
    });
    snapshots
        .map(|path| path.with_extension("jsonl"))
        .filter(|journal| !is_live(journal))
        .collect()
}

pub(super) fn snapshot_file(journal: &Path) -> PathBuf {
    journal.with_extension("tree")
}

#[cfg(test)]
mod tests;
