//! The vendors: their hosts, and the variables that their own SDKs read.

use anyhow::{Result, bail};
use regex::Regex;
use ureq::http::Uri;

use crate::config::sources::{Given, Sources};
use crate::model::provider::{self, Format, Provider, origin};

pub struct Vendor {
    /// Its own wire format.
    pub wire: &'static Provider,
    /// `{region}` stands for an AWS region.
    base: &'static str,
    /// Names a gateway that stands in for its host.
    pub base_variable: &'static str,
    /// The usual one first.
    pub key_variables: &'static [&'static str],
    /// Mid-priced.
    pub default_model: &'static str,
}

/// The one key variable whose value goes as a bearer on a wire that has a header of its own for keys.
pub const BEARER_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

/// In the order in which they are chosen when no model is named.
pub static VENDORS: [Vendor; 4] = [
    Vendor {
        wire: &provider::ANTHROPIC,
        base: "https://api.anthropic.com/v1",
        base_variable: "ANTHROPIC_BASE_URL",
        key_variables: &["ANTHROPIC_API_KEY", BEARER_VARIABLE],
        default_model: "claude-sonnet-5-5",
    },
    Vendor {
        wire: &provider::RESPONSES,
        base: "https://api.openai.com/v1",
        base_variable: "OPENAI_BASE_URL",
        key_variables: &["OPENAI_API_KEY"],
        default_model: "gpt-6.2-sol",
    },
    Vendor {
        wire: &provider::GEMINI,
        base: "https://generativelanguage.googleapis.com/v1beta",
        base_variable: "GOOGLE_GEMINI_BASE_URL",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        default_model: "gemini-3.8-flash",
    },
    Vendor {
        wire: &provider::BEDROCK,
        base: "https://bedrock-runtime.{region}.amazonaws.com",
        base_variable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
        default_model: "global.anthropic.claude-sonnet-5-5",
    },
];

impl PartialEq for Vendor {
    fn eq(&self, other: &Vendor) -> bool {
        self.base == other.base
    }
}

impl Vendor {
    pub fn of_wire(wire: &Provider) -> Option<&'static Vendor> {
        let format = match wire.format {
            Format::Chat => Format::Responses,
            format => format,
        };
        VENDORS.iter().find(|vendor| vendor.wire.format == format)
    }

    /// For a model named as its vendor names it.
    pub fn of_model(model: &str) -> Option<&'static Vendor> {
        Vendor::of_wire(provider::for_model(model)?)
    }

    /// The vendor whose own host this is.
    pub fn of_host(url: &Uri) -> Option<&'static Vendor> {
        let origin = origin(url);
        VENDORS.iter().find(|vendor| vendor.owns(&origin))
    }

    fn owns(&self, origin: &str) -> bool {
        let Some((before, after)) = self.base.split_once("{region}") else {
            return self.base.starts_with(&format!("{origin}/"));
        };
        let rest = origin.strip_prefix(before).unwrap_or_default();
        rest.strip_suffix(after).is_some_and(is_region)
    }

    pub fn gateway(&self, sources: &Sources) -> Option<Given> {
        sources.variable(&[self.base_variable])
    }

    pub fn own_url(&self, sources: &Sources) -> Result<Uri> {
        if !self.base.contains("{region}") {
            return Ok(Uri::from_static(self.base));
        }
        Ok(self.base.replace("{region}", &region(sources)?).parse()?)
    }
}

fn region(sources: &Sources) -> Result<String> {
    match sources.variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]) {
        None => Ok("us-east-1".into()),
        Some(given) if is_region(&given.value) => Ok(given.value),
        Some(given) => bail!("{} is not a region's name, such as eu-west-1", given.source),
    }
}

/// Strict, because it goes into a host's name, and other names under amazonaws.com belong to AWS's customers.
fn is_region(name: &str) -> bool {
    let pattern = Regex::new("^[a-z]+(-[a-z]+)+-[0-9]+$").unwrap();
    pattern.is_match(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_vendors_very_host_is_its_own() {
        for (url, is_own) in [
            ("https://api.openai.com/v1", true),
            ("http://api.openai.com/v1", false),
            ("https://api.openai.com.example.test/v1", false),
            ("https://bedrock-runtime.us-gov-west-1.amazonaws.com", true),
            ("https://bedrock-runtime.s3-us-west-2.amazonaws.com", false),
            ("https://bedrock-runtime.a.b.amazonaws.com", false),
        ] {
            let found = Vendor::of_host(&url.parse().unwrap());
            assert_eq!(found.is_some(), is_own, "{url}");
        }
    }
}
