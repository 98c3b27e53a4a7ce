//! Masks known secret values. It finds them only as they are, not once a command has encoded or split them.

use serde_json::Value;

const NAMES: [&str; 12] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "_PASS",
    "_PWD",
    "CREDENTIAL",
    "_AUTH",
    "_PAT",
    "_DSN",
];
const PREFIXES: [&str; 9] = [
    "sk-",
    "sk_live_",
    "ghp_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "AKIA",
    "AIza",
    "eyJ",
];

#[derive(Clone, Default)]
pub struct Secrets {
    /// Values and their masks, longest value first, since one may hold another.
    masks: Vec<(String, String)>,
    keys: Vec<String>,
}

impl Secrets {
    /// `keys` are caveman's own. `variables` are the environment and `.env`.
    pub fn new(
        keys: Vec<(String, String)>,
        variables: impl Iterator<Item = (String, String)>,
    ) -> Secrets {
        let mut secrets = Secrets::default();
        // Local servers take any word as a key, and masking "test" or "ollama" would garble the project.
        let is_real = |key: &str| {
            key.len() >= 8 || key.len() >= 6 && key.contains(|c: char| c.is_ascii_digit())
        };
        for (name, key) in keys.into_iter().filter(|(_, key)| is_real(key)) {
            secrets.add(&name, &key);
            secrets.keys.push(key);
        }
        for (name, value) in variables {
            let login = value
                .split_once("://")
                .and_then(|(_, rest)| rest.rsplit_once('@'))
                .map(|(login, _)| login);
            match login.and_then(|login| Some((login, login.split_once(':')?.1))) {
                Some((_, password)) if password.len() >= 12 => secrets.add(&name, password),
                Some((login, _)) if login.len() >= 12 => secrets.add(&name, login),
                // A key in PEM form is printed line by line.
                _ if looks_secret(&name, &value) => {
                    let lines = value
                        .lines()
                        .map(str::trim)
                        .filter(|line| line.len() >= 12 && !line.starts_with("-----"));
                    lines.for_each(|line| secrets.add(&name, line));
                }
                _ => {}
            }
        }
        secrets
            .masks
            .sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        secrets
    }

    fn add(&mut self, name: &str, value: &str) {
        let quoted = Value::from(value).to_string();
        for form in [value, &quoted[1..quoted.len() - 1]] {
            if !self.masks.iter().any(|(known, _)| known == form) {
                self.masks.push((form.into(), format!("<<masked:{name}>>")));
            }
        }
    }

    pub fn mask(&self, mut text: String) -> String {
        for (value, mask) in &self.masks {
            if text.contains(value) {
                text = text.replace(value, mask);
            }
        }
        text
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(std::mem::take(text)),
            Value::Array(values) => values.iter_mut().for_each(|value| self.mask_json(value)),
            Value::Object(fields) => fields.values_mut().for_each(|value| self.mask_json(value)),
            _ => {}
        }
    }

    /// A mask that `new` holds more often than `old`.
    pub fn added_mask(&self, old: &str, new: &str) -> Option<&str> {
        let mut masks = self.masks.iter().map(|(_, mask)| mask.as_str());
        masks.find(|mask| new.matches(mask).count() > old.matches(mask).count())
    }

    pub fn holds_key(&self, text: &str) -> bool {
        self.keys.iter().any(|key| text.contains(key))
    }
}

fn looks_secret(name: &str, value: &str) -> bool {
    let name = format!("_{}_", name.to_uppercase());
    let named = NAMES
        .iter()
        .any(|word| name.contains(&format!("{word}_")) || name.contains(&format!("{word}S_")));
    // SSH_AUTH_SOCK and TOKEN_URL name places. Base64 can start with a slash too, but has no dots or dashes.
    let path = value.starts_with(['/', '~', '.'])
        && (value.contains(['.', '-', '_']) || std::path::Path::new(value).exists());
    let place = path || value.contains("://") && !value.contains('@');
    value.len() >= 12
        && (named && !place || PREFIXES.iter().any(|prefix| value.starts_with(prefix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secret_looking_values_are_masked() {
        for (name, value, masked) in [
            ("GITHUB_TOKEN", "abcdefghijkl", "<<masked:GITHUB_TOKEN>>"),
            (
                "PGPASSWORD",
                "correct horse battery",
                "<<masked:PGPASSWORD>>",
            ),
            (
                "AWS_SECRET_ACCESS_KEY",
                "/abcDEF123/ghiJKL456",
                "<<masked:AWS_SECRET_ACCESS_KEY>>",
            ),
            ("ANYTHING", "ghp_abcdefghijkl", "<<masked:ANYTHING>>"),
            (
                "DB",
                "postgres://app:a-long-password@db/x",
                "postgres://app:<<masked:DB>>@db/x",
            ),
            (
                "DB",
                "postgres://postgres:postgres@db/x",
                "postgres://<<masked:DB>>@db/x",
            ),
            ("SHORT_TOKEN", "abcdefghijk", "abcdefghijk"),
            (
                "GIT_AUTHOR_NAME",
                "The project's maintainers",
                "The project's maintainers",
            ),
            (
                "SSH_AUTH_SOCK",
                "/run/user/1/agent.sock",
                "/run/user/1/agent.sock",
            ),
            (
                "TOKEN_URL",
                "https://login.test/token",
                "https://login.test/token",
            ),
            ("KEYBOARD_LAYOUT", "us-international", "us-international"),
        ] {
            let secrets = Secrets::new(
                Vec::new(),
                [(name.to_owned(), value.to_owned())].into_iter(),
            );
            assert_eq!(secrets.mask(value.into()), masked, "{name}");
        }
    }
}
