//! A run's moves, read from a journal or from another agent's recording.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::base::text::plain;
use crate::context::layers;
use crate::model::message::{Call, Reply};
use crate::model::text;
use crate::shell::kind;
use crate::state::event::{Event, OutputKind, Shown, Start};
use crate::state::journal;
use crate::state::store::Store;
use crate::tools::Output;

#[derive(Clone)]
pub enum Move {
    Reply(Reply),
    Result(Output),
    /// What happened to the conversation from outside, and happens to the replay alike.
    Event(Event),
}

pub struct Recording {
    pub start: Start,
    pub moves: Vec<Move>,
}

impl Recording {
    /// What was shortened in a journal's run is taken whole from the store.
    pub fn load(path: &Path, store: &Store) -> Result<Recording> {
        let text = plain(&std::fs::read(path)?);
        if text.starts_with("{\"version\":") {
            return of_journal(journal::parse(text.as_bytes())?, store);
        }
        of_trajectory(&serde_json::from_str(&text).context("it is not JSON")?)
    }

    pub fn replies(&self) -> impl Iterator<Item = &Reply> {
        self.moves.iter().filter_map(|recorded| match recorded {
            Move::Reply(reply) => Some(reply),
            _ => None,
        })
    }
}

fn of_journal(events: Vec<Event>, store: &Store) -> Result<Recording> {
    let mut start = Start::default();
    let mut moves = Vec::new();
    for event in events {
        match event {
            Event::Start(first) => start = first,
            Event::Reply { text, calls, .. } => moves.push(Move::Reply(Reply {
                text,
                calls,
                ..Reply::default()
            })),
            Event::Result(shown) => moves.push(Move::Result(whole_output(shown, store)?)),
            Event::Instruction(_) | Event::Notice(_) | Event::Escalate { .. } => {
                moves.push(Move::Event(event))
            }
            _ => {}
        }
    }
    Ok(Recording { start, moves })
}

fn whole_output(shown: Shown, store: &Store) -> Result<Output> {
    let mut output = Output {
        text: shown.text,
        kind: shown.kind,
        failed: shown.failed,
        ..Output::default()
    };
    if let Some(shortened) = shown.shortened {
        let path = store
            .path_of(&shortened.original)
            .context("an original is missing; check --state-dir")?;
        output.text = std::fs::read_to_string(path)?;
        output.trailer = shortened.trailer;
    }
    Ok(output)
}

/// `{"task", "steps": [{"text", "tool", "args", "output", "exit_code"}], "answer"}`
fn of_trajectory(run: &Value) -> Result<Recording> {
    let (Some(task), Some(steps)) = (run["task"].as_str(), run["steps"].as_array()) else {
        bail!("it is neither a journal nor an object with `task` and `steps`");
    };
    let mut moves = Vec::new();
    for (n, step) in steps.iter().enumerate() {
        let printed = text(&step["output"]);
        let (name, kind, printed) = match text(&step["tool"]) {
            "run" => (
                "run_command",
                kind::of_line(text(&step["args"]["command"])),
                printed,
            ),
            "read" => ("read_file", OutputKind::File, printed),
            "edit" => ("edit_file", OutputKind::Status, "ok"),
            "write" => ("write_file", OutputKind::Status, "ok"),
            other => bail!(
                "step {} has the tool `{other}`; the tools are run, read, edit and write",
                n + 1
            ),
        };
        let call = Call {
            id: format!("c{n}"),
            name: name.into(),
            arguments: step["args"].to_string(),
        };
        moves.push(Move::Reply(Reply {
            text: text(&step["text"]).into(),
            calls: vec![call],
            ..Reply::default()
        }));
        let mut output = Output {
            text: printed.into(),
            kind,
            ..Output::default()
        };
        if let Some(code) = step["exit_code"].as_i64().filter(|code| *code != 0) {
            output.trailer = format!("exit code {code}");
            output.failed = true;
        }
        moves.push(Move::Result(output));
    }
    moves.push(Move::Reply(Reply {
        text: text(&run["answer"]).into(),
        ..Reply::default()
    }));
    Ok(Recording {
        start: layers::bare_start(task),
        moves,
    })
}
