//! One model at one URL, and what the user's settings add to each request for it.

use std::time::Duration;

use serde_json::{Map, Value};
use ureq::http::Uri;

use super::catalogue::Tier;
use super::message::Purpose;
use super::net::route::Trust;
use super::provider::Provider;
use super::wire::json::{merge, set_at};

#[derive(Clone)]
pub struct Endpoint {
    pub provider: &'static Provider,
    /// A base, or a full endpoint.
    pub url: Uri,
    pub model: String,
    pub key: Option<Key>,
    pub headers: Vec<(String, String)>,
    pub extra_body: Map<String, Value>,
    /// The effort that is really asked for: none if the model takes none.
    pub effort: Option<String>,
    pub tier: Tier,
    pub trust: Trust,
    pub idle: Duration,
}

#[derive(Clone)]
pub struct Key {
    pub secret: String,
    /// It goes in `Authorization`, whichever header the wire has for keys.
    pub is_bearer: bool,
}

impl Endpoint {
    /// The user's own headers replace ours of the same name.
    pub(super) fn all_headers(&self, purpose: Purpose) -> Vec<(String, String)> {
        let mut headers = vec![
            ("content-type".to_owned(), "application/json".to_owned()),
            ("x-caveman-purpose".to_owned(), purpose.name().to_owned()),
        ];
        for (name, value) in self.provider.headers {
            headers.push((name.to_string(), value.to_string()));
        }
        if let Some(key) = &self.key {
            headers.extend(self.provider.key_headers(&self.url, key));
        }
        headers.retain(|(name, _)| !self.user_sets_header(name));
        headers.extend(self.headers.iter().cloned());
        headers
    }

    fn user_sets_header(&self, name: &str) -> bool {
        let mut names = self.headers.iter().map(|(name, _)| name);
        names.any(|theirs| theirs.eq_ignore_ascii_case(name))
    }

    /// The effort and the tier go in last, so that what is reported and priced is what was sent.
    pub(super) fn add_settings(&self, body: &mut Value) {
        if let Some(fields) = body.as_object_mut() {
            merge(fields, &self.extra_body);
        }
        if let Some(effort) = &self.effort {
            set_at(body, self.provider.effort_field, effort);
        }
        if let (Tier::Flex, Some(field)) = (self.tier, self.provider.tier_field) {
            set_at(body, field, self.tier.into());
        }
    }
}
