//! What `--memory` keeps of a project's finished tasks. No model is called for it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::event::Start;
use super::journal::project_key;
use crate::base::disk;
use crate::base::text::one_line;

/// The most that memory adds to the task layer.
const LOADED_BYTES: usize = 2000;

#[derive(Serialize, Deserialize)]
struct FinishedTask {
    version: u32,
    run: String,
    task: String,
    answer: String,
    files: Vec<String>,
}

fn file(state_dir: &Path, project: &Path) -> PathBuf {
    state_dir
        .join("memory")
        .join(format!("{}.jsonl", project_key(project)))
}

pub fn save(
    state_dir: &Path,
    project: &Path,
    start: &Start,
    answer: &str,
    files: &[String],
) -> io::Result<()> {
    let record = FinishedTask {
        version: 1,
        run: start.run.clone(),
        task: one_line(&start.request, 200),
        answer: one_line(answer, 300),
        files: files
            .iter()
            .take(8)
            .map(|path| one_line(path, 80))
            .collect(),
    };
    // A line end first, in case a kill tore the last record.
    disk::append_private(
        &file(state_dir, project),
        &format!("\n{}", serde_json::to_string(&record)?),
    )
}

/// The latest tasks, oldest first, as a part of the task layer.
pub fn load(state_dir: &Path, project: &Path) -> String {
    let saved = fs::read(file(state_dir, project)).unwrap_or_default();
    let mut lines = String::new();
    for record in saved.rsplit(|byte| *byte == b'\n') {
        let Ok(FinishedTask {
            task,
            answer,
            files,
            ..
        }) = serde_json::from_slice(record)
        else {
            continue;
        };
        let files: String = files.iter().map(|path| format!(" [{path}]")).collect();
        let line = format!("\n- {task} => {answer}{files}");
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
