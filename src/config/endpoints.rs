//! Works out which model to call, where, on which wire and with which key.

mod credentials;
mod server;
mod vendors;
mod wires;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value};

use super::seconds;
use super::sources::Sources;
use crate::base::halt::Halt;
use crate::model::catalogue::Tier;
use crate::model::net::route::Trust;
use crate::model::provider::{self, CHAT, PROVIDERS, Provider};
use crate::model::{Endpoint, Model};
use credentials::Credentials;
use server::Server;
use vendors::Vendor;

const USUAL_IDLE: Duration = Duration::from_secs(300);
const MOST_MODELS_SHOWN: usize = 20;

/// The wire that `--provider` names.
pub fn provider(sources: &Sources) -> Result<Option<&'static Provider>> {
    let names: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
    let wanted = format!("one of {}", names.join(", "));
    sources.parsed("provider", &wanted, provider::named)
}

/// A model's endpoint, with where its URL and its key came from. Its effort and its tier are still to be set.
#[derive(Clone)]
pub struct Destination {
    pub endpoint: Endpoint,
    server: Server,
    credentials: Credentials,
}

impl Destination {
    /// Asks the server for its model if nothing else names one.
    pub fn main(sources: &Sources, halt: &Halt) -> Result<Destination> {
        let named_wire = provider(sources)?;
        let named_model = sources.text("model");
        let server = Server::for_main(sources, named_wire, named_model.as_deref())?;
        let credentials = Credentials::for_main(sources, &server)?;
        let implied_model = provider::model_in(&server.url)
            .or(server.vendor.map(|vendor| vendor.default_model.into()));
        let model = match named_model.or(implied_model) {
            Some(model) => model,
            None => {
                let wire = named_wire.or(provider::for_url(&server.url));
                let unnamed =
                    Destination::new(sources, &server, &credentials, wire.unwrap_or(&CHAT), "")?;
                only_model(unnamed.endpoint, halt)?
            }
        };
        let wire = match named_wire {
            Some(wire) => wire,
            None => wires::choose(&server, &model)?,
        };
        let mut main = Destination::new(sources, &server, &credentials, wire, &model)?;
        main.endpoint.extra_body = extra_body(sources)?;
        Ok(main)
    }

    /// For the model of a later attempt. `self` is the main model's.
    pub fn escalated(&self, sources: &Sources, model: &str) -> Result<Destination> {
        if model == self.endpoint.model {
            return Ok(self.clone());
        }
        let wire_is_named = provider(sources)?.is_some();
        if !self.also_serves(model, wire_is_named) {
            let server = Server::of(sources, server::vendor_for(sources, model)?)?;
            let credentials = self
                .credentials
                .for_other_vendor(sources, &self.server, &server)?;
            let wire = wires::choose(&server, model)?;
            return Destination::new(sources, &server, &credentials, wire, model);
        }
        let wire = wires::choose_beside(&self.endpoint, &self.server, model, wire_is_named);
        let mut server = self.server.clone();
        server.url = wires::rebased(&server.url, self.endpoint.provider, wire);
        server.url = provider::with_model(&server.url, model);
        Destination::new(sources, &server, &self.credentials, wire, model)
    }

    /// Whether another model goes to this server too, rather than to its own vendor.
    fn also_serves(&self, model: &str, wire_is_named: bool) -> bool {
        let Some(servers_vendor) = self.server.vendor else {
            // The gateway of `API_URL` takes every model.
            return true;
        };
        match Vendor::of_model(model) {
            Some(vendor) => {
                let serves_its_family = Vendor::of_model(&self.endpoint.model) == Some(vendor);
                vendor == servers_vendor || serves_its_family
            }
            None => wire_is_named || self.server.given.is_some(),
        }
    }

    /// The endpoint for rewrites and summaries, if they have one of their own. `self` is the main model's.
    pub fn side(&self, sources: &Sources) -> Result<Option<Endpoint>> {
        let given_url = sources.get("rewrite-url");
        let named_model = sources.text("rewrite-model");
        if given_url.is_none() && named_model.is_none() {
            return Ok(None);
        }
        let model = named_model.unwrap_or_else(|| self.endpoint.model.clone());
        let mut server = self.server.clone();
        let mut wire = self.endpoint.provider;
        match given_url {
            Some(given) => {
                server = Server::at(given)?;
                wire = wires::choose(&server, &model)?;
            }
            None => server.url = provider::with_model(&server.url, &model),
        }
        let credentials = self.credentials.for_side(sources, &self.server, &server)?;
        let side = Destination::new(sources, &server, &credentials, wire, &model)?;
        Ok(Some(side.endpoint))
    }

    /// Set if the model goes to its public vendor although some gateway is configured.
    pub fn gateway_warning(&self, sources: &Sources) -> Option<String> {
        let gateway = self.server.bypassed_gateway(sources)?;
        Some(format!(
            "{} names a gateway, but `{}` goes to {}; to keep it on a gateway, export API_URL or {}",
            gateway.source,
            self.endpoint.model,
            self.server.origin(),
            self.server.vendor?.base_variable
        ))
    }

    fn new(
        sources: &Sources,
        server: &Server,
        credentials: &Credentials,
        wire: &'static Provider,
        model: &str,
    ) -> Result<Destination> {
        let path = |name| sources.text(name).map(Into::into);
        let endpoint = Endpoint {
            provider: wire,
            url: server.url_for(wire),
            model: model.into(),
            key: credentials.key(),
            headers: credentials.headers.clone(),
            extra_body: Map::new(),
            effort: None,
            tier: Tier::Standard,
            trust: Trust {
                ca_file: path("ca-file"),
                client_cert: path("client-cert"),
                client_key: path("client-key"),
            },
            idle: seconds(sources, "idle-timeout")?.unwrap_or(USUAL_IDLE),
        };
        Ok(Destination {
            endpoint,
            server: server.clone(),
            credentials: credentials.clone(),
        })
    }
}

fn only_model(endpoint: Endpoint, halt: &Halt) -> Result<String> {
    let listed = Model::new(endpoint, halt)?.list();
    let mut models = listed.map_err(|fault| {
        anyhow!("MODEL is not set, and the server's models cannot be listed: {fault}")
    })?;
    models.truncate(MOST_MODELS_SHOWN);
    match models.as_slice() {
        [only] => Ok(only.clone()),
        [] => bail!("the server lists no model; set MODEL"),
        several => bail!(
            "the server has several models; set MODEL to one of: {}",
            several.join(", ")
        ),
    }
}

pub fn extra_body(sources: &Sources) -> Result<Map<String, Value>> {
    let Some(json) = sources.text("extra-body") else {
        return Ok(Map::new());
    };
    serde_json::from_str(&json)
        .context(r#"--extra-body must be a JSON object, such as '{"top_k": 20}'"#)
}
