//! What a call asks for, once its arguments are checked.

use std::time::Duration;

use serde_json::Value;

use super::arguments::Arguments;
use super::definitions::NAMES;
use super::page::Span;
use crate::model::message::Call;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// With `names`, those definitions are read in place of a span.
    Read {
        path: String,
        span: Span,
        names: Vec<String>,
    },
    Write {
        path: String,
        content: String,
        mode: WriteMode,
    },
    Edit {
        path: String,
        edits: Vec<Replacement>,
    },
    Run(CommandCall),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WriteMode {
    Create,
    Overwrite,
    Append,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Replacement {
    pub old: String,
    /// The replaced text runs on from `old` through the next match of this.
    pub to: Option<String>,
    pub new: String,
    pub all: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CommandCall {
    pub line: String,
    pub folder: Option<String>,
    pub timeout: Option<Duration>,
    /// This is the final check, and the run ends with these words if it passes.
    pub answer: Option<String>,
}

impl Action {
    /// The error tells the model what is wrong with its call.
    pub fn of(call: &Call) -> Result<Action, String> {
        let read_arguments = match call.name.as_str() {
            "read_file" => read,
            "write_file" => write,
            "edit_file" => edit,
            "run_command" => run,
            other => {
                return Err(format!(
                    "there is no tool `{other}`; use {}",
                    NAMES.join(", ")
                ));
            }
        };
        let mut arguments = Arguments::parse(&call.arguments)?;
        let action = read_arguments(&mut arguments)?;
        arguments.finish()?;
        Ok(action)
    }

    /// The file that it changes.
    pub fn target(&self) -> Option<&str> {
        match self {
            Action::Write { path, .. } | Action::Edit { path, .. } => Some(path),
            _ => None,
        }
    }
}

fn read(arguments: &mut Arguments) -> Result<Action, String> {
    let path = arguments.text("path")?;
    let offset = arguments.number("offset")?;
    let mut limit = arguments.number("limit")?;
    if limit.is_none()
        && let Some(last) = arguments.number("end_line")?
    {
        let lines = (last + 1).saturating_sub(offset.unwrap_or(1));
        limit = Some(lines.max(1));
    }
    let span = Span {
        offset,
        limit,
        column: arguments.number("column")?,
    };
    let names = match arguments.take("names") {
        None => Vec::new(),
        Some(Value::String(names)) => names
            .split(',')
            .map(|name| name.trim().to_owned())
            .collect(),
        Some(list) => {
            serde_json::from_value(list).map_err(|_| "`names` must be a list of strings")?
        }
    };
    let names: Vec<String> = names
        .into_iter()
        .filter(|name: &String| !name.is_empty())
        .collect();
    if !names.is_empty() && span != Span::default() {
        return Err("give `names`, or `offset` and `limit`, but not both".into());
    }
    Ok(Action::Read { path, span, names })
}

fn write(arguments: &mut Arguments) -> Result<Action, String> {
    let path = arguments.text("path")?;
    let content = match arguments.take("content") {
        Some(Value::String(text)) => text,
        // Servers parse the text of a JSON file into a value.
        Some(value) => format!("{value:#}\n"),
        None => return Err("`content` is missing".into()),
    };
    let mode = match (arguments.flag("append")?, arguments.flag("force")?) {
        (true, _) => WriteMode::Append,
        (false, true) => WriteMode::Overwrite,
        (false, false) => WriteMode::Create,
    };
    Ok(Action::Write {
        path,
        content,
        mode,
    })
}

fn edit(arguments: &mut Arguments) -> Result<Action, String> {
    const NOT_A_LIST: &str = "`edits` must be a list of objects with old and new";
    let path = arguments.text("path")?;
    let listed = match arguments.take("edits") {
        None => Vec::new(),
        Some(Value::String(text)) => serde_json::from_str(&text).map_err(|_| NOT_A_LIST)?,
        Some(Value::Object(only)) => vec![only],
        Some(list) => serde_json::from_value(list).map_err(|_| NOT_A_LIST)?,
    };
    let mut edits = Vec::new();
    // One edit may stand beside `path`, with no list.
    if listed.is_empty() || arguments.has("old") {
        edits.push(replacement(arguments)?);
    }
    for object in listed {
        let mut fields = Arguments::of(object)?;
        edits.push(replacement(&mut fields)?);
        fields.finish()?;
    }
    Ok(Action::Edit { path, edits })
}

fn replacement(fields: &mut Arguments) -> Result<Replacement, String> {
    Ok(Replacement {
        old: fields.text("old")?,
        to: fields.optional_text("to")?,
        new: fields.text("new")?,
        all: fields.flag("all")?,
    })
}

fn run(arguments: &mut Arguments) -> Result<Action, String> {
    let seconds = arguments
        .number("timeout")?
        .map(|seconds| Duration::from_secs(seconds as u64));
    let milliseconds = arguments
        .number("timeout_ms")?
        .map(|count| Duration::from_millis(count as u64));
    Ok(Action::Run(CommandCall {
        line: arguments.text("command")?,
        folder: arguments.optional_text("cwd")?,
        timeout: seconds.or(milliseconds),
        answer: arguments
            .optional_text("answer")?
            .filter(|answer| !answer.trim().is_empty()),
    }))
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Action::Read { path, names, .. } if !names.is_empty() => {
                write!(f, "read {path}: {}", names.join(", "))
            }
            Action::Read { path, .. } => write!(f, "read {path}"),
            Action::Write { path, .. } => write!(f, "write {path}"),
            Action::Edit { path, .. } => write!(f, "edit {path}"),
            Action::Run(CommandCall {
                line,
                folder: Some(folder),
                ..
            }) => write!(f, "run {line} (in {folder})"),
            Action::Run(command) => write!(f, "run {}", command.line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn action(name: &str, arguments: &str) -> Result<Action, String> {
        Action::of(&Call {
            id: String::new(),
            name: name.into(),
            arguments: arguments.into(),
        })
    }

    #[test]
    fn arguments_with_one_reading_mean_what_the_plain_ones_do() {
        let edit = r#"{"path":"a","edits":[{"old":"x\ty","new":"z\n","all":true}]}"#;
        let run = r#"{"command":"ls","cwd":"api","timeout":2}"#;
        for (name, plain, odd) in [
            (
                "edit_file",
                edit,
                r#"{"path":"a","old":"x\ty","new":"z\n","all":"True"}"#,
            ),
            (
                "edit_file",
                edit,
                r#"{"file_path":"a","old_string":"x\ty","new_string":"z\n","replace_all":true}"#,
            ),
            (
                "edit_file",
                edit,
                r#"{"path":"a","edits":[{"oldText":"x\ty","newText":"z\n","all":true,"to":""}]}"#,
            ),
            (
                "edit_file",
                edit,
                "{\"path\":\"a\",\n\"old\":\"x\ty\",\"new\":\"z\n\",\"all\":true}",
            ),
            ("edit_file", edit, &format!("{edit}{edit}")),
            ("edit_file", edit, &Value::from(edit).to_string()),
            (
                "run_command",
                run,
                r#"{"cmd":"ls","workdir":"api","timeout_ms":2000,"description":"List","answer":""}"#,
            ),
            (
                "read_file",
                r#"{"path":"a","offset":3,"limit":2}"#,
                r#"{"file":"a","start_line":"3","end_line":4}"#,
            ),
            (
                "write_file",
                r#"{"path":"a","content":"{\n  \"b\": 1.50\n}\n"}"#,
                r#"{"path":"a","content":{"b":1.50}}"#,
            ),
        ] {
            assert_eq!(action(name, odd), Ok(action(name, plain).unwrap()), "{odd}");
        }
    }

    #[test]
    fn an_argument_that_would_change_the_meaning_is_refused_by_name() {
        for (name, arguments, named) in [
            (
                "run_command",
                r#"{"command":"ls","env":{"A":"1"}}"#,
                "`env`",
            ),
            (
                "run_command",
                r#"{"command":"ls","cmd":"pwd"}"#,
                "`command` is given twice",
            ),
            (
                "run_command",
                r#"{"command":"ls"}{"command":"pwd"}"#,
                "exactly one",
            ),
            (
                "write_file",
                r#"{"path":"a","content":"eA==","encoding":"base64"}"#,
                "`encoding`",
            ),
            (
                "edit_file",
                r#"{"path":"a","edits":[{"old":"x","new":"y","regex":true}]}"#,
                "`regex`",
            ),
        ] {
            assert!(
                action(name, arguments).unwrap_err().contains(named),
                "{arguments}"
            );
        }
    }
}
