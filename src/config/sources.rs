//! Looks a setting up: the flag, then the environment, then `./.env`, which is read privately and never exported.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use clap::ArgMatches;

use super::flags;
use super::flags::Reach;
use crate::base::disk;
use crate::shell::KEY_VARIABLES;

/// Names that count without the prefix too.
const BARE: [&str; 3] = ["API_URL", "API_KEY", "MODEL"];

#[derive(Clone)]
pub struct Given {
    pub value: String,
    /// As the user wrote it, for messages.
    pub source: String,
    pub in_dotenv: bool,
}

pub struct Sources {
    matches: ArgMatches,
    /// Caveman's own names in `.env`.
    own: HashMap<String, String>,
    /// All of `.env`, roughly read, so that its secrets can be masked.
    pub project_variables: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

impl Sources {
    pub fn new(matches: ArgMatches) -> Sources {
        Sources {
            matches,
            own: HashMap::new(),
            project_variables: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn load_dotenv(&mut self) -> Result<()> {
        // It may be missing, or a Python environment's folder.
        let Ok(Some(bytes)) = disk::load(Path::new(".env")) else {
            return Ok(());
        };
        if let Some(cause) = disk::not_text(&bytes) {
            self.warnings.push(format!(".env is ignored: {cause}"));
            return Ok(());
        }
        let text = String::from_utf8_lossy(&bytes);
        let assignments = assignments(text.trim_start_matches('\u{feff}'));
        let rough = |raw: &str| match raw.chars().next() {
            Some(quote @ ('"' | '\'')) => raw[1..]
                .rsplit_once(quote)
                .map_or(&raw[1..], |(inside, _)| inside)
                .to_owned(),
            _ => raw.split(" #").next().unwrap_or_default().trim().to_owned(),
        };
        // Apps use API_URL and API_KEY for their own ends.
        let sets_model = assignments
            .iter()
            .any(|(name, raw)| ["MODEL", "CAVEMAN_MODEL"].contains(name) && !rough(raw).is_empty());
        for (name, raw) in assignments {
            self.project_variables.push((name.into(), rough(&raw)));
            let setting = flags::settings().find(|setting| flags::variable(setting.name) == name);
            let is_key = KEY_VARIABLES.contains(&name);
            let widens = name == "CAVEMAN_SANDBOX" && rough(&raw) == "off";
            match setting {
                _ if rough(&raw).is_empty() || BARE.contains(&name) && !sets_model => {}
                Some(setting) if setting.reach != Reach::Project || widens => {
                    self.warnings.push(format!(
                        "{name} in .env is ignored, since a project may not set it; use --{}",
                        setting.name
                    ));
                }
                // A vendor's key may be the app's, and no reason to stop if it cannot be read.
                None if is_key && !name.starts_with("CAVEMAN_") && !BARE.contains(&name) => {
                    self.own
                        .extend(exact(name, &raw).ok().map(|value| (name.to_owned(), value)));
                }
                None if !is_key && !BARE.contains(&name) => {
                    self.warnings.extend(
                        name.starts_with("CAVEMAN_")
                            .then(|| format!("{name} in .env is not a setting; see --help")),
                    );
                }
                _ => drop(self.own.insert(name.into(), exact(name, &raw)?)),
            }
        }
        Ok(())
    }

    /// The words of the command line before and after `--`.
    pub fn words(&self) -> (Vec<String>, Vec<String>) {
        (self.flags("words"), self.flags("literal"))
    }

    pub fn flags(&self, name: &str) -> Vec<String> {
        let values = self.matches.try_get_many::<String>(name).ok().flatten();
        values.into_iter().flatten().cloned().collect()
    }

    /// Whether the flag is on the command line.
    pub fn has_flag(&self, name: &str) -> bool {
        self.matches.value_source(name) == Some(clap::parser::ValueSource::CommandLine)
    }

    /// The settings on the command line, as shell text. Without them, a resumed run could spend more, be less
    /// confined, or go to another host. A value that may hold a password is left for the person to fill in.
    pub fn repeated_flags(&self) -> String {
        let mut text = String::new();
        for setting in flags::settings()
            .filter(|setting| setting.reach != Reach::Flag && self.has_flag(setting.name))
        {
            let (name, values) = (setting.name, self.flags(setting.name));
            if values.is_empty() {
                text += &format!(" --{name}");
            }
            for value in values {
                let is_private = matches!(name, "header" | "extra-body")
                    || name.ends_with("url") && value.contains(['@', '?']);
                text += &format!(
                    " --{name} '{}'",
                    if is_private {
                        "...".into()
                    } else {
                        value.replace('\'', r"'\''")
                    }
                );
            }
        }
        text
    }

    /// The first of these variables that is set, in the environment or else in `.env`.
    pub fn variable(&self, names: &[&str]) -> Option<Given> {
        let given = |value: &str, source, in_dotenv| {
            (!value.trim().is_empty()).then(|| Given {
                value: value.trim().into(),
                source,
                in_dotenv,
            })
        };
        let in_environment = names
            .iter()
            .find_map(|name| given(&std::env::var(name).ok()?, name.to_string(), false));
        in_environment.or_else(|| {
            names
                .iter()
                .find_map(|name| given(self.own.get(*name)?, format!("{name} in .env"), true))
        })
    }

    pub fn get(&self, name: &str) -> Option<Given> {
        if let Some(value) = self.flags(name).pop() {
            return Some(Given {
                value,
                source: format!("--{name}"),
                in_dotenv: false,
            });
        }
        let prefixed = flags::variable(name);
        let bare = BARE
            .into_iter()
            .find(|bare| prefixed.strip_prefix("CAVEMAN_") == Some(bare));
        self.variable(
            &[prefixed.as_str()]
                .into_iter()
                .chain(bare)
                .collect::<Vec<_>>(),
        )
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|given| given.value)
    }

    /// A repeatable setting. In a variable, its values are parted by any of `separators`.
    pub fn list(&self, name: &str, separators: &[char]) -> Vec<String> {
        if self.has_flag(name) {
            return self.flags(name);
        }
        let joined = self.text(name).unwrap_or_default();
        joined
            .split(separators)
            .map(str::trim)
            .filter(|value| !value.is_empty())
            .map(String::from)
            .collect()
    }

    /// `wanted` finishes the sentence "it must be".
    pub fn parsed<T>(
        &self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let parse = |given: Given| {
            parse(&given.value)
                .ok_or_else(|| anyhow!("{} must be {wanted}, not `{}`", given.source, given.value))
        };
        self.get(name).map(parse).transpose()
    }

    pub fn number<T: FromStr + PartialOrd + Copy>(
        &self,
        name: &str,
        wanted: &str,
        range: std::ops::RangeInclusive<T>,
    ) -> Result<Option<T>> {
        self.parsed(name, wanted, |text| {
            text.parse().ok().filter(|number| range.contains(number))
        })
    }

    pub fn switch(&self, name: &str) -> Result<bool> {
        let truth = |text: &str| match text.to_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        };
        Ok(self.has_flag(name) || self.parsed(name, "true or false", truth)?.unwrap_or(false))
    }
}

/// Each name with its value as written. A quoted value may span lines, which are then not assignments themselves.
fn assignments(text: &str) -> Vec<(&str, String)> {
    let (mut found, mut lines) = (Vec::new(), text.lines());
    while let Some(line) = lines.next() {
        let line = line.trim();
        let line = line
            .strip_prefix("export")
            .filter(|rest| rest.starts_with([' ', '\t']))
            .unwrap_or(line);
        let Some((name, raw)) = line.split_once('=').filter(|_| !line.starts_with('#')) else {
            continue;
        };
        let mut raw = raw.trim().to_owned();
        let open = raw
            .chars()
            .next()
            .filter(|quote| "\"'".contains(*quote) && !raw[1..].contains(*quote));
        if let Some(more) = open.and_then(|quote| {
            lines.clone().position(|line| {
                line.trim_end().ends_with(quote) && line.matches(quote).count() == 1
            })
        }) {
            lines
                .by_ref()
                .take(more + 1)
                .for_each(|line| raw.extend(["\n", line]));
        }
        found.push((name.trim(), raw));
    }
    found
}

/// The parser's own errors quote the line, which may hold a key, and it would expand `$` without a word.
fn exact(name: &str, raw: &str) -> Result<String> {
    if !raw.starts_with('\'')
        && raw
            .split(" #")
            .next()
            .unwrap_or_default()
            .replace("\\$", "")
            .contains('$')
    {
        bail!("{name} in .env holds a $, which is never expanded; put the value in single quotes");
    }
    let parsed = dotenvy::from_read_iter(format!("{name}={raw}").as_bytes())
        .next()
        .and_then(Result::ok);
    parsed
        .map(|(_, value)| value)
        .ok_or_else(|| anyhow!("{name} in .env cannot be read; put the value in single quotes"))
}
