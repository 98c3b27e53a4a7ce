//! Reads a call's arguments as leniently as leaves one meaning, since a refusal costs a turn.
//! An argument that is not understood is refused by name, and never dropped.

use serde_json::{Map, Value};

pub const CUT_OFF: &str = "the call was cut off, so its arguments are not valid JSON and it did not run; write in smaller parts";

/// Other agents' names for our arguments, which models have learnt. They cost nothing in the schema.
const ALIASES: [(&str, &[&str]); 12] = [
    (
        "path",
        &[
            "file_path",
            "filePath",
            "filepath",
            "file",
            "filename",
            "target_file",
            "absolute_path",
        ],
    ),
    ("offset", &["start_line", "startLine", "line_start"]),
    ("end_line", &["endLine", "line_end"]),
    ("names", &["name", "symbol", "symbols"]),
    ("content", &["contents", "file_text", "text"]),
    ("force", &["overwrite"]),
    (
        "old",
        &["old_string", "oldString", "old_str", "old_text", "oldText"],
    ),
    (
        "new",
        &["new_string", "newString", "new_str", "new_text", "newText"],
    ),
    ("all", &["replace_all", "replaceAll"]),
    ("command", &["cmd"]),
    ("cwd", &["workdir", "working_directory", "directory"]),
    ("timeout", &["timeout_seconds"]),
];

/// What other agents take as a remark for the user. It changes nothing about a call.
const REMARKS: [&str; 7] = [
    "description",
    "explanation",
    "justification",
    "instruction",
    "reason",
    "thought",
    "title",
];

/// The arguments that have not been taken yet.
pub struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn parse(text: &str) -> Result<Arguments, String> {
        Arguments::of(parse_object(text)?)
    }

    pub fn of(given: Map<String, Value>) -> Result<Arguments, String> {
        let mut named = Map::new();
        for (key, value) in given {
            if value.is_null() || REMARKS.contains(&key.as_str()) {
                continue;
            }
            let alias_of = ALIASES
                .iter()
                .find(|(_, aliases)| aliases.contains(&key.as_str()));
            let name = alias_of.map_or(key.as_str(), |(name, _)| name);
            if named.get(name).is_some_and(|earlier| *earlier != value) {
                return Err(format!(
                    "`{name}` is given twice, under two names and with two values"
                ));
            }
            named.insert(name.into(), value);
        }
        Ok(Arguments(named))
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.0.shift_remove(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn text(&mut self, name: &str) -> Result<String, String> {
        match self.take(name) {
            Some(Value::String(text)) => Ok(text),
            Some(_) => Err(format!("`{name}` must be a string")),
            None => Err(format!("`{name}` is missing")),
        }
    }

    /// Some models fill in every optional argument, with nothing.
    pub fn optional_text(&mut self, name: &str) -> Result<Option<String>, String> {
        if !self.has(name) {
            return Ok(None);
        }
        Ok(Some(self.text(name)?).filter(|text| !text.is_empty()))
    }

    pub fn flag(&mut self, name: &str) -> Result<bool, String> {
        let Some(word) = self.word(name) else {
            return Ok(false);
        };
        word.parse()
            .map_err(|_| format!("`{name}` must be true or false"))
    }

    /// Zero counts as not given.
    pub fn number(&mut self, name: &str) -> Result<Option<usize>, String> {
        let Some(word) = self.word(name) else {
            return Ok(None);
        };
        match word.parse::<f64>() {
            Ok(number) if (0.0..1e12).contains(&number) => {
                Ok(Some(number.ceil() as usize).filter(|number| *number > 0))
            }
            _ => Err(format!("`{name}` must be a whole number from 1")),
        }
    }

    /// Small models put numbers and truth values in quotes.
    fn word(&mut self, name: &str) -> Option<String> {
        match self.take(name)? {
            Value::String(text) => Some(text.to_lowercase()),
            other => Some(other.to_string()),
        }
    }

    /// Refuses whatever has not been taken, unless it is switched off.
    pub fn finish(self) -> Result<(), String> {
        match self
            .0
            .iter()
            .find(|(_, value)| **value != false && **value != "")
        {
            Some((name, _)) => Err(format!(
                "there is no argument `{name}`, so nothing was done; leave it out"
            )),
            None => Ok(()),
        }
    }
}

/// The arguments as text that every provider takes back. Good JSON stays byte for byte.
pub fn as_valid_json(text: &str) -> String {
    if serde_json::from_str::<Map<String, Value>>(text).is_ok() {
        return text.into();
    }
    Value::from(parse_object(text).unwrap_or_default()).to_string()
}

fn parse_object(text: &str) -> Result<Map<String, Value>, String> {
    let escaped = escape_raw_controls(text);
    let values = serde_json::Deserializer::from_str(&escaped).into_iter::<Value>();
    let mut values = match values.collect::<Result<Vec<_>, _>>() {
        Ok(values) => values,
        Err(error) if error.is_eof() => return Err(CUT_OFF.into()),
        Err(error) => {
            return Err(format!(
                "the arguments are not a valid JSON object: {error}"
            ));
        }
    };
    // Some servers send the same arguments twice, joined.
    values.dedup();
    match &values[..] {
        [Value::Object(object)] => Ok(object.clone()),
        // Others encode them twice.
        [Value::String(inner)] if inner.starts_with('{') => parse_object(inner),
        _ => Err("the arguments are not a valid JSON object; send exactly one".into()),
    }
}

/// JSON forbids a raw tab or line end inside a string, but there it can only mean itself.
fn escape_raw_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut in_string = false;
    let mut after_backslash = false;
    for c in text.chars() {
        if in_string && !after_backslash && c < ' ' {
            escaped += &format!("\\u{:04x}", c as u32);
        } else {
            escaped.push(c);
        }
        if c == '"' && !after_backslash {
            in_string = !in_string;
        }
        after_backslash = c == '\\' && !after_backslash;
    }
    escaped
}
