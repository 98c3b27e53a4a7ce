//! The table of wire formats, and how a name, a URL or a model leads to one of them and to its endpoint.

use serde_json::Value;
use ureq::http::Uri;

use super::Key;
use super::address::{self, BEFORE_DEPLOYMENT, is_azure, is_numbered, is_on_azures_host};
pub use super::address::{base_path, before_version, model_in, origin, with_model, with_path};
use super::message::Request;
use super::wire::partial::Partial;
use super::wire::{anthropic, bedrock, gemini, openai_chat, openai_responses};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Chat Completions, in either dialect.
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Bedrock,
}

/// The keys that lead to a field of the request's body.
type FieldPath = &'static [&'static str];

pub struct Provider {
    /// For `--provider`.
    pub name: &'static str,
    pub format: Format,
    /// What follows a bare host.
    pub version: &'static str,
    /// What follows a base URL. `{}` stands for the model.
    pub path: &'static str,
    /// How its full endpoints end.
    pub(super) endings: &'static [&'static str],
    /// The header that carries the key. None for a bearer in `Authorization`.
    key_header: Option<&'static str>,
    pub headers: &'static [(&'static str, &'static str)],
    pub effort_field: FieldPath,
    /// None if it has no flex tier.
    pub tier_field: Option<FieldPath>,
    pub encode: fn(&str, &Request) -> Value,
    pub absorb: fn(&mut Partial, &Value),
}

pub const CHAT: Provider = Provider {
    name: "chat",
    format: Format::Chat,
    version: "/v1",
    path: "/chat/completions",
    endings: &["/chat/completions"],
    key_header: None,
    headers: &[],
    effort_field: &["reasoning_effort"],
    tier_field: Some(&["service_tier"]),
    encode: openai_chat::encode,
    absorb: openai_chat::absorb,
};

const FUNCTIONS: Provider = Provider {
    name: "functions",
    encode: openai_chat::encode_functions,
    ..CHAT
};

pub const RESPONSES: Provider = Provider {
    name: "responses",
    format: Format::Responses,
    version: "/v1",
    path: "/responses",
    endings: &["/responses"],
    key_header: None,
    headers: &[],
    effort_field: &["reasoning", "effort"],
    tier_field: Some(&["service_tier"]),
    encode: openai_responses::encode,
    absorb: openai_responses::absorb,
};

pub const ANTHROPIC: Provider = Provider {
    name: "anthropic",
    format: Format::Anthropic,
    version: "/v1",
    path: "/messages",
    endings: &["/messages"],
    key_header: Some("x-api-key"),
    headers: &[("anthropic-version", "2023-06-01")],
    effort_field: &["output_config", "effort"],
    tier_field: None,
    encode: anthropic::encode,
    absorb: anthropic::absorb,
};

pub const GEMINI: Provider = Provider {
    name: "gemini",
    format: Format::Gemini,
    version: "/v1beta",
    path: "/models/{}:streamGenerateContent",
    endings: &[":generateContent", ":streamGenerateContent"],
    key_header: Some("x-goog-api-key"),
    headers: &[],
    effort_field: &["generationConfig", "thinkingConfig", "thinkingLevel"],
    tier_field: Some(&["serviceTier"]),
    encode: gemini::encode,
    absorb: gemini::absorb,
};

pub const BEDROCK: Provider = Provider {
    name: "bedrock",
    format: Format::Bedrock,
    version: "",
    path: "/model/{}/converse",
    endings: &["/converse", "/converse-stream"],
    key_header: None,
    headers: &[],
    effort_field: &["outputConfig", "effort"],
    tier_field: Some(&["serviceTier", "type"]),
    encode: bedrock::encode,
    absorb: bedrock::absorb,
};

pub static PROVIDERS: [Provider; 6] = [CHAT, FUNCTIONS, RESPONSES, ANTHROPIC, GEMINI, BEDROCK];

pub fn named(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.name == name)
}

/// The wire that a URL's path, or else its host, gives away.
pub fn for_url(url: &Uri) -> Option<&'static Provider> {
    let host = url.host().unwrap_or_default();
    let path = address::path(url);
    if let Some(provider) = PROVIDERS.iter().find(|provider| provider.ends(path)) {
        return Some(provider);
    }
    let is_azure_openai = is_azure(url) && !path.contains("/anthropic");
    match host {
        _ if path.contains(BEFORE_DEPLOYMENT) => Some(&CHAT),
        _ if is_azure_openai => Some(&RESPONSES),
        _ if path.ends_with("/anthropic") => Some(&ANTHROPIC),
        "api.openai.com" => Some(&RESPONSES),
        "api.anthropic.com" => Some(&ANTHROPIC),
        "openrouter.ai" => Some(&CHAT),
        _ if path.ends_with("/openai") => Some(&CHAT),
        "generativelanguage.googleapis.com" => Some(&GEMINI),
        _ if host.starts_with("bedrock-runtime.") => Some(&BEDROCK),
        _ => None,
    }
}

/// The vendor's own wire, for a model named as its vendor names it.
pub fn for_model(model: &str) -> Option<&'static Provider> {
    match model {
        _ if model.starts_with("claude-") => Some(&ANTHROPIC),
        _ if model.starts_with("gemini-") => Some(&GEMINI),
        _ if is_numbered(model, "gpt-") || is_numbered(model, "o") => Some(&RESPONSES),
        _ if model.contains("anthropic.claude-") => Some(&BEDROCK),
        _ => None,
    }
}

impl Provider {
    pub fn is_openai(&self) -> bool {
        matches!(self.format, Format::Chat | Format::Responses)
    }

    /// Whether the path is a full endpoint of this wire.
    fn ends(&self, path: &str) -> bool {
        self.endings.iter().any(|ending| path.ends_with(ending))
    }

    /// This wire's own full endpoint is taken as given. A base, or another wire's endpoint, is completed.
    pub fn endpoint(&self, url: &Uri, model: &str) -> String {
        let given = address::path(url);
        let own_path = self.path.replace("{}", &address::escaped(model));
        let mut endpoint = match self.azure_base(url) {
            Some(base) => base + &own_path,
            // Bedrock's stream is a binary format, and the plain call gives the same reply.
            None if self.ends(given) => origin(url) + given.trim_end_matches("-stream"),
            None => self.versioned_base(url) + &own_path,
        };
        let mut queries: Vec<_> = url.query().into_iter().collect();
        let asks_for_events = url.query().unwrap_or_default().contains("alt=sse");
        if endpoint.ends_with(":streamGenerateContent") && !asks_for_events {
            queries.insert(0, "alt=sse");
        }
        if !queries.is_empty() {
            endpoint += &format!("?{}", queries.join("&"));
        }
        endpoint
    }

    /// The SDKs of Anthropic and Google add the version to any base, and OpenAI's expects the base to hold it.
    pub(super) fn versioned_base(&self, url: &Uri) -> String {
        let base = base_path(url);
        let is_bare_host = address::path(url).is_empty();
        let is_vertex = base.contains("/publishers/");
        let lacks_version = before_version(base).is_none() && !is_vertex;
        if is_bare_host || (lacks_version && !self.is_openai()) {
            return origin(url) + base + self.version;
        }
        origin(url) + base
    }

    /// The base to use instead, where Azure serves nothing under the one given.
    fn azure_base(&self, url: &Uri) -> Option<String> {
        if !self.is_openai() || !is_azure(url) {
            return None;
        }
        if address::path(url).is_empty() {
            return Some(address::base_of(url));
        }
        let base = base_path(url);
        let deployment = base.split_once(BEFORE_DEPLOYMENT);
        let root = match deployment {
            Some((root, _name)) => root,
            None => base.strip_suffix("/openai")?,
        };
        // Responses has no path for each deployment, and the dated paths need an `api-version`.
        let must_leave_deployment = deployment.is_some() && self.format == Format::Responses;
        let is_dated = address::has_api_version(url);
        let path = match (must_leave_deployment, is_dated) {
            (true, true) => "/openai",
            (true, false) => "/openai/v1",
            (false, false) if is_on_azures_host(url) => "/openai/v1",
            (false, _) => return None,
        };
        Some(origin(url) + root + path)
    }

    pub(super) fn key_headers(&self, url: &Uri, key: &Key) -> Vec<(String, String)> {
        let in_header = |name: &str| (name.to_owned(), key.secret.clone());
        let bearer = ("authorization".to_owned(), format!("Bearer {}", key.secret));
        if key.is_bearer {
            return vec![bearer];
        }
        if let Some(name) = self.key_header {
            return vec![in_header(name)];
        }
        // An Entra token is a JWT, which Azure takes only as a bearer.
        let is_entra_token = key.secret.starts_with("eyJ");
        if !is_azure(url) || is_entra_token {
            return vec![bearer];
        }
        // Other servers copy Azure's `/openai/v1` path, so both forms go where the path is the only sign.
        if url.path().starts_with("/openai/v1") && !is_on_azures_host(url) {
            return vec![in_header("api-key"), bearer];
        }
        vec![in_header("api-key")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_give_the_provider_and_the_endpoint() {
        #[rustfmt::skip]
        let rows = [
            ("https://api.openai.com", "responses", "https://api.openai.com/v1/responses"),
            ("https://api.anthropic.com/", "anthropic", "https://api.anthropic.com/v1/messages"),
            ("http://h:1/v1/chat/completions/", "chat", "http://h:1/v1/chat/completions"),
            ("https://r.openai.azure.com", "responses", "https://r.openai.azure.com/openai/v1/responses"),
            ("https://r.openai.azure.com/openai/deployments/d?api-version=1", "chat",
             "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=1"),
            ("https://generativelanguage.googleapis.com", "gemini",
             "https://generativelanguage.googleapis.com/v1beta/models/m%3A0:streamGenerateContent?alt=sse"),
            ("http://h/v1beta/models/g:streamGenerateContent", "gemini",
             "http://h/v1beta/models/g:streamGenerateContent?alt=sse"),
            ("https://generativelanguage.googleapis.com/v1beta/openai/", "chat",
             "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"),
            ("https://bedrock-runtime.eu-west-1.amazonaws.com", "bedrock",
             "https://bedrock-runtime.eu-west-1.amazonaws.com/model/m%3A0/converse"),
            ("https://h/anthropic", "anthropic", "https://h/anthropic/v1/messages"),
            ("https://r.services.ai.azure.com/anthropic/", "anthropic",
             "https://r.services.ai.azure.com/anthropic/v1/messages"),
            ("https://r.openai.azure.com/openai", "responses", "https://r.openai.azure.com/openai/v1/responses"),
            ("https://r.openai.azure.com/openai/deployments/d", "chat",
             "https://r.openai.azure.com/openai/v1/chat/completions"),
            ("http://h/model/x/converse-stream", "bedrock", "http://h/model/x/converse"),
        ];
        for (url, name, endpoint) in rows {
            let url: Uri = url.parse().unwrap();
            let provider = for_url(&url).unwrap();
            assert_eq!(
                (provider.name, provider.endpoint(&url, "m:0").as_str()),
                (name, endpoint)
            );
        }
        assert!(for_url(&"http://h/v1".parse().unwrap()).is_none());
    }

    #[test]
    fn a_named_wire_gets_its_own_path_whichever_the_url_has() {
        #[rustfmt::skip]
        let rows = [
            ("responses", "http://h/v1/chat/completions", "http://h/v1/responses"),
            ("responses", "http://h/chat/completions", "http://h/responses"),
            ("chat", "http://h/v1/responses?a=1", "http://h/v1/chat/completions?a=1"),
            ("functions", "http://h/v1/chat/completions", "http://h/v1/chat/completions"),
            ("anthropic", "http://h/v1/chat/completions", "http://h/v1/messages"),
            ("anthropic", "http://h/v1/team/claude", "http://h/v1/team/claude/v1/messages"),
            ("gemini", "http://h/google", "http://h/google/v1beta/models/m:streamGenerateContent?alt=sse"),
            ("gemini", "http://h/v1/publishers/google", "http://h/v1/publishers/google/models/m:streamGenerateContent?alt=sse"),
            ("responses", "http://h/openai/deployments/d?api-version=1", "http://h/openai/responses?api-version=1"),
            ("responses", "http://h/openai/deployments/d/chat/completions?api-version=1", "http://h/openai/responses?api-version=1"),
            ("responses", "http://h/openai/deployments/d/responses", "http://h/openai/v1/responses"),
        ];
        for (name, url, expected) in rows {
            let endpoint = named(name).unwrap().endpoint(&url.parse().unwrap(), "m");
            assert_eq!(endpoint, expected, "{name} at {url}");
        }
    }

    #[test]
    fn only_a_vendors_own_names_give_its_wire() {
        for (model, name) in [
            ("claude-opus-5-6", Some("anthropic")),
            ("gpt-6.2-sol", Some("responses")),
            ("global.anthropic.claude-sonnet-5-5", Some("bedrock")),
            ("gpt-oss-120b", None),
            ("olmo", None),
            ("anthropic/claude-sonnet-5.5", None),
        ] {
            assert_eq!(
                for_model(model).map(|provider| provider.name),
                name,
                "{model}"
            );
        }
    }
}
