//! The four tools as the model is told of them. Every word here is paid for in every request.

use serde_json::{Value, json};

use crate::model::message::ToolSpec;

pub const NAMES: [&str; 4] = ["read_file", "write_file", "edit_file", "run_command"];

pub fn specs() -> Vec<ToolSpec> {
    let string = json!({"type": "string"});
    let integer = json!({"type": "integer"});
    let boolean = json!({"type": "boolean"});
    let edit = object(
        json!({"old": string, "to": string, "new": string, "all": boolean}),
        &["old", "new"],
    );
    vec![
        spec(
            "read_file",
            "Read a file, folder or ccr_ handle. offset, limit: lines. names: only these definitions (a,B.c), from a file or any folder",
            json!({"path": string, "offset": integer, "limit": integer, "names": string}),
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
            "Replace old's one exact match, or all. With to: everything from old through the next to",
            json!({"path": string, "edits": {"type": "array", "items": edit}}),
            &["path", "edits"],
        ),
        spec(
            "run_command",
            "Run bash. timeout: seconds. Give answer with your final check: if nothing in the reply fails, even in a pipe, the run ends with it",
            json!({"command": string, "timeout": integer, "answer": string}),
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
