//! Judges a command line against the whitelist, following each `cd` to see where its paths lead.

use std::path::{Path, PathBuf};

use super::arguments::{Effect, effects};
use super::lexer;
use super::lexer::{Command, Item, Shape, Word, is_name};
use super::variables;
use super::whitelist;
use super::whitelist::{FOLDERS, HOOKS, listed};
use crate::base::workspace::{Workspace, resolve};

/// Wrappers around wrappers, and the folders that the shell might be in.
const MAX_NESTING: usize = 8;
const MAX_PLACES: usize = 32;

pub struct Policy {
    pub workspace: Workspace,
    /// From `--allow`: programs that run with any arguments.
    pub allowed: Vec<String>,
    /// The commands' `$TMPDIR`.
    pub temp: PathBuf,
    /// From `--allow-write`.
    pub writable: Vec<PathBuf>,
    pub read_only: bool,
}

#[derive(Debug)]
pub struct Refusal {
    pub reason: String,
    /// The flag that would let it run, if one would.
    pub flag: Option<String>,
}

impl From<String> for Refusal {
    fn from(reason: String) -> Refusal {
        Refusal { reason, flag: None }
    }
}

/// Every folder that the shell could be in. None stands for one that cannot be known.
type Places = Vec<Option<PathBuf>>;

impl Policy {
    pub fn check(&self, line: &str) -> Result<(), Refusal> {
        self.check_from(line, &self.workspace.root)
    }

    pub fn check_from(&self, line: &str, folder: &Path) -> Result<(), Refusal> {
        self.line(line, vec![Some(folder.into())], 0)
    }

    fn line(&self, line: &str, mut places: Places, nesting: usize) -> Result<(), Refusal> {
        let items =
            lexer::lex(line).map_err(|cause| format!("the line cannot be checked: {cause}"))?;
        if !items.iter().any(|item| matches!(item, Item::Command(_))) {
            return Err("the command is empty".to_owned().into());
        }
        // `skipped` holds where the shell still is if a `cd` in this `&&` chain failed or never ran.
        let (mut skipped, mut outer, mut in_loop) = (Places::new(), Vec::new(), false);
        for (at, item) in items.iter().enumerate() {
            match item {
                Item::Enter => outer.push((places.clone(), std::mem::take(&mut skipped))),
                Item::Leave => (places, skipped) = outer.pop().unwrap_or_default(),
                Item::Operator("&&") => {}
                Item::Operator("|") if !matches!(items.get(at.wrapping_sub(1)), Some(Item::Command(c)) if is_cd(c)) =>
                    {}
                Item::Operator(operator) => {
                    in_loop |= listed("do while until", operator);
                    places.append(&mut skipped);
                }
                Item::Command(command) => {
                    let before = places.clone();
                    let mut after = Places::new();
                    for command in variables::unrolled(command, &items[..at], &items) {
                        let mut from = before.clone();
                        self.command(&command, &mut from, nesting)?;
                        from.retain(|place| !after.contains(place));
                        after.append(&mut from);
                    }
                    places = after;
                    let alone = at == 0 && matches!(items.get(1), Some(Item::Operator(";")));
                    if places != before
                        && !(alone && places.iter().flatten().all(|place| place.is_dir()))
                    {
                        skipped.extend(before);
                        // Each round of a loop would start from another folder.
                        places.extend((in_loop && outer.is_empty()).then_some(None));
                    }
                }
            }
            if places.len() + skipped.len() > MAX_PLACES {
                (places, skipped) = (vec![None], Vec::new());
            }
        }
        Ok(())
    }

    fn command(
        &self,
        command: &Command,
        places: &mut Places,
        nesting: usize,
    ) -> Result<(), Refusal> {
        command
            .assignments
            .iter()
            .try_for_each(|word| self.assignment(word))?;
        command
            .writes
            .iter()
            .try_for_each(|word| self.path(word, places, false))?;
        self.program(&command.words, places, nesting)
    }

    fn program(&self, words: &[Word], places: &mut Places, nesting: usize) -> Result<(), Refusal> {
        let Some((program, args)) = words.split_first() else {
            return Ok(());
        };
        let typed = program.text.as_str();
        if program.shape != Shape::Literal || nesting > MAX_NESTING {
            return Err(format!(
                "the program `{typed}` is not known before it runs; name it directly"
            )
            .into());
        }
        let same = |allowed: &String| {
            allowed == typed
                || allowed.contains('/')
                    && Path::new(".").join(allowed) == Path::new(".").join(typed)
                    && typed.contains('/')
        };
        if typed != "cd" && self.allowed.iter().any(same) {
            return Ok(());
        }
        let (folder, name) = typed.rsplit_once('/').unwrap_or(("", typed));
        let trusted = name == typed
            || self.is_tool_folder(folder)
            || folder == "." && listed("gradlew mvnw", name);
        let refusal = |reason| Refusal {
            reason,
            flag: Some(format!("--allow {typed}")),
        };
        let rule = whitelist::rule(name).filter(|_| trusted);
        let rule = rule.ok_or_else(|| {
            refusal(format!(
                "`{typed}` is not on the whitelist. Allowed: {}",
                self.summary()
            ))
        })?;
        for effect in
            effects(name, rule, args).map_err(|cause| refusal(format!("`{typed}`: {cause}")))?
        {
            let own = |cause: Refusal| refusal(format!("`{typed}`: {}", cause.reason));
            match effect {
                Effect::Writes(path) => self.path(&path, places, false).map_err(own)?,
                Effect::Removes(path) => self.path(&path, places, true).map_err(own)?,
                Effect::Sets(assignment) => self.assignment(&assignment)?,
                Effect::Runs(inner) => {
                    // `command cd` moves the shell, and `env cd` does not.
                    let mut after = places.clone();
                    self.program(&inner, &mut after, nesting + 1)?;
                    places.extend((after != *places).then_some(None));
                }
                Effect::RunsLine(line) => self.line(&line, places.clone(), nesting + 1)?,
                Effect::Enters(folder) => {
                    let enter = |place: &Option<PathBuf>| {
                        resolve(&self.locate(&folder, place)?).filter(|_| folder.text != "-")
                    };
                    *places = places.iter().map(enter).collect();
                }
            }
        }
        Ok(())
    }

    fn summary(&self) -> String {
        self.allowed
            .iter()
            .map(String::as_str)
            .chain([whitelist::SUMMARY])
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn is_tool_folder(&self, folder: &str) -> bool {
        let inside = Path::new(folder)
            .strip_prefix(&self.workspace.root)
            .unwrap_or(Path::new(folder));
        FOLDERS
            .iter()
            .any(|known| Path::new(".").join(known) == Path::new(".").join(inside))
    }

    fn assignment(&self, word: &Word) -> Result<(), Refusal> {
        let (name, value) = word.text.split_once('=').unwrap_or_default();
        // Toolchains under the home folder, which commands cannot write, do not change what a listed name means.
        let installed = |folder: &str| {
            folder.starts_with(['$', '~']) && folder.ends_with("/bin") && !folder.contains("..")
        };
        let in_home = |folder: &str| {
            (folder.starts_with("$HOME/") || folder.starts_with("~/")) && installed(folder)
        };
        let system = |folder: &str| {
            (folder.starts_with("/usr/") || folder.starts_with("/opt/")) && !folder.contains("..")
        };
        let fine = |folder: &str| {
            folder == "$PATH"
                || in_home(folder)
                || system(folder)
                || self.is_tool_folder(folder.trim_start_matches("$PWD/"))
        };
        let inert = (name.ends_with("PAGER") || name.ends_with("EDITOR"))
            && listed("cat true :", value)
            || value.is_empty() && name == "IFS";
        // POSIX shells read ENV only when interactive, and apps use it for words such as `test`.
        match name {
            "ENV" if is_name(value) => Ok(()),
            _ if !is_name(name) => {
                Err(format!("`{}` does not set a plain variable", word.text).into())
            }
            "PATH" if value.split(':').all(fine) => Ok(()),
            _ if name == "PATH" || listed(HOOKS, name) && !inert => Err(format!(
                "setting {name} to this would change what allowed programs run or where they write"
            )
            .into()),
            _ => Ok(()),
        }
    }

    /// Where a word leads from `place`, if that can be known.
    fn locate(&self, word: &Word, place: &Option<PathBuf>) -> Option<PathBuf> {
        let text = word.text.as_str();
        let (start, rest) = text.split_once('/').unwrap_or((text, ""));
        let (base, rest) = match start {
            _ if word.shape < Shape::Quoted => (
                if text.starts_with('/') {
                    "/".into()
                } else {
                    place.clone()?
                },
                text,
            ),
            "$TMPDIR" => (self.temp.clone(), rest),
            "$PWD" => (place.clone()?, rest),
            _ => (place.clone()?, text),
        };
        // Patterns can spell `..` in many ways, and all of them have a dot next to a special character.
        let spells_parent = [
            ".*/", ".?/", ".[", "?./", "]./", "]/", "{.", ",.", ".{", ".,", ".}", "{/", ",/", "{~",
            ",~", ",-", "{-",
        ];
        let hidden = rest.contains('$') && word.shape >= Shape::Quoted
            || word.shape != Shape::Literal
                && spells_parent.iter().any(|piece| rest.contains(piece))
            || word.shape == Shape::Open
                && rest.starts_with('{')
                && rest.contains("}/")
                && (rest.contains("{,") || rest.contains(",}"));
        (!hidden).then(|| base.join(rest))
    }

    fn path(&self, word: &Word, places: &Places, removes: bool) -> Result<(), Refusal> {
        let text = &word.text;
        if listed("/dev/null /dev/stdout /dev/stderr /dev/fd/63", text) && !removes {
            return Ok(());
        }
        for place in places {
            let unknown = || {
                format!(
                    "where {text} leads is not known before it runs; name a path in the project"
                )
            };
            let path = self
                .locate(word, place)
                .and_then(|path| resolve(&path))
                .ok_or_else(unknown)?;
            let cause = match self.workspace.locate(&path) {
                _ if path.starts_with(&self.temp) => continue,
                _ if self.read_only => "cannot be changed in a read-only run",
                Ok(inside) if inside.is_in_git() => "is git's own",
                Ok(inside)
                    if removes && word.shape > Shape::Literal && may_match_git(inside.name()) =>
                {
                    "could match .git; name the files"
                }
                Ok(inside) if removes && inside.name().chars().all(|c| c == '*') => {
                    "is the whole project"
                }
                Ok(_) => continue,
                Err(_) if self.writable.iter().any(|folder| path.starts_with(folder)) => continue,
                Err(_) => "is outside the project; scratch files go in $TMPDIR",
            };
            return Err(format!("{text} {cause}").into());
        }
        Ok(())
    }
}

fn may_match_git(pattern: &str) -> bool {
    let start = &pattern[..pattern.find(['*', '?', '[']).unwrap_or(0)];
    start.starts_with('.') && ".git".starts_with(start)
}

fn is_cd(command: &Command) -> bool {
    command.words.first().is_some_and(|word| word.text == "cd")
}

#[cfg(test)]
mod tests;
