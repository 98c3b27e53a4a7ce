//! Chooses the server for a model: `API_URL`, else its vendor's gateway, else its vendor's own host.

use anyhow::{Context, Result, bail};
use ureq::http::Uri;

use super::vendors::{VENDORS, Vendor};
use crate::config::sources::{Given, Sources};
use crate::model::provider::{Format, Provider, origin, with_path};

const NO_MODEL: &str = "no model is set. Export ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; \
    or set API_URL, with MODEL and API_KEY if the server needs them (see .env.example)";

#[derive(Clone)]
pub struct Server {
    pub url: Uri,
    /// The setting that gave the URL, unless it is a vendor's own by default.
    pub given: Option<Given>,
    /// The vendor whose host or gateway this is, and whose key may therefore go here.
    pub vendor: Option<&'static Vendor>,
}

impl Server {
    /// `wire` is from `--provider`.
    pub fn for_main(
        sources: &Sources,
        wire: Option<&Provider>,
        model: Option<&str>,
    ) -> Result<Server> {
        if let Some(given) = sources.get("api-url") {
            return Server::at(given);
        }
        let vendor = match (wire, model) {
            (Some(wire), _) => Vendor::of_wire(wire)
                .with_context(|| format!("--provider {} needs API_URL", wire.name))?,
            (None, Some(model)) => vendor_for(sources, model)?,
            (None, None) => configured_vendor(sources).context(NO_MODEL)?,
        };
        Server::of(sources, vendor)
    }

    pub fn at(given: Given) -> Result<Server> {
        let url = parse_url(&given)?;
        Ok(Server {
            vendor: Vendor::of_host(&url),
            given: Some(given),
            url,
        })
    }

    pub fn of(sources: &Sources, vendor: &'static Vendor) -> Result<Server> {
        let given = match &sources.variables(&[vendor.base_variable])[..] {
            // An app's `.env` often spells the default out, which sends no key anywhere new.
            [only] if only.in_dotenv && host_vendor(only) == Some(vendor) => None,
            all => all.first().cloned(),
        };
        let url = match &given {
            Some(given) => parse_url(given)?,
            None => vendor.own_url(sources)?,
        };
        Ok(Server {
            url,
            given,
            vendor: Some(vendor),
        })
    }

    pub fn is_public(&self) -> bool {
        Vendor::of_host(&self.url).is_some()
    }

    /// The vendor, if this is the gateway that its base variable names.
    pub fn stands_in_for(&self) -> Option<&'static Vendor> {
        self.vendor.filter(|_| !self.is_public())
    }

    /// The URL to give a wire. Unlike `API_URL`, a bare host in `OPENAI_BASE_URL` gets no `/v1`, as in OpenAI's SDK.
    pub fn url_for(&self, wire: &Provider) -> Uri {
        let is_bare_host = self.url.path() == "/";
        let host = self.url.host().unwrap_or_default();
        let is_openai_gateway = self
            .stands_in_for()
            .is_some_and(|vendor| vendor.wire.format == Format::Responses);
        if is_openai_gateway && is_bare_host && !host.ends_with(".azure.com") {
            return with_path(&self.url, wire.path);
        }
        self.url.clone()
    }

    /// A gateway that is configured, though this server is a public vendor that the user did not name.
    pub fn bypassed_gateway(&self, sources: &Sources) -> Option<Given> {
        let is_named_by_user = self.given.as_ref().is_some_and(|given| !given.in_dotenv);
        if is_named_by_user || !self.is_public() {
            return None;
        }
        let names: Vec<_> = VENDORS.iter().map(|vendor| vendor.base_variable).collect();
        let mut bases = sources.variables(&names).into_iter();
        bases.find(|base| host_vendor(base).is_none())
    }

    pub fn origin(&self) -> String {
        origin(&self.url)
    }
}

/// The vendor whose own host a setting names.
fn host_vendor(given: &Given) -> Option<&'static Vendor> {
    Vendor::of_host(&parse_url(given).ok()?)
}

/// A name that no vendor uses is taken for an alias of the gateway, if there is just one.
pub fn vendor_for(sources: &Sources, model: &str) -> Result<&'static Vendor> {
    if let Some(vendor) = Vendor::of_model(model) {
        return Ok(vendor);
    }
    let has_gateway = |vendor: &&Vendor| vendor.gateway(sources).is_some();
    match VENDORS.iter().filter(has_gateway).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        _ => bail!(
            "the model `{model}` is not known; set API_URL to its server, or name its vendor with --provider"
        ),
    }
}

/// The user's own gateway comes before any key. One in a project's `.env` may be the app's, so it comes last.
fn configured_vendor(sources: &Sources) -> Option<&'static Vendor> {
    let has_users_gateway =
        |vendor: &Vendor| vendor.gateway(sources).is_some_and(|url| !url.in_dotenv);
    let has_usual_key = |vendor: &Vendor| sources.variable(&vendor.key_variables[..1]).is_some();
    let has_any_key = |vendor: &Vendor| sources.variable(vendor.key_variables).is_some();
    let has_gateway = |vendor: &Vendor| vendor.gateway(sources).is_some();
    let is_ready_gateway = |vendor: &Vendor| has_users_gateway(vendor) && has_any_key(vendor);
    let best_first: [&dyn Fn(&Vendor) -> bool; 5] = [
        &is_ready_gateway,
        &has_users_gateway,
        &has_usual_key,
        &has_any_key,
        &has_gateway,
    ];
    best_first
        .iter()
        .find_map(|fits| VENDORS.iter().find(|vendor| fits(vendor)))
}

fn parse_url(given: &Given) -> Result<Uri> {
    let source = &given.source;
    let url = match given.value.parse::<Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => url,
        _ => bail!("{source} must be a URL that starts with http:// or https://"),
    };
    let authority = url.authority().map_or("", |authority| authority.as_str());
    if authority.contains('@') {
        bail!("{source} holds a login; send it with --header 'Authorization: Basic ...' instead");
    }
    Ok(url)
}
