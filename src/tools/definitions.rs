//! The four tools as the model is told of them. Every word here is paid for in every request.

use serde_json::{Value, json};

use crate::model::message::ToolSpec;

pub const NAMES: [&str; 4] = ["read_file", "write_file", "edit_file", "run_command"];

pub fn specs() -> Vec<ToolSpec> {
    let string = json!({"type": "string"});
    let integer = json!({"type": "integer"});
    let boolean = json!({"type": "boolean"});
    vec![
        spec(
            "read_file",
            "Read a file, folder or ccr_ handle (cut text's original). offset, limit: lines from 1",
            json!({"path": string, "offset": integer, "limit": integer}),
            &["path"],
        ),
        spec(
            "write_file",
            "Create a file. force overwrites",
            json!({"path": string, "content": string, "force": boolean}),
            &["path", "content"],
        ),
        spec(
            "edit_file",
            "Replace one exact match, or all",
            json!({"path": string, "old": string, "new": string, "all": boolean}),
            &["path", "old", "new"],
        ),
        spec(
            "run_command",
            "Run a shell line of whitelisted dev tools",
            json!({"command": string}),
            &["command"],
        ),
    ]
}

fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        description: description.into(),
        parameters: object(properties, required),
    }
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}
