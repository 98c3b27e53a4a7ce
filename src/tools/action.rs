//! The four tool definitions, and a call's arguments checked against them.

use serde_json::{Map, Value, json};

use super::page::Span;
use crate::model::message::{Call, ToolSpec};

/// Name, description, and each argument with its type. Those after the last required one are optional.
/// Every word here is paid for in every request.
type Definition = (
    &'static str,
    &'static str,
    &'static [(&'static str, &'static str)],
    usize,
);
const TOOLS: [Definition; 4] = [
    (
        "read_file",
        "Read a file, folder or ccr_ handle (cut text's original). offset, limit: lines from 1",
        &[
            ("path", "string"),
            ("offset", "integer"),
            ("limit", "integer"),
        ],
        1,
    ),
    (
        "write_file",
        "Create a file. force overwrites",
        &[
            ("path", "string"),
            ("content", "string"),
            ("force", "boolean"),
        ],
        2,
    ),
    (
        "edit_file",
        "Replace one exact match, or all",
        &[
            ("path", "string"),
            ("old", "string"),
            ("new", "string"),
            ("all", "boolean"),
        ],
        3,
    ),
    (
        "run_command",
        "Run a shell line of whitelisted dev tools",
        &[("command", "string")],
        1,
    ),
];

pub fn specs() -> Vec<ToolSpec> {
    let spec = |(name, description, arguments, required): Definition| {
        let properties: Map<_, _> = arguments
            .iter()
            .map(|(name, kind)| (name.to_string(), json!({"type": kind})))
            .collect();
        let required: Vec<_> = arguments[..required].iter().map(|(name, _)| name).collect();
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        ToolSpec {
            name: name.into(),
            description: description.into(),
            parameters,
        }
    };
    TOOLS.map(spec).into()
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Read {
        path: String,
        span: Span,
    },
    Write {
        path: String,
        content: String,
        force: bool,
    },
    Edit {
        path: String,
        old: String,
        new: String,
        all: bool,
    },
    Run {
        command: String,
    },
}

impl Action {
    /// The error tells the model what is wrong with its call.
    pub fn of(call: &Call) -> Result<Action, String> {
        let Some((name, _, arguments, required)) = TOOLS.iter().find(|tool| tool.0 == call.name)
        else {
            return Err(format!(
                "there is no tool `{}`; use {}",
                call.name,
                TOOLS.map(|tool| tool.0).join(", ")
            ));
        };
        let input: Map<String, Value> =
            serde_json::from_str(&call.arguments).map_err(|error| match error.is_eof() {
                true => CUT_OFF.to_owned(),
                false => format!("the arguments are not a valid JSON object: {error}"),
            })?;
        let given = |key: &str| input.get(key).filter(|value| !value.is_null());
        let text = |key: &str| match given(key) {
            Some(Value::String(text)) => Ok(text.clone()),
            Some(_) => Err(format!("`{key}` must be a string")),
            None => {
                let needed: Vec<_> = arguments[..*required]
                    .iter()
                    .map(|(name, _)| *name)
                    .collect();
                Err(format!(
                    "`{key}` is missing; {name} needs {}",
                    needed.join(", ")
                ))
            }
        };
        // Small models put numbers and truth values in quotes, which is not worth a turn.
        let loose = |key: &str| {
            given(key).map(|value| value.as_str().map_or(value.to_string(), str::to_lowercase))
        };
        let flag = |key: &str| {
            loose(key).map_or(Ok(false), |text| {
                text.parse()
                    .map_err(|_| format!("`{key}` must be true or false"))
            })
        };
        let number = |key: &str| {
            let parse = |text: String| {
                text.trim_end_matches(".0")
                    .parse()
                    .map_err(|_| format!("`{key}` must be a whole number from 1"))
            };
            loose(key).map(parse).transpose()
        };
        Ok(match *name {
            "read_file" => {
                let span = Span {
                    offset: number("offset")?,
                    limit: number("limit")?,
                    column: number("column")?,
                };
                Action::Read {
                    path: text("path")?,
                    span,
                }
            }
            "write_file" => Action::Write {
                path: text("path")?,
                content: text("content")?,
                force: flag("force")?,
            },
            "edit_file" => Action::Edit {
                path: text("path")?,
                old: text("old")?,
                new: text("new")?,
                all: flag("all")?,
            },
            _ => Action::Run {
                command: text("command")?,
            },
        })
    }

    /// The file that it changes.
    pub fn target(&self) -> Option<&str> {
        match self {
            Action::Write { path, .. } | Action::Edit { path, .. } => Some(path),
            _ => None,
        }
    }
}

pub const CUT_OFF: &str = "the call was cut off, so its arguments are not valid JSON and it did not run; write in smaller parts";

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Action::Read { path, .. } => write!(f, "read {path}"),
            Action::Write { path, .. } => write!(f, "write {path}"),
            Action::Edit { path, .. } => write!(f, "edit {path}"),
            Action::Run { command } => write!(f, "run {command}"),
        }
    }
}
