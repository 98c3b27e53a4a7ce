//! Keeps the manual and `.env.example` in step with the binary.

use std::collections::BTreeSet;

use crate::scene::*;

fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    regex::Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|groups| groups[1].to_lowercase().replace('_', "-"))
        .collect()
}

fn flags() -> BTreeSet<String> {
    let help = Scene::new().run(&["--help"]).exits(0).stdout;
    has(&help, &["Examples:"]);
    &found(r"(?m)^ {2,6}(?:-\w, )?--([a-z-]+)", &help)
        - &["help", "version"].map(String::from).into()
}

#[test]
fn the_settings_page_has_a_row_for_every_flag_and_no_other() {
    assert_eq!(
        found(
            r"(?m)^\| `(?:-\w, )?--([a-z-]+)",
            include_str!("../../docs/settings.md")
        ),
        flags()
    );
}

#[test]
fn the_example_env_names_every_setting_and_changes_nothing() {
    let example = include_str!("../../.env.example");
    let per_call = [
        "file",
        "message",
        "json",
        "jsonl",
        "diff",
        "redo",
        "older-than",
        "completions",
        "tariff",
    ]
    .map(String::from)
    .into();
    let keys = ["api-key", "rewrite-key"].map(String::from).into();
    assert_eq!(
        found(r"(?m)^# CAVEMAN_(\w+)=", example),
        &(&flags() - &per_call) | &keys
    );
    let scene = Scene::new()
        .file(".env", example)
        .replies([crate::mock::say("ok")]);
    assert!(!scene.run(&["go"]).exits(0).stderr.contains(".env"));
}
