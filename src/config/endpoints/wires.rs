//! Chooses the wire format in which to speak to a server about a model.

use anyhow::{Context, Result};
use ureq::http::Uri;

use super::server::Server;
use crate::model::Endpoint;
use crate::model::fault::says_any;
use crate::model::provider::{self, CHAT, Format, Provider, base_path, before_version};

/// From the URL, else from the model's name.
pub fn choose(server: &Server, model: &str) -> Result<&'static Provider> {
    let by_url = provider::for_url(&server.url);
    let by_model = provider::for_model(model);
    if let Some(vendor) = server.stands_in_for() {
        if !vendor.wire.is_openai() {
            return Ok(vendor.wire);
        }
        // Servers that copy OpenAI's API have Chat, and Responses at most for OpenAI's own models.
        let mut found = by_url.into_iter().chain(by_model);
        return Ok(found.find(|wire| wire.is_openai()).unwrap_or(&CHAT));
    }
    // A bare host, or a base that ends in a version, is how OpenAI-compatible servers give their address.
    let path = server.url.path().trim_end_matches('/');
    let found = by_url.or(by_model);
    if path.is_empty() || before_version(path).is_some() {
        return Ok(found.unwrap_or(&CHAT));
    }
    found.with_context(|| {
        format!(
            "neither the path {path} nor the model `{model}` tells the wire format; give the full endpoint, or --provider"
        )
    })
}

/// For a later attempt's model on the main model's server. `is_named` says whether `--provider` chose the main wire.
pub fn choose_beside(
    main: &Endpoint,
    server: &Server,
    model: &str,
    is_named: bool,
) -> &'static Provider {
    let is_told = is_named || provider::for_url(&server.url).is_some();
    let by_model = provider::for_model(model);
    let is_same_family =
        by_model.map(|wire| wire.name) == provider::for_model(&main.model).map(|wire| wire.name);
    if is_same_family {
        return main.provider;
    }
    if !is_told {
        return choose(server, model).unwrap_or(main.provider);
    }
    // A gateway serves any model on Chat, and only one vendor's wire under a path that names the vendor.
    let vendors_path = says_any(
        base_path(&server.url),
        &["/anthropic", "/openai", "/gemini"],
    );
    if main.provider.format == Format::Chat || vendors_path || server.vendor.is_some() {
        return main.provider;
    }
    by_model.unwrap_or(main.provider)
}

/// A gateway's URL for one wire, as the base for another, which may have another version in its path.
pub fn rebased(url: &Uri, from: &Provider, to: &Provider) -> Uri {
    if from.version == to.version {
        return url.clone();
    }
    let base = base_path(url);
    let root = before_version(base).unwrap_or(base);
    provider::with_path(url, &format!("{root}{}", to.version))
}
