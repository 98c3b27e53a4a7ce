//! Masks known secret values. It finds them only as they are, not once a command has encoded or split them.

use std::path::Path;

use serde_json::Value;

/// Words that make a variable's name that of a password, which may be made of ordinary words.
const PASSWORD_NAMES: [&str; 6] = [
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "_PASS",
    "_PWD",
];

/// Words that programs also use for sort keys, header names and the like.
const TOKEN_NAMES: [&str; 6] = ["KEY", "TOKEN", "CREDENTIAL", "_AUTH", "_PAT", "_DSN"];

const TOKEN_PREFIXES: [&str; 9] = [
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

/// Anything shorter turns up in ordinary text too often.
const LEAST_BYTES: usize = 12;

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    pub fn new(name: &str, value: &str) -> Variable {
        Variable {
            name: name.into(),
            value: value.into(),
        }
    }
}

#[derive(Clone)]
struct Masked {
    secret: String,
    mask: String,
}

#[derive(Clone, Default)]
pub struct Secrets {
    /// Longest secret first, since one may hold another.
    masked: Vec<Masked>,
    keys: Vec<String>,
}

impl Secrets {
    /// `keys` are caveman's own. `variables` are the environment and the settings files.
    pub fn new(keys: &[Variable], variables: &[Variable]) -> Secrets {
        let mut secrets = Secrets::default();
        for Variable { name, value } in keys {
            // Local servers take any word as a key, and masking "placeholder" or "lm-studio" would garble the project.
            if value.len() >= 6 && !is_plain_words(value) {
                secrets.add(name, value);
                secrets.keys.push(value.clone());
            }
        }
        for variable in variables {
            for secret in secrets_in(variable) {
                secrets.add(&variable.name, secret);
            }
        }
        secrets
            .masked
            .sort_by_key(|masked| std::cmp::Reverse(masked.secret.len()));
        secrets
    }

    fn add(&mut self, name: &str, value: &str) {
        let quoted = Value::from(value).to_string();
        let inside_json = &quoted[1..quoted.len() - 1];
        for form in [value, inside_json] {
            if !self.masked.iter().any(|known| known.secret == form) {
                self.masked.push(Masked {
                    secret: form.into(),
                    mask: format!("<<masked:{name}>>"),
                });
            }
        }
    }

    pub fn mask(&self, mut text: String) -> String {
        self.mask_in_place(&mut text);
        text
    }

    pub fn mask_in_place(&self, text: &mut String) {
        for Masked { secret, mask } in &self.masked {
            if text.contains(secret) {
                *text = text.replace(secret, mask);
            }
        }
    }

    /// The same for a patch, which need not be UTF-8.
    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut masked = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            masked.extend(self.mask(chunk.valid().into()).bytes());
            masked.extend(chunk.invalid());
        }
        masked
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(values) => values.iter_mut().for_each(|value| self.mask_json(value)),
            Value::Object(fields) => fields.values_mut().for_each(|value| self.mask_json(value)),
            _ => {}
        }
    }

    /// A mask that `new` holds more often than `old`.
    pub fn added_mask(&self, old: &str, new: &str) -> Option<&str> {
        let mut masks = self.masked.iter().map(|masked| masked.mask.as_str());
        masks.find(|mask| new.matches(mask).count() > old.matches(mask).count())
    }

    pub fn holds_key(&self, text: &str) -> bool {
        self.keys.iter().any(|key| text.contains(key))
    }
}

fn secrets_in(Variable { name, value }: &Variable) -> Vec<&str> {
    if let Some((_, rest)) = value.split_once("://")
        && let Some((login, _)) = rest.rsplit_once('@')
        && let Some((_, password)) = login.split_once(':')
        && let Some(secret) = [password, login]
            .into_iter()
            .find(|part| part.len() >= LEAST_BYTES)
    {
        return vec![secret];
    }
    if !looks_secret(name, value) {
        return Vec::new();
    }
    // A key in PEM form is printed line by line.
    let lines = value.lines().map(str::trim);
    lines
        .filter(|line| line.len() >= LEAST_BYTES && !line.starts_with("-----"))
        .collect()
}

fn looks_secret(name: &str, value: &str) -> bool {
    if TOKEN_PREFIXES
        .iter()
        .any(|prefix| value.starts_with(prefix))
    {
        return true;
    }
    let name = format!("_{}_", name.to_uppercase());
    let has =
        |word: &&str| name.contains(&format!("{word}_")) || name.contains(&format!("{word}S_"));
    // PASSWORD_FIELD and SECRET_NAME say where a secret is, not what it is.
    let describes_one = ["_NAME_", "_FIELD_", "_HEADER_", "_PATH_", "_FILE_"]
        .iter()
        .any(|ending| name.ends_with(ending));
    let is_password = PASSWORD_NAMES.iter().any(has) && !describes_one;
    let is_token = TOKEN_NAMES.iter().chain(&PASSWORD_NAMES).any(has) && !is_plain_words(value);
    (is_password || is_token) && !is_place(value)
}

/// SSH_AUTH_SOCK and TOKEN_URL name places. Base64 can start with a slash too, but has no dots or dashes.
fn is_place(value: &str) -> bool {
    let starts_like_a_path = value.starts_with(['/', '~', '.']);
    let is_path =
        starts_like_a_path && (value.contains(['.', '-', '_']) || Path::new(value).exists());
    is_path || value.contains("://") && !value.contains('@')
}

/// Whether a person wrote this as a name, such as `created_at_desc` or `X-Api-Key`, where a generator mixes
/// digits and cases.
fn is_plain_words(value: &str) -> bool {
    let is_word = |word: &str| {
        // A version or a count may end a word, as in `oauth2`.
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_one_case = letters
            .bytes()
            .skip(1)
            .all(|byte| byte.is_ascii_lowercase())
            || letters.bytes().all(|byte| byte.is_ascii_uppercase());
        let is_sayable = letters.len() <= 3
            || letters
                .to_lowercase()
                .contains(['a', 'e', 'i', 'o', 'u', 'y']);
        let is_short = letters.len() <= 15 && word.len() - letters.len() <= 2;
        letters.chars().all(|c| c.is_ascii_alphabetic()) && is_one_case && is_sayable && is_short
    };
    value.split(['_', '-', '.', ':', ' ']).all(is_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_secrets_are_masked() {
        for (name, value, masked) in [
            ("GITHUB_TOKEN", "a1b2c3d4e5f6", "<<masked:GITHUB_TOKEN>>"),
            ("CI_TOKEN", "xKqPzRtLmWvB", "<<masked:CI_TOKEN>>"),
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
            ("SHORT_TOKEN", "a1b2c3d4e5f", "a1b2c3d4e5f"),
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
            ("SORT_KEY", "created_at_desc", "created_at_desc"),
            ("TOKEN_HEADER", "Authorization", "Authorization"),
            ("PASSWORD_FIELD", "user_password", "user_password"),
            (
                "SONAR_PROJECT_KEY",
                "acme_billing-service",
                "acme_billing-service",
            ),
        ] {
            let secrets = Secrets::new(&[], &[Variable::new(name, value)]);
            assert_eq!(secrets.mask(value.into()), masked, "{name}");
        }
    }

    #[test]
    fn a_word_that_stands_in_for_a_key_is_no_secret() {
        for (key, is_secret) in [
            ("placeholder", false),
            ("lm-studio", false),
            ("sk-no-key", false),
            ("sk-1234", true),
        ] {
            let secrets = Secrets::new(&[Variable::new("API_KEY", key)], &[]);
            assert_eq!(
                secrets.holds_key(&format!("/opt/{key}/bin")),
                is_secret,
                "{key}"
            );
        }
    }
}
