use super::*;
use crate::context::history::History;
use crate::model::message::Message;
use crate::state::record::RunRecord;

/// Written by the first release, with every kind of event. It must open in all later ones: never regenerate it.
const VERSION_1: &str = include_str!("../../../tests/fixtures/journal-v1.jsonl");

#[test]
fn a_version_1_journal_opens_whole() {
    let events = parse_as_written(VERSION_1.as_bytes()).unwrap();
    let kinds: std::collections::HashSet<_> = events.iter().map(std::mem::discriminant).collect();
    assert_eq!(
        (events.len(), kinds.len()),
        (VERSION_1.lines().count() - 1, 16)
    );
    for (event, line) in events.iter().zip(VERSION_1.lines().skip(1)) {
        assert_eq!(json!(event), serde_json::from_str::<Value>(line).unwrap());
    }
    let events = version1::migrate(events);
    let run = RunRecord::of(&events);
    let undone: Vec<_> = run
        .changes
        .net_of_undo()
        .into_iter()
        .map(|net| net.change.path.to_string())
        .collect();
    assert!(run.changes.net().is_empty() && undone == ["a.txt"]);
    let history = History::of(events);
    assert_eq!(
        (
            history.turns,
            history.ledger.len(),
            history.tripped,
            run.tally.denials.len()
        ),
        (3, 1, true, 1)
    );
    let texts = history
        .request(0)
        .messages
        .into_iter()
        .map(|message| match message {
            Message::User(text) => text.as_str(),
            Message::Step(step) => step.calls[0].1.text.as_str(),
        });
    let undone = "The user has undone all your file changes so far.";
    assert_eq!(
        texts.collect::<Vec<_>>(),
        [
            "fix it\n\nFiles: a.txt",
            "summary",
            "folded",
            "whole again",
            "nudge",
            undone,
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
    assert!(error(VERSION_1.replacen(":1}", ":3}", 1)).contains("upgrade caveman"));
}

#[test]
fn no_damage_makes_the_reader_panic_or_leaves_a_call_unanswered() {
    let lines: Vec<_> = VERSION_1.split_inclusive('\n').collect();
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
