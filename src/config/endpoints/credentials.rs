//! Chooses the key and the headers for a server, and keeps each from hosts that should not see it.

use anyhow::{Context, Result, bail};
use ureq::http::{HeaderName, HeaderValue};

use super::server::Server;
use super::vendors::BEARER_VARIABLE;
use crate::config::sources::{Given, Sources};
use crate::model::Key;

#[derive(Clone, Default)]
pub struct Credentials {
    key: Option<Given>,
    pub headers: Vec<(String, String)>,
}

impl Credentials {
    /// `API_KEY` and `--header` belong to the main model's server.
    pub fn for_main(sources: &Sources, server: &Server) -> Result<Credentials> {
        let general_key = sources.variable(&["CAVEMAN_API_KEY", "API_KEY"]);
        if let Some(key) = &general_key {
            refuse_if_meant_for_a_gateway(sources, server, key)?;
        }
        let credentials = Credentials {
            key: general_key.or_else(|| vendors_key(sources, server)),
            headers: headers(sources)?,
        };
        credentials.guard(server)?;
        credentials.require_for(server, " or API_KEY")?;
        Ok(credentials)
    }

    /// For a later attempt's server. `self` is the main server's, which stays there but for headers to the same host.
    pub fn for_other_vendor(
        &self,
        sources: &Sources,
        main: &Server,
        server: &Server,
    ) -> Result<Credentials> {
        let credentials = Credentials {
            key: vendors_key(sources, server),
            headers: self.if_same_host(main, server).headers,
        };
        credentials.guard(server)?;
        credentials.require_for(server, "")?;
        Ok(credentials)
    }

    /// For the server of rewrites and summaries. `self` is the main server's.
    pub fn for_side(
        &self,
        sources: &Sources,
        main: &Server,
        server: &Server,
    ) -> Result<Credentials> {
        let mut credentials = self.if_same_host(main, server);
        credentials.key = sources
            .variable(&["CAVEMAN_REWRITE_KEY"])
            .or(credentials.key)
            .or_else(|| vendors_key(sources, server));
        credentials.guard(server)?;
        Ok(credentials)
    }

    fn if_same_host(&self, main: &Server, other: &Server) -> Credentials {
        if main.origin() == other.origin() {
            return self.clone();
        }
        Credentials::default()
    }

    pub fn key(&self) -> Option<Key> {
        let given = self.key.as_ref()?;
        Some(Key {
            secret: given.value.clone(),
            is_bearer: given.source.starts_with(BEARER_VARIABLE),
        })
    }

    /// A cloned project's `.env` must not be able to collect what the user's shell or own file holds.
    fn guard(&self, server: &Server) -> Result<()> {
        if let Some(url) = &server.given
            && url.in_dotenv
            && let Some(secret) = self.users_own_secret()
        {
            bail!(
                "{secret} comes from your environment, and will not be sent to {}; put both in one place",
                url.source
            );
        }
        if let Some(key) = &self.key
            && HeaderValue::from_str(&key.value).is_err()
        {
            bail!(
                "{} holds a character that no key has; copy it again",
                key.source
            );
        }
        Ok(())
    }

    /// Its name, for a message.
    fn users_own_secret(&self) -> Option<&str> {
        match &self.key {
            Some(key) if !key.in_dotenv => Some(&key.source),
            _ if !self.headers.is_empty() => Some("--header"),
            _ => None,
        }
    }

    /// A vendor, or a gateway in its place, needs a key. A header may be one.
    fn require_for(&self, server: &Server, other_cure: &str) -> Result<()> {
        let has_none = self.key.is_none() && self.headers.is_empty();
        if has_none && let Some(vendor) = server.vendor {
            let variable = vendor.key_variables[0];
            bail!(
                "{} needs a key; export {variable}{other_cure}",
                server.origin()
            );
        }
        Ok(())
    }
}

fn vendors_key(sources: &Sources, server: &Server) -> Option<Given> {
    sources.variable(server.vendor?.key_variables)
}

/// `API_KEY` names no vendor, so beside the user's gateway it may well be the gateway's.
fn refuse_if_meant_for_a_gateway(sources: &Sources, server: &Server, key: &Given) -> Result<()> {
    let (Some(gateway), Some(vendor)) = (server.bypassed_gateway(sources), server.vendor) else {
        return Ok(());
    };
    if gateway.in_dotenv || server.given.is_some() {
        return Ok(());
    }
    bail!(
        "{} names a gateway, but this model would go to {} with {}; set {} or API_URL to the server that you mean",
        gateway.source,
        server.origin(),
        key.source,
        vendor.base_variable
    )
}

/// Errors leave the value out, since it may be a key.
fn headers(sources: &Sources) -> Result<Vec<(String, String)>> {
    let mut headers = Vec::new();
    for line in sources.list("header", &['\n']) {
        headers.push(parse_header(&line).context("--header must have the form 'Name: value'")?);
    }
    Ok(headers)
}

fn parse_header(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once(':')?;
    name.trim().parse::<HeaderName>().ok()?;
    HeaderValue::from_str(value.trim()).ok()?;
    Some((name.trim().into(), value.trim().into()))
}
