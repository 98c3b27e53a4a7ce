//! Works out which model to call, where, and with which key; and keeps each key from hosts that should not see it.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Map;
use ureq::http::{HeaderName, HeaderValue, Uri};

use super::seconds;
use super::sources::{Given, Sources};
use crate::base::halt::Halt;
use crate::model::net::route::Trust;
use crate::model::provider;
use crate::model::provider::{PROVIDERS, Provider, origin};
use crate::model::{Endpoint, Model};

/// A vendor's key variable, its provider, and its mid-priced model.
const VENDORS: [(&str, &str, &str); 4] = [
    ("ANTHROPIC_API_KEY", "anthropic", "claude-sonnet-5-5"),
    ("OPENAI_API_KEY", "responses", "gpt-6.2-sol"),
    ("GEMINI_API_KEY", "gemini", "gemini-3.8-flash"),
    (
        "AWS_BEARER_TOKEN_BEDROCK",
        "bedrock",
        "global.anthropic.claude-sonnet-5-5",
    ),
];

const NO_MODEL: &str = "no model is set. Export ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; \
    or set API_URL, with MODEL and API_KEY if the server needs them (see .env.example)";

pub fn provider(sources: &Sources) -> Result<Option<&'static Provider>> {
    let names: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
    sources.parsed(
        "provider",
        &format!("one of {}", names.join(", ")),
        provider::named,
    )
}

pub fn main(sources: &Sources, halt: &Halt) -> Result<Endpoint> {
    let (given_url, named, model) = (
        sources.get("api-url"),
        provider(sources)?,
        sources.text("model"),
    );
    let url = match &given_url {
        Some(given) => parse_url(given)?,
        None => {
            let has_key = |vendor: &&(&str, &str, &str)| sources.variable(&[vendor.0]).is_some();
            let by_key = || provider::named(VENDORS.iter().find(has_key)?.1);
            let vendor =
                named.or_else(|| model.as_deref().map_or_else(by_key, provider::for_model));
            let unknown = |model| {
                format!(
                    "the model `{model}` is not known; set API_URL to its server, or name its vendor with --provider"
                )
            };
            let base = vendor
                .with_context(|| model.as_ref().map_or(NO_MODEL.into(), unknown))?
                .base;
            let region = std::env::var("AWS_REGION").unwrap_or_else(|_| "us-east-1".into());
            base.replace("us-east-1", &region)
                .parse()
                .context("AWS_REGION is not a region's name")?
        }
    };
    let vendor = vendor_of(&url);
    let key = sources
        .variable(&["CAVEMAN_API_KEY", "API_KEY"])
        .or_else(|| sources.variable(&[vendor?.0]));
    let headers = headers(sources)?;
    guard(given_url.as_ref(), key.as_ref(), !headers.is_empty())?;
    if let (Some((variable, ..)), None, true) = (vendor, &key, headers.is_empty()) {
        bail!("{} needs a key; export {variable} or API_KEY", origin(&url));
    }
    let path = |name| sources.text(name).map(Into::into);
    let mut endpoint = Endpoint {
        provider: named.or(provider::for_url(&url)).unwrap_or(&PROVIDERS[0]),
        model: String::new(),
        effort: None,
        key: key.map(|key| key.value),
        headers,
        extra_body: extra_body(sources)?,
        trust: Trust {
            ca_file: path("ca-file"),
            client_cert: path("client-cert"),
            client_key: path("client-key"),
        },
        idle: seconds(sources, "idle-timeout")?.unwrap_or(std::time::Duration::from_secs(300)),
        url,
    };
    let model = model
        .or_else(|| provider::model_in(&endpoint.url))
        .or(vendor.map(|vendor| vendor.2.into()));
    endpoint.model = model.map_or_else(|| only_model(&endpoint, halt), Ok)?;
    endpoint.provider = named.map_or_else(|| wire(&endpoint.url, &endpoint.model), Ok)?;
    Ok(endpoint)
}

/// The endpoint for rewrites and summaries, if it is not the main one.
pub fn side(sources: &Sources, main: &Endpoint) -> Result<Option<Endpoint>> {
    let (given_url, model) = (sources.get("rewrite-url"), sources.text("rewrite-model"));
    if given_url.is_none() && model.is_none() {
        return Ok(None);
    }
    let model = model.unwrap_or_else(|| main.model.clone());
    let url = match &given_url {
        Some(given) => parse_url(given)?,
        None => main
            .url
            .to_string()
            .replace(
                &format!("/deployments/{}", main.model),
                &format!("/deployments/{model}"),
            )
            .parse()?,
    };
    // Gemini's and Bedrock's full endpoints name the main model.
    let url: Uri = if given_url.is_none() && url.path().contains("/model") {
        provider::base_of(&url).parse()?
    } else {
        url
    };
    let same_host = origin(&url) == origin(&main.url);
    let main_key = || {
        sources
            .variable(&["CAVEMAN_API_KEY", "API_KEY"])
            .filter(|_| same_host)
    };
    let key = sources
        .variable(&["CAVEMAN_REWRITE_KEY"])
        .or_else(main_key)
        .or_else(|| sources.variable(&[vendor_of(&url)?.0]));
    let headers = if same_host {
        main.headers.clone()
    } else {
        Vec::new()
    };
    guard(
        given_url.clone().or(sources.get("api-url")).as_ref(),
        key.as_ref(),
        !headers.is_empty(),
    )?;
    let provider = if given_url.is_some() {
        wire(&url, &model)?
    } else {
        main.provider
    };
    Ok(Some(Endpoint {
        provider,
        url,
        model,
        key: key.map(|key| key.value),
        headers,
        extra_body: Map::new(),
        ..main.clone()
    }))
}

/// A cloned project's `.env` must not be able to collect what the user's shell holds.
fn guard(url: Option<&Given>, key: Option<&Given>, has_headers: bool) -> Result<()> {
    let trusted = key
        .filter(|key| !key.in_dotenv)
        .map(|key| key.source.as_str())
        .or(has_headers.then_some("--header"));
    if let (Some(url), Some(secret)) = (url.filter(|url| url.in_dotenv), trusted) {
        let url = &url.source;
        bail!(
            "{secret} comes from your environment, and will not be sent to {url}; put both in one place"
        );
    }
    match key {
        Some(key) if HeaderValue::from_str(&key.value).is_err() => {
            bail!(
                "{} holds a character that no key has; copy it again",
                key.source
            )
        }
        _ => Ok(()),
    }
}

fn parse_url(given: &Given) -> Result<Uri> {
    let url = given
        .value
        .parse::<Uri>()
        .ok()
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let url = url.with_context(|| {
        format!(
            "{} must be a URL that starts with http:// or https://",
            given.source
        )
    })?;
    if url
        .authority()
        .is_some_and(|authority| authority.as_str().contains('@'))
    {
        bail!(
            "{} holds a login; send it with --header 'Authorization: Basic ...' instead",
            given.source
        );
    }
    Ok(url)
}

/// The vendor whose own host this is.
fn vendor_of(url: &Uri) -> Option<(&'static str, &'static str, &'static str)> {
    let origin = origin(url);
    let is_bedrock = origin
        .strip_prefix("https://bedrock-runtime.")
        .and_then(|rest| rest.strip_suffix(".amazonaws.com"));
    let is_own = |name| {
        provider::named(name)
            .is_some_and(|provider| provider.base.starts_with(&format!("{origin}/")))
    };
    let is_bedrock =
        is_bedrock.is_some_and(|region| !region.contains('.') && !region.starts_with("s3"));
    VENDORS
        .into_iter()
        .find(|(_, name, _)| is_own(name) || *name == "bedrock" && is_bedrock)
}

/// A bare host, or a base that ends in a version, is how OpenAI-compatible servers give their address.
fn wire(url: &Uri, model: &str) -> Result<&'static Provider> {
    let last = url
        .path()
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    let is_base = last.is_empty()
        || last
            .strip_prefix('v')
            .is_some_and(|rest| rest.starts_with(char::is_numeric));
    let found = provider::for_url(url)
        .or(provider::for_model(model))
        .or(is_base.then_some(&PROVIDERS[0]));
    found.with_context(|| {
        format!(
            "neither the path {} nor the model `{model}` tells the wire format; give the full endpoint, or --provider",
            url.path()
        )
    })
}

fn only_model(endpoint: &Endpoint, halt: &Halt) -> Result<String> {
    let listed = Model::new(endpoint.clone(), halt)?.list();
    match listed
        .map_err(|fault| {
            anyhow!("MODEL is not set, and the server's models cannot be listed: {fault}")
        })?
        .as_slice()
    {
        [only] => Ok(only.clone()),
        [] => bail!("the server lists no model; set MODEL"),
        several => {
            bail!(
                "the server has several models; set MODEL to one of: {}",
                several[..several.len().min(20)].join(", ")
            )
        }
    }
}

/// Errors leave the value out, since it may be a key.
fn headers(sources: &Sources) -> Result<Vec<(String, String)>> {
    let parse = |line: &String| {
        let (name, value) = line
            .split_once(':')
            .map(|(name, value)| (name.trim(), value.trim()))?;
        (name.parse::<HeaderName>().is_ok() && HeaderValue::from_str(value).is_ok())
            .then(|| (name.into(), value.into()))
    };
    sources
        .list("header", &['\n'])
        .iter()
        .map(parse)
        .collect::<Option<_>>()
        .context("--header must have the form 'Name: value'")
}

fn extra_body(sources: &Sources) -> Result<Map<String, serde_json::Value>> {
    let parsed = sources
        .text("extra-body")
        .map(|json| serde_json::from_str(&json))
        .transpose();
    Ok(parsed
        .context(r#"--extra-body must be a JSON object, such as '{"top_k": 20}'"#)?
        .unwrap_or_default())
}
