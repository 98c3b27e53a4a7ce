//! Takes a model server's URL apart. Pure.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ureq::http::Uri;

use super::provider::PROVIDERS;

/// What comes before the model's name in the paths of Gemini and Bedrock.
const BEFORE_MODEL: [&str; 2] = ["/models/", "/model/"];
pub const BEFORE_DEPLOYMENT: &str = "/openai/deployments/";

/// Scheme, host and port: what decides whether a key may follow.
pub fn origin(url: &Uri) -> String {
    let scheme = url.scheme_str().unwrap_or_default();
    let host = url.host().unwrap_or_default().to_lowercase();
    match url.port_u16() {
        Some(port) => format!("{scheme}://{host}:{port}"),
        None => format!("{scheme}://{host}"),
    }
}

/// Without a slash at its end.
pub fn path(url: &Uri) -> &str {
    url.path().trim_end_matches('/')
}

/// The path without any wire's endpoint.
pub fn base_path(url: &Uri) -> &str {
    let path = path(url);
    for provider in &PROVIDERS {
        let mut endings = provider.endings.iter();
        let Some(rest) = endings.find_map(|ending| path.strip_suffix(ending)) else {
            continue;
        };
        return match provider.path.split_once("{}") {
            Some((before_model, _)) => rest.rsplit_once(before_model).map_or(rest, |cut| cut.0),
            None => rest,
        };
    }
    path
}

/// The URL without its endpoint and query. A bare host gets OpenAI's usual path.
pub fn base_of(url: &Uri) -> String {
    let base = match path(url) {
        "" if is_azure(url) => "/openai/v1",
        "" => "/v1",
        _ => base_path(url),
    };
    origin(url) + base
}

/// The path before its last segment, if that is a version such as `v1` or `v1beta`.
pub fn before_version(path: &str) -> Option<&str> {
    let (before, last) = path.rsplit_once('/')?;
    if is_numbered(last, "v") {
        return Some(before);
    }
    None
}

/// Whether `name` opens with `prefix` and a digit.
pub fn is_numbered(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix)
        .is_some_and(|rest| rest.starts_with(char::is_numeric))
}

/// The same URL with another path. Its query stays.
pub fn with_path(url: &Uri, path: &str) -> Uri {
    let mut text = origin(url) + path;
    if let Some(query) = url.query() {
        text += &format!("?{query}");
    }
    text.parse().unwrap_or_else(|_| url.clone())
}

/// The model's name as a segment of a path.
pub fn escaped(model: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(model.trim_start_matches("models/"), ESCAPED).to_string()
}

/// A path, cut around the model that it names.
struct NamingPath<'a> {
    before: &'a str,
    model: &'a str,
    after: &'a str,
}

fn naming_path(url: &Uri) -> Option<NamingPath<'_>> {
    let path = url.path();
    let mut markers = BEFORE_MODEL.into_iter().chain(["/deployments/"]);
    let start = markers.find_map(|marker| Some(path.find(marker)? + marker.len()))?;
    let segment = path[start..].split('/').next()?;
    let model = match segment.rsplit_once(':') {
        Some((model, verb)) if verb.ends_with("Content") => model,
        _ => segment,
    };
    Some(NamingPath {
        before: &path[..start],
        model,
        after: &path[start + model.len()..],
    })
}

/// The model that a Gemini, Bedrock or dated Azure endpoint names in its path.
pub fn model_in(url: &Uri) -> Option<String> {
    let escaped = naming_path(url)?.model;
    Some(percent_decode_str(escaped).decode_utf8_lossy().into_owned())
}

/// The URL for another model of the same server.
pub fn with_model(url: &Uri, model: &str) -> Uri {
    let Some(NamingPath { before, after, .. }) = naming_path(url) else {
        return url.clone();
    };
    // Other servers' bases may hold `/models/` too, with no model after it.
    let is_in_endpoint = after.starts_with(':') || after.starts_with("/converse");
    if !is_in_endpoint && !before.ends_with("/deployments/") {
        return url.clone();
    }
    with_path(url, &format!("{before}{}{after}", escaped(model)))
}

pub fn is_on_azures_host(url: &Uri) -> bool {
    origin(url).ends_with(".azure.com")
}

pub fn has_api_version(url: &Uri) -> bool {
    url.query().unwrap_or_default().contains("api-version=")
}

/// Whether it is Azure, or a gateway that copies Azure's URLs.
pub fn is_azure(url: &Uri) -> bool {
    let is_groq = url.host().unwrap_or_default().ends_with("groq.com");
    let has_v1_path = url.path().starts_with("/openai/v1") && !is_groq;
    let has_dated_path = url.path().starts_with(BEFORE_DEPLOYMENT);
    is_on_azures_host(url) || has_api_version(url) || has_v1_path || has_dated_path
}
