use std::collections::HashSet;

use super::*;
use crate::context::history::History;
use crate::model::message::Message;
use crate::state::account::log;
use crate::state::ending::Status;
use crate::state::record::RunRecord;

/// Each has every kind of event of its version, and must open in all later releases: never regenerate them.
const VERSION_1: &str = include_str!("../../../tests/fixtures/journal-v1.jsonl");
const VERSION_2: &str = include_str!("../../../tests/fixtures/journal-v2.jsonl");

const UNDONE: &str = "The user has undone all your file changes so far.";

/// Checks that reading drops no field, and gives the events as today's.
fn open_whole(journal: &str, kinds_of_event: usize) -> Vec<Event> {
    let events = parse_as_written(journal.as_bytes()).unwrap();
    let kinds: HashSet<_> = events.iter().map(std::mem::discriminant).collect();
    assert_eq!(kinds.len(), kinds_of_event);
    assert_eq!(events.len(), journal.lines().count() - 1);
    for (event, line) in events.iter().zip(journal.lines().skip(1)) {
        assert_eq!(json!(event), serde_json::from_str::<Value>(line).unwrap());
    }
    version1::migrate(events)
}

/// Each message's words, or its first result.
fn texts(history: &History) -> Vec<&str> {
    let messages = history.request(0).messages.into_iter();
    messages
        .map(|message| match message {
            Message::User(text) => text.as_str(),
            Message::Step(step) => step.calls[0].1.text.as_str(),
        })
        .collect()
}

#[test]
fn a_version_1_journal_opens_whole() {
    let events = open_whole(VERSION_1, 16);
    let run = RunRecord::of(&events);
    assert!(run.changes.net().is_empty());
    assert_eq!(
        log::names(run.changes.net_of_undo().iter().map(|net| &net.change)),
        ["a.txt"]
    );
    assert_eq!(run.tally.denials.len(), 1);
    let history = History::of(events);
    assert_eq!(
        (history.turns, history.ledger.len(), history.tripped),
        (3, 1, true)
    );
    assert_eq!(
        texts(&history),
        [
            "fix it\n\nFiles: a.txt",
            "summary",
            "folded",
            "whole again",
            "nudge",
            UNDONE,
            "go on"
        ]
    );
}

#[test]
fn a_version_1_change_that_a_kill_left_without_its_result_is_closed() {
    let through_the_change: String = VERSION_1.split_inclusive('\n').take(8).collect();
    for rest in ["", "\"resume\"\n"] {
        let run = RunRecord::of(&parse((through_the_change.clone() + rest).as_bytes()).unwrap());
        assert!(run.changes.open_watch.is_none());
        assert_eq!(run.changes.files_changed(), ["a.txt"]);
    }
}

#[test]
fn a_version_2_journal_opens_whole() {
    let events = open_whole(VERSION_2, 22);
    let run = RunRecord::of(&events);
    assert_eq!(
        run.changes.files_changed(),
        ["a.txt", "caf\u{fffd}", "out/huge"]
    );
    assert_eq!((run.rung, &run.guards["protect"][0][..]), (1, "test/**"));
    let attempts: Vec<_> = run
        .tally
        .attempts
        .iter()
        .map(|attempt| (attempt.status, attempt.turns))
        .collect();
    assert_eq!(
        attempts,
        [(Some(Status::Blocked), 2), (Some(Status::TurnLimit), 3)]
    );
    let redone = "The user has brought your file changes back.";
    assert_eq!(
        texts(&History::of(events)),
        [
            "fix it\n\nFiles: a.txt",
            "summary",
            "folded",
            "whole again",
            "nudge",
            UNDONE,
            redone,
            "go on"
        ]
    );
}

#[test]
fn a_torn_last_line_never_happened_and_other_damage_is_named() {
    let whole = parse(VERSION_1.as_bytes()).unwrap();
    assert_eq!(
        parse(format!("{VERSION_1}{{\"notice\":\"ha").as_bytes()).unwrap(),
        whole
    );
    let error = |text: String| parse(text.as_bytes()).unwrap_err().to_string();
    assert!(error(VERSION_1.replacen("{\"reply\"", "{reply", 1)).contains("line 4 is damaged"));
    assert!(
        error(VERSION_1.replacen("{\"result\":{\"text", "{\"result\":{\"tixt", 1))
            .contains("is damaged")
    );
    assert!(error(VERSION_1.replacen(":1}", ":999}", 1)).contains("upgrade caveman"));
}

#[test]
fn no_damage_makes_the_reader_panic_or_leaves_a_call_unanswered() {
    let lines: Vec<_> = VERSION_1
        .split_inclusive('\n')
        .chain(VERSION_2.split_inclusive('\n').skip(1))
        .collect();
    let mut opened = 0;
    for (seed, mut rng) in crate::seeds(2000) {
        let rest = (0..rng.usize(..30)).map(|_| rng.choice(&lines[1..]).unwrap());
        let mut bytes = lines[..2]
            .iter()
            .chain(rest)
            .copied()
            .collect::<String>()
            .into_bytes();
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..bytes.len());
            bytes[at] = if bytes[at].is_ascii_digit() {
                rng.u8(b'0'..=b'9')
            } else {
                rng.u8(..)
            };
        }
        let Ok(events) = parse(&bytes) else { continue };
        assert!(RunRecord::of(&events).changes.files_changed().len() < 30);
        let history = History::of(events);
        assert!(
            history.tokens() > 0 && matches!(history.request(0).messages[0], Message::User(_)),
            "seed {seed}"
        );
        assert!(
            history
                .steps()
                .flat_map(|(_, step)| &step.calls)
                .all(|(_, outcome)| !outcome.text.is_empty()),
            "seed {seed}"
        );
        opened += 1;
    }
    assert!(opened > 500);
}

#[test]
fn a_closed_journal_reopens_while_a_child_process_still_has_its_file() {
    let state = tempfile::tempdir().unwrap();
    let project = Path::new("/project");
    let start = Event::Start(Default::default());
    let journal = Journal::create(state.path(), project, "run", &start).unwrap();
    let path = journal.path.clone();
    let _inherited = journal.file.try_clone().unwrap();
    assert!(Journal::reopen(&path, project).is_err());
    drop(journal);
    assert!(Journal::reopen(&path, project).is_ok());
}
