//! Reads a file in the syntax of `.env`, privately: nothing in it is exported, and `$` is never expanded.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::flags::{self, Scope};
use crate::base::secrets::Variable;
use crate::base::{disk, text};
use crate::shell::KEY_VARIABLES;

/// Names that count without the prefix too.
pub const BARE_NAMES: [&str; 3] = ["API_URL", "API_KEY", "MODEL"];

/// The variables, besides keys, that mean here what they mean to the vendors' SDKs.
pub const VENDOR_NAMES: [&str; 6] = [
    "OPENAI_BASE_URL",
    "ANTHROPIC_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    User,
    /// It may be a stranger.
    Project,
}

#[derive(Default)]
pub struct SettingsFile {
    /// For messages.
    pub name: String,
    /// Caveman's own names, with their exact values.
    pub own: HashMap<String, String>,
    /// Every assignment, roughly read, so that its secrets can be masked.
    pub variables: Vec<Variable>,
    pub warnings: Vec<String>,
}

struct Assignment<'a> {
    name: &'a str,
    /// As written, with its quotes and any comment.
    raw: String,
}

impl SettingsFile {
    /// What was read before a fault is kept, so that the error's own text can be masked.
    pub fn load(&mut self, path: &Path, author: Author) -> Result<()> {
        self.name = path.display().to_string();
        // It may be missing, or a Python environment's folder.
        let Ok(Some(bytes)) = disk::load(path) else {
            return Ok(());
        };
        if let Some(cause) = disk::not_text(&bytes) {
            self.warnings
                .push(format!("{} is ignored: {cause}", self.name));
            return Ok(());
        }
        let text = text::plain(&bytes);
        self.warn_of_half_assignments(&text);
        let mut assignments = assignments(&text);
        assignments.retain(|assignment| !rough(&assignment.raw).is_empty());
        for Assignment { name, raw } in &assignments {
            self.variables.push(Variable::new(name, rough(raw)));
        }
        // Apps use API_URL and API_KEY for their own ends.
        let sets_model = assignments
            .iter()
            .any(|assignment| ["MODEL", "CAVEMAN_MODEL"].contains(&assignment.name));
        for assignment in &assignments {
            let is_the_apps =
                author == Author::Project && BARE_NAMES.contains(&assignment.name) && !sets_model;
            if !is_the_apps {
                self.take(assignment, author)?;
            }
        }
        Ok(())
    }

    /// A limit that is written as in YAML would otherwise be no limit.
    fn warn_of_half_assignments(&mut self, text: &str) {
        for line in text.lines().map(str::trim) {
            let name = line.split([':', ' ', '\t']).next().unwrap_or_default();
            if !line.contains('=') && flags::with_variable(name).is_some() {
                self.warnings.push(format!(
                    "{name} in {} is ignored; write it as {name}=VALUE",
                    self.name
                ));
            }
        }
    }

    fn take(&mut self, assignment: &Assignment, author: Author) -> Result<()> {
        let (name, file) = (assignment.name, &self.name);
        let is_ours = name.starts_with("CAVEMAN_") || BARE_NAMES.contains(&name);
        let is_known = KEY_VARIABLES.contains(&name)
            || BARE_NAMES.contains(&name)
            || VENDOR_NAMES.contains(&name);
        match flags::with_variable(name) {
            Some(flag) if author == Author::Project && !project_may_set(flag.scope, assignment) => {
                self.warnings.push(format!(
                    "{name} in {file} is ignored, since a project may not set it; use --{}",
                    flag.name
                ));
                return Ok(());
            }
            None if !is_known => {
                if is_ours || author == Author::User {
                    self.warnings
                        .push(format!("{name} in {file} is not a setting; see --help"));
                }
                return Ok(());
            }
            _ => {}
        }
        match exact(assignment, file) {
            Ok(value) => drop(self.own.insert(name.into(), with_home(value))),
            // A vendor's key may be the app's, and no reason to stop. A gateway that is passed over would be.
            Err(_) if !is_ours && author == Author::Project && !name.contains("_URL") => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// As a shell would read it.
fn with_home(value: String) -> String {
    match (value.strip_prefix("~/"), std::env::var("HOME")) {
        (Some(rest), Ok(home)) => format!("{home}/{rest}"),
        _ => value,
    }
}

fn project_may_set(scope: Scope, assignment: &Assignment) -> bool {
    let widens = assignment.name == "CAVEMAN_SANDBOX" && rough(&assignment.raw) == "off";
    scope == Scope::Project && !widens
}

/// A quoted value may span lines, which are then not assignments themselves.
fn assignments(text: &str) -> Vec<Assignment<'_>> {
    let mut found = Vec::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let line = line.trim();
        let line = line
            .strip_prefix("export ")
            .or(line.strip_prefix("export\t"))
            .unwrap_or(line);
        let Some((name, raw)) = line.split_once('=').filter(|_| !line.starts_with('#')) else {
            continue;
        };
        let mut raw = raw.trim().to_owned();
        if let Some(quote) = opening_quote(&raw).filter(|quote| !raw[1..].contains(*quote)) {
            let closes =
                |line: &str| line.trim_end().ends_with(quote) && line.matches(quote).count() == 1;
            let more_lines = lines.clone().position(closes).map_or(0, |last| last + 1);
            for line in lines.by_ref().take(more_lines) {
                raw.extend(["\n", line]);
            }
        }
        found.push(Assignment {
            name: name.trim(),
            raw,
        });
    }
    found
}

fn opening_quote(raw: &str) -> Option<char> {
    raw.chars().next().filter(|first| "\"'".contains(*first))
}

/// The value without its quotes or its comment. Other programs' lines need not follow the parser's rules.
fn rough(raw: &str) -> &str {
    match opening_quote(raw) {
        Some(quote) => raw[1..]
            .rsplit_once(quote)
            .map_or(&raw[1..], |(inside, _)| inside),
        None => without_comment(raw).trim(),
    }
}

fn without_comment(raw: &str) -> &str {
    raw.split(" #").next().unwrap_or_default()
}

/// The parser's own errors quote the line, which may hold a key, and it would expand `$` without a word.
fn exact(Assignment { name, raw }: &Assignment, file: &str) -> Result<String> {
    if !raw.starts_with('\'') && without_comment(raw).replace("\\$", "").contains('$') {
        let cure = if raw.contains("HOME") {
            "write ~/ for your home folder"
        } else {
            "put the value in single quotes"
        };
        bail!("{name} in {file} holds a $, which is never expanded; {cure}");
    }
    match dotenvy::from_read_iter(format!("{name}={raw}").as_bytes()).next() {
        Some(Ok((_, value))) => Ok(value),
        _ => Err(anyhow!(
            "{name} in {file} cannot be read; put the value in single quotes"
        )),
    }
}
