//! The table of providers: from a name, a URL or a model to an endpoint, an auth scheme and a wire format.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::Uri;

use super::message::Request;
use super::wire::partial::Partial;
use super::wire::{anthropic, bedrock, gemini, openai_chat, openai_responses};

pub struct Provider {
    pub name: &'static str,
    /// What follows a base URL. `{}` stands for the model.
    path: &'static str,
    /// The vendor's own base URL.
    pub base: &'static str,
    /// The header that carries the key, and what goes before the key.
    auth: (&'static str, &'static str),
    pub headers: &'static [(&'static str, &'static str)],
    pub encode: fn(&str, &Request) -> Value,
    pub absorb: fn(&mut Partial, &Value),
}

const CHAT: Provider = Provider {
    name: "chat",
    path: "/chat/completions",
    base: "https://api.openai.com/v1",
    auth: ("authorization", "Bearer "),
    headers: &[],
    encode: openai_chat::encode,
    absorb: openai_chat::absorb,
};

#[rustfmt::skip]
pub static PROVIDERS: [Provider; 6] = [
    CHAT,
    Provider { name: "functions", encode: openai_chat::encode_functions, ..CHAT },
    Provider { name: "responses", path: "/responses",
        encode: openai_responses::encode, absorb: openai_responses::absorb, ..CHAT },
    Provider { name: "anthropic", path: "/messages", base: "https://api.anthropic.com/v1",
        auth: ("x-api-key", ""), headers: &[("anthropic-version", "2023-06-01")],
        encode: anthropic::encode, absorb: anthropic::absorb },
    Provider { name: "gemini", path: "/models/{}:streamGenerateContent?alt=sse",
        base: "https://generativelanguage.googleapis.com/v1beta", auth: ("x-goog-api-key", ""),
        encode: gemini::encode, absorb: gemini::absorb, ..CHAT },
    Provider { name: "bedrock", path: "/model/{}/converse", base: "https://bedrock-runtime.us-east-1.amazonaws.com",
        encode: bedrock::encode, absorb: bedrock::absorb, ..CHAT },
];

/// How a full endpoint ends, and whose it is.
const ENDINGS: [(&str, &str); 7] = [
    ("/chat/completions", "chat"),
    ("/responses", "responses"),
    ("/messages", "anthropic"),
    (":generateContent", "gemini"),
    (":streamGenerateContent", "gemini"),
    ("/converse", "bedrock"),
    ("/converse-stream", "bedrock"),
];

pub fn named(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.name == name)
}

pub fn for_url(url: &Uri) -> Option<&'static Provider> {
    let (host, path) = (
        url.host().unwrap_or_default(),
        url.path().trim_end_matches('/'),
    );
    named(
        match ENDINGS.iter().find(|(ending, _)| path.ends_with(ending)) {
            Some((_, name)) => name,
            None if path.contains("/openai/deployments/") => "chat",
            None if host == "api.openai.com" || is_azure(url) && !path.contains("/anthropic") => {
                "responses"
            }
            None if host == "api.anthropic.com" => "anthropic",
            None if path.ends_with("/openai") || host == "openrouter.ai" => "chat",
            None if host == "generativelanguage.googleapis.com" => "gemini",
            None if host.starts_with("bedrock-runtime.") => "bedrock",
            None => return None,
        },
    )
}

/// The vendor's own wire, for a model named as its vendor names it.
pub fn for_model(model: &str) -> Option<&'static Provider> {
    let numbered = |prefix| {
        model
            .strip_prefix(prefix)
            .is_some_and(|rest: &str| rest.starts_with(char::is_numeric))
    };
    named(match model {
        _ if model.starts_with("claude-") => "anthropic",
        _ if model.starts_with("gemini-") => "gemini",
        _ if numbered("gpt-") || numbered("o") => "responses",
        _ if model.contains("anthropic.claude-") => "bedrock",
        _ => return None,
    })
}

/// The model that a Gemini, Bedrock or dated Azure endpoint names in its path.
pub fn model_in(url: &Uri) -> Option<String> {
    let rest = ["/models/", "/model/", "/deployments/"]
        .iter()
        .find_map(|before| url.path().split_once(before))?
        .1;
    let name = rest.split('/').next()?;
    let name = name
        .rsplit_once(':')
        .filter(|(_, verb)| verb.ends_with("Content"))
        .map_or(name, |(name, _)| name);
    Some(
        percent_encoding::percent_decode_str(name)
            .decode_utf8_lossy()
            .into_owned(),
    )
}

/// The URL without its endpoint and query.
pub fn base_of(url: &Uri) -> String {
    let path = url.path().trim_end_matches('/');
    let path = match ENDINGS
        .iter()
        .find_map(|(ending, _)| path.strip_suffix(ending))
    {
        Some(rest) => ["/models/", "/model/"]
            .iter()
            .find_map(|part| rest.rsplit_once(part))
            .map_or(rest, |cut| cut.0),
        None if path.is_empty() && is_azure(url) => "/openai/v1",
        None if path.is_empty() => "/v1",
        None => path,
    };
    format!("{}{path}", origin(url))
}

/// Scheme, host and port: what decides whether a key may follow.
pub fn origin(url: &Uri) -> String {
    let port = url
        .port_u16()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    format!(
        "{}://{}{port}",
        url.scheme_str().unwrap_or_default(),
        url.host().unwrap_or_default().to_lowercase()
    )
}

fn is_azure(url: &Uri) -> bool {
    let (host, path) = (url.host().unwrap_or_default(), url.path());
    host.ends_with(".azure.com")
        || path.starts_with("/openai/deployments/")
        || url
            .query()
            .is_some_and(|query| query.contains("api-version="))
        || path.starts_with("/openai/v1") && !host.ends_with("groq.com")
}

impl Provider {
    /// A full endpoint is taken as given, and a base is completed.
    pub fn endpoint(&self, url: &Uri, model: &str) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
        let path = url.path().trim_end_matches('/');
        let model = utf8_percent_encode(model.trim_start_matches("models/"), ESCAPED).to_string();
        let mut endpoint = match path {
            // Bedrock's stream is a binary format, and the plain call gives the same reply.
            _ if ENDINGS.iter().any(|(ending, _)| path.ends_with(ending)) => {
                origin(url) + path.trim_end_matches("-stream")
            }
            "" => {
                let version = self
                    .base
                    .rsplit_once(".com")
                    .map_or("", |(_, version)| version);
                (if is_azure(url) {
                    base_of(url)
                } else {
                    origin(url) + version
                }) + &self.path.replace("{}", &model)
            }
            _ => base_of(url) + &self.path.replace("{}", &model),
        };
        let streams = path.ends_with(":streamGenerateContent")
            && !url.query().is_some_and(|q| q.contains("alt=sse"));
        for query in url.query().into_iter().chain(streams.then_some("alt=sse")) {
            endpoint = format!(
                "{endpoint}{}{query}",
                if endpoint.contains('?') { '&' } else { '?' }
            );
        }
        endpoint
    }

    /// The headers that carry the key.
    pub fn auth(&self, url: &Uri, key: &str) -> Vec<(String, String)> {
        let own = (self.auth.0.to_owned(), format!("{}{key}", self.auth.1));
        let azure = ("api-key".to_owned(), key.to_owned());
        match is_azure(url) && self.auth == CHAT.auth {
            // An Entra token is a JWT, which Azure takes only as a bearer.
            true if key.starts_with("eyJ") => vec![own],
            // Other servers copy Azure's `/openai/v1` path, so both forms go where the path is the only sign.
            true if url.path().starts_with("/openai/v1")
                && !origin(url).ends_with(".azure.com") =>
            {
                vec![azure, own]
            }
            true => vec![azure],
            false => vec![own],
        }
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
