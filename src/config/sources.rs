//! Looks a setting up, in the order of trust: the flag, the environment, the project's `.env`, the user's own file.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow};
use clap::ArgMatches;
use clap::parser::ValueSource;

use super::dotenv::{Author, BARE_NAMES, SettingsFile, VENDOR_NAMES};
use super::flags::{self, Scope};
use crate::base::secrets::Variable;
use crate::shell::KEY_VARIABLES;
use crate::state::event::Guards;

#[derive(Clone)]
pub struct Given {
    pub value: String,
    /// As the user wrote it, for messages.
    pub source: String,
    /// From the project's `.env`, which a stranger may have written.
    pub in_dotenv: bool,
}

pub struct Sources {
    matches: ArgMatches,
    /// The guards of a run that is being resumed. They count as flags.
    pub remembered: Guards,
    project: SettingsFile,
    user: SettingsFile,
}

/// Caveman's folder under an XDG base directory, which is `usual` in the home folder unless `variable` moves it.
pub fn user_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let folder = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
    };
    let base = folder(variable).or_else(|| Some(folder("HOME")?.join(usual)))?;
    Some(base.join("caveman"))
}

impl Sources {
    pub fn new(matches: ArgMatches) -> Sources {
        Sources {
            matches,
            remembered: Guards::new(),
            project: SettingsFile::default(),
            user: SettingsFile::default(),
        }
    }

    pub fn load_files(&mut self) -> Result<()> {
        if let Some(folder) = user_folder("XDG_CONFIG_HOME", ".config") {
            self.user.load(&folder.join("env"), Author::User)?;
        }
        self.project.load(Path::new(".env"), Author::Project)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.user.warnings.iter().chain(&self.project.warnings)
    }

    /// All that the two files assign, whether it is caveman's or not.
    pub fn file_variables(&self) -> impl Iterator<Item = &Variable> {
        self.user.variables.iter().chain(&self.project.variables)
    }

    /// The values that the command line gives.
    pub fn flags(&self, name: &str) -> Vec<String> {
        if let Some(values) = self.remembered.get(name) {
            return values.clone();
        }
        let values = self.matches.try_get_many::<String>(name).ok().flatten();
        values.into_iter().flatten().cloned().collect()
    }

    pub fn has_flag(&self, name: &str) -> bool {
        self.remembered.contains_key(name)
            || self.matches.value_source(name) == Some(ValueSource::CommandLine)
    }

    /// The settings on the command line, as shell text. Without them, a resumed run could spend more, be less
    /// confined, or go to another host.
    pub fn repeated_flags(&self) -> String {
        let mut text = String::new();
        for flag in
            flags::all().filter(|flag| flag.scope != Scope::CommandLine && self.has_flag(flag.name))
        {
            // The run's prompt holds that file already.
            if flag.name != "instructions" {
                text += &as_shell_text(flag.name, &self.flags(flag.name));
            }
        }
        text
    }

    /// Each setting that is given, and where. No value is shown, since some are secrets.
    pub fn origins(&self) -> Vec<String> {
        let place = |given: Given| match given.source {
            flag if flag.starts_with("--") => "the command line".to_owned(),
            in_file if in_file.contains(" in ") => in_file,
            variable => format!("{variable} in the environment"),
        };
        let mut origins = Vec::new();
        for flag in flags::all().filter(|flag| flag.scope != Scope::CommandLine) {
            match self.get(flag.name) {
                Some(given) => origins.push(format!("--{} from {}", flag.name, place(given))),
                None if self.has_flag(flag.name) => {
                    origins.push(format!("--{} from the command line", flag.name))
                }
                None => {}
            }
        }
        for name in KEY_VARIABLES.iter().chain(&VENDOR_NAMES) {
            origins.extend(self.variable(&[name]).map(place));
        }
        origins
    }

    /// The first of these variables that is set, in the most trusted place that sets any.
    pub fn variable(&self, names: &[&str]) -> Option<Given> {
        self.variables(names).into_iter().next()
    }

    /// Every value that these variables have, most trusted first.
    pub fn variables(&self, names: &[&str]) -> Vec<Given> {
        let mut found = Vec::new();
        let mut add = |value: &str, source: String, in_dotenv| {
            if !value.trim().is_empty() {
                found.push(Given {
                    value: value.trim().into(),
                    source,
                    in_dotenv,
                });
            }
        };
        for name in names {
            add(
                &std::env::var(name).unwrap_or_default(),
                name.to_string(),
                false,
            );
        }
        for (file, in_dotenv) in [(&self.project, true), (&self.user, false)] {
            for name in names {
                let value = file.own.get(*name).map_or("", String::as_str);
                add(value, format!("{name} in {}", file.name), in_dotenv);
            }
        }
        found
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
        let bare = prefixed.trim_start_matches("CAVEMAN_");
        if BARE_NAMES.contains(&bare) {
            self.variable(&[&prefixed, bare])
        } else {
            self.variable(&[&prefixed])
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|given| given.value)
    }

    /// A repeatable setting. In a variable, its values are parted by any of `separators`.
    pub fn list(&self, name: &str, separators: &[char]) -> Vec<String> {
        if self.has_flag(name) {
            return self.flags(name);
        }
        split(&self.text(name).unwrap_or_default(), separators)
    }

    /// `wanted` finishes the sentence "it must be".
    pub fn parsed<T>(
        &self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(Given { value, source, .. }) = self.get(name) else {
            return Ok(None);
        };
        match parse(&value) {
            Some(parsed) => Ok(Some(parsed)),
            None => Err(anyhow!("{source} must be {wanted}, not `{value}`")),
        }
    }

    /// One of an enum's names.
    pub fn named<T: FromStr>(&self, name: &str, wanted: &str) -> Result<Option<T>> {
        self.parsed(name, wanted, |text| text.parse().ok())
    }

    pub fn number<T: FromStr + PartialOrd>(
        &self,
        name: &str,
        wanted: &str,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>> {
        self.parsed(name, wanted, |text| {
            text.parse().ok().filter(|number| range.contains(number))
        })
    }

    pub fn switch(&self, name: &str) -> Result<bool> {
        if self.has_flag(name) {
            return Ok(true);
        }
        let truth = |text: &str| match text.to_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        };
        Ok(self.parsed(name, "true or false", truth)?.unwrap_or(false))
    }
}

pub fn split(joined: &str, separators: &[char]) -> Vec<String> {
    let values = joined.split(separators).map(str::trim);
    values
        .filter(|value| !value.is_empty())
        .map(String::from)
        .collect()
}

/// A value that may hold a password is left for the person to fill in.
pub fn as_shell_text(name: &str, values: &[String]) -> String {
    if values.is_empty() {
        return format!(" --{name}");
    }
    let mut text = String::new();
    for value in values {
        let has_login = name.ends_with("url") && value.contains(['@', '?']);
        let is_private = has_login || name == "header" || name == "extra-body";
        let shown = if is_private {
            "...".into()
        } else {
            value.replace('\'', r"'\''")
        };
        text += &format!(" --{name} '{shown}'");
    }
    text
}
