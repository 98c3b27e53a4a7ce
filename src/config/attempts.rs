//! The settings of each attempt: the main model's, then one for each `--escalate`. All are checked before any is used.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::bill::{self, Described};
use super::endpoints::{self, Destination};
use super::sources::Sources;
use crate::agent::budget::Budget;
use crate::agent::models::{AttemptSettings, ModelChoice};
use crate::base::halt::Halt;
use crate::model::Endpoint;
use crate::model::catalogue::{FlexOffer, ModelFacts, Terms, Tier};
use crate::model::provider::Format;

const EFFORTS: &str = "low, medium, high or another word of the vendor's";

/// The default `--idle-timeout` where a server may rightly be silent for long. OpenAI's flex guide waits this long.
const LONG_IDLE: Duration = Duration::from_secs(900);

pub struct Attempts {
    /// In order, and never empty.
    pub settings: Vec<AttemptSettings>,
    pub warnings: Vec<String>,
}

/// One attempt, as the user asked for it.
struct Rung {
    /// None keeps the model of the rung before.
    model: Option<String>,
    effort: Option<String>,
}

pub fn resolve(sources: &Sources, halt: &Halt, budget: Budget) -> Result<Attempts> {
    let rungs = rungs(sources)?;
    let tier = sources.named("tier", "flex or standard")?;
    // Once without the model, so that a bad flag is named before the server is asked for anything.
    endpoints::extra_body(sources)?;
    bill::context(sources, "", bill::facts(sources, "")?, None, Described::Yes)?;

    let main = Destination::main(sources, halt)?;
    let mut resolver = Resolver {
        sources,
        budget,
        tier: tier.unwrap_or(Tier::Standard),
        side: main.side(sources)?,
        main,
        warnings: Vec::new(),
    };
    let mut model = resolver.main.endpoint.model.clone();
    let mut settings = Vec::new();
    for rung in rungs {
        model = rung.model.unwrap_or(model);
        let mut attempt = resolver.attempt(&model, rung.effort);
        if !settings.is_empty() {
            attempt = attempt.with_context(|| format!("--escalate {model}"));
        }
        settings.push(attempt?);
    }
    Ok(Attempts {
        settings,
        warnings: resolver.warnings,
    })
}

/// The main attempt first. `--effort` holds for each rung that names none.
fn rungs(sources: &Sources) -> Result<Vec<Rung>> {
    let usual_effort = sources.parsed("effort", EFFORTS, parse_effort)?;
    let mut rungs = vec![Rung {
        model: None,
        effort: usual_effort.clone(),
    }];
    for text in sources.list("escalate", &[',']) {
        let mut rung = parse_rung(text.trim()).with_context(|| {
            format!("--escalate must be MODEL, MODEL@EFFORT or @EFFORT, not `{text}`")
        })?;
        rung.effort = rung.effort.or(usual_effort.clone());
        rungs.push(rung);
    }
    Ok(rungs)
}

fn parse_effort(text: &str) -> Option<String> {
    let is_word = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic());
    if !is_word {
        return None;
    }
    Some(text.to_lowercase())
}

/// Some clouds have an `@` in their models' names: before a release, or before a path.
fn parse_rung(text: &str) -> Option<Rung> {
    let is_part_of_name = |rest: &str| {
        matches!(rest, "latest" | "default")
            || rest.starts_with(char::is_numeric)
            || rest.contains('/')
    };
    match text.rsplit_once('@') {
        _ if text.is_empty() => None,
        Some(("", effort)) if !effort.contains('/') => Some(Rung {
            model: None,
            effort: Some(parse_effort(effort)?),
        }),
        Some((model, effort)) if !is_part_of_name(effort) => Some(Rung {
            model: Some(model.into()),
            effort: Some(parse_effort(effort)?),
        }),
        _ => Some(Rung {
            model: Some(text.into()),
            effort: None,
        }),
    }
}

struct Resolver<'a> {
    sources: &'a Sources,
    budget: Budget,
    tier: Tier,
    main: Destination,
    /// The same for every attempt.
    side: Option<Endpoint>,
    warnings: Vec<String>,
}

impl Resolver<'_> {
    fn attempt(&mut self, model: &str, effort: Option<String>) -> Result<AttemptSettings> {
        let destination = self.main.escalated(self.sources, model)?;
        if let Some(warning) = destination.gateway_warning(self.sources) {
            self.warn_once(warning);
        }
        let mut main = self.choice(destination.endpoint, self.tier)?;
        main.endpoint.effort = self.effort_taken(&main, effort);
        let side = match self.side.clone() {
            Some(endpoint) => Some(self.choice(endpoint, Tier::Standard)?),
            None => None,
        };
        let side_facts = side.as_ref().map(|side| &side.facts);
        let described = self.described(model);
        let context = bill::context(
            self.sources,
            model,
            main.facts.clone(),
            side_facts,
            described,
        )?;
        Ok(AttemptSettings {
            main,
            side,
            context,
        })
    }

    fn described(&self, model: &str) -> Described {
        if model == self.main.endpoint.model {
            return Described::Yes;
        }
        Described::No
    }

    fn choice(&self, mut endpoint: Endpoint, tier: Tier) -> Result<ModelChoice> {
        let terms = Terms {
            tier,
            ..bill::todays_terms()
        };
        let terms = terms.with_extra_body(&endpoint.extra_body);
        let described = self.described(&endpoint.model);
        let facts = match described {
            Described::Yes => bill::described_facts(self.sources, &endpoint.model, terms)?,
            Described::No => ModelFacts::under(&endpoint.model, &terms),
        };
        if tier == Tier::Flex {
            check_flex(&endpoint, &facts)?;
        }
        if self.budget.usd.is_some() && facts.price.is_none() {
            let cure = match described {
                Described::Yes => "give it with --price",
                Described::No => {
                    "--price is for the main model alone, so choose a model with a known price"
                }
            };
            bail!(
                "--budget-usd needs the price of `{}`; {cure}, or use --budget-tokens",
                endpoint.model
            );
        }
        // A flex request may queue, and Bedrock's reply comes only when it is whole.
        let may_be_silent = facts.tier == Tier::Flex || endpoint.provider.format == Format::Bedrock;
        if may_be_silent && self.sources.get("idle-timeout").is_none() {
            endpoint.idle = LONG_IDLE;
        }
        endpoint.tier = tier;
        Ok(ModelChoice { endpoint, facts })
    }

    fn effort_taken(&mut self, choice: &ModelChoice, effort: Option<String>) -> Option<String> {
        if effort.is_none() || choice.facts.takes_effort {
            return effort;
        }
        let model = &choice.endpoint.model;
        self.warn_once(format!("`{model}` takes no effort, so none is sent"));
        None
    }

    fn warn_once(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// A model of which nothing is known gets the field, and its server may refuse it.
fn check_flex(endpoint: &Endpoint, facts: &ModelFacts) -> Result<()> {
    if facts.flex == FlexOffer::NotOffered {
        bail!(
            "`{}` has no flex tier; leave --tier out, or use a model that has one, such as gpt-6.1-sol or gemini-3.8-flash",
            endpoint.model
        );
    }
    if endpoint.provider.tier_field.is_none() {
        bail!(
            "the {} wire format has no flex tier; leave --tier out, or name another with --provider",
            endpoint.provider.name
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests;
