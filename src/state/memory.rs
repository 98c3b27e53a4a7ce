//! What `--memory` keeps of a project's finished tasks. No model is called for it.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::journal::project_key;
use crate::context::history::History;
use crate::model::{items, text};

/// The most that memory adds to the task layer.
const LOADED_BYTES: usize = 2000;

fn file(state_dir: &Path, project: &Path) -> PathBuf {
    state_dir
        .join("memory")
        .join(format!("{}.jsonl", project_key(project)))
}

pub fn save(state_dir: &Path, history: &History, answer: &str) -> io::Result<()> {
    let short = |text: &str, bytes| {
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.len() <= bytes {
            line
        } else {
            format!("{}…", &line[..line.floor_char_boundary(bytes)])
        }
    };
    let files: Vec<_> = history
        .files_changed()
        .into_iter()
        .take(8)
        .map(|path| short(path, 80))
        .collect();
    let (run, task) = (&history.start.run, short(&history.start.request, 200));
    let record = json!({"version": 1, "run": run, "task": task, "answer": short(answer, 300), "files": files});
    fs::create_dir_all(state_dir.join("memory"))?;
    let mut file = OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(file(state_dir, Path::new(&history.start.project)))?;
    // One write, so that two runs cannot interleave; and a line end first, in case a kill tore the last record.
    file.write_all(format!("\n{record}").as_bytes())
}

/// The latest tasks, oldest first, as a part of the task layer.
pub fn load(state_dir: &Path, project: &Path) -> String {
    let saved = fs::read(file(state_dir, project)).unwrap_or_default();
    let mut lines = String::new();
    for record in saved
        .rsplit(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Value>(line).ok())
    {
        let files: String = items(&record["files"])
            .iter()
            .map(|path| format!(" [{}]", text(path)))
            .collect();
        let line = format!(
            "\n- {} => {}{files}",
            text(&record["task"]),
            text(&record["answer"])
        );
        if lines.len() + line.len() > LOADED_BYTES {
            break;
        }
        lines.insert_str(0, &line);
    }
    if lines.is_empty() {
        lines
    } else {
        format!("\n\nEarlier tasks here, already done:{lines}")
    }
}
