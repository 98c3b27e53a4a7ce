//! Gathers the values that must never be shown, from every place that a setting can come from.

use super::sources::Sources;
use crate::base::secrets::{Secrets, Variable};
use crate::shell::KEY_VARIABLES;

pub fn secrets(sources: &Sources) -> Secrets {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        variables.push(Variable::new(
            &name.to_string_lossy(),
            value.to_string_lossy().trim(),
        ));
    }
    variables.extend(sources.file_variables().cloned());
    let mut keys = variables.clone();
    keys.retain(|variable| KEY_VARIABLES.contains(&variable.name.as_str()));
    for header in sources.list("header", &['\n']) {
        let (name, value) = header.split_once(':').unwrap_or_default();
        let is_secret = ["auth", "key", "token", "secret"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        // The last word is the key, after a scheme such as `Bearer`.
        if is_secret && let Some(key) = value.split_whitespace().last() {
            keys.push(Variable::new("HEADER", key));
        }
    }
    Secrets::new(&keys, &variables)
}
