//! The variables that a command gets: the user's own, less the keys, plus a few that keep it from waiting for a person.

use std::path::Path;
use std::process::Command;

use crate::base::secrets::Secrets;

pub const KEY_VARIABLES: [&str; 9] = [
    "CAVEMAN_API_KEY",
    "API_KEY",
    "CAVEMAN_REWRITE_KEY",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
];

/// Tools that see these neither page, prompt nor watch. `TERM` and `NO_COLOR` stay as the user has them, because a
/// project's tests may check coloured output.
const UNATTENDED: [(&str, &str); 6] = [
    ("CI", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Or a timeout would lose what Python had buffered.
    ("PYTHONUNBUFFERED", "1"),
];

/// These make the shell run code that the whitelist never saw, or send `cd` elsewhere.
const SHELL_HOOKS: [&str; 4] = ["BASH_ENV", "SHELLOPTS", "CDPATH", "SSH_CLIENT"];

pub fn prepare(command: &mut Command, scratch: &Path, secrets: &Secrets) {
    for (name, value) in std::env::vars_os() {
        let holds_key = secrets.holds_key(&value.to_string_lossy());
        if holds_key || is_withheld(&name.to_string_lossy()) {
            command.env_remove(name);
        }
    }
    command.envs(UNATTENDED).env("TMPDIR", scratch);
}

fn is_withheld(name: &str) -> bool {
    let is_credential = KEY_VARIABLES.contains(&name) || name == "CAVEMAN_HEADER";
    let is_hook = name.starts_with("BASH_FUNC_") || SHELL_HOOKS.contains(&name);
    is_credential || is_hook
}
