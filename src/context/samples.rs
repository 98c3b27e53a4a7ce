//! Histories and settings for tests.

use serde_json::{Value, json};

use super::history::History;
use super::{ContextSettings, Mode};
use crate::cache::Plan;
use crate::cache::ledger::{CacheResult, LedgerEntry};
use crate::model::catalogue::ModelFacts;
use crate::model::message::{Call, Purpose, Usage};
use crate::state::event::{Event, OutputKind, Shown, Start};

pub const CLAUDE: &str = "claude-sonnet-5-5";

pub fn settings(model: &str) -> ContextSettings {
    ContextSettings {
        model: model.into(),
        facts: ModelFacts::of(model, None),
        max_turns: 20,
        max_output: 4096,
        max_output_after_cut: 4096,
        window: None,
        marks: true,
        rewrite: Mode::Auto,
        theta: 500,
        rewriter_price: None,
        compact: Mode::Auto,
        history_limit: 8000,
    }
}

pub fn rows(count: usize, name: &str) -> String {
    (0..count)
        .map(|n| format!("{name} row {n} holds nothing of note\n"))
        .collect()
}

pub fn started() -> History {
    History::of([Event::Start(Start {
        task: "work".into(),
        ..Start::default()
    })])
}

pub fn billed(model: &str, purpose: Purpose, usage: Usage) -> LedgerEntry {
    LedgerEntry {
        turn: 1,
        purpose,
        model: model.into(),
        usage,
        estimated: false,
        cache: CacheResult::Miss,
        plan: Plan::default(),
        cost_usd: None,
    }
}

/// Books a turn that was sent at `time`, and that the provider counted as `usage`.
pub fn sent(history: &mut History, model: &str, time: u64, usage: Usage) {
    history.apply(&Event::Request {
        time,
        entry: billed(model, Purpose::Turn, usage),
    });
}

pub fn called(history: &mut History, name: &str, arguments: Value) {
    let call = Call {
        id: "c".into(),
        name: name.into(),
        arguments: arguments.to_string(),
    };
    history.apply(&Event::Reply {
        text: String::new(),
        opaque: None,
        calls: vec![call],
    });
}

pub fn answered(history: &mut History, kind: OutputKind, text: &str, failed: bool) {
    history.apply(&Event::Result(Shown {
        text: text.into(),
        failed,
        kind,
        ..Shown::default()
    }));
}

pub fn tested(history: &mut History, command: &str, output: &str, failed: bool) {
    called(history, "run_command", json!({"command": command}));
    answered(history, OutputKind::Test, output, failed);
}
