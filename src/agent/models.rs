//! One exchange with a model: plan the cache, send, and count what was billed. Trying again is the caller's.

use anyhow::Result;

use crate::base::halt::Halt;
use crate::cache::ledger::{CacheResult, LedgerEntry};
use crate::cache::{Plan, Planner};
use crate::context::ContextSettings;
use crate::context::forecast::Forecast;
use crate::model::catalogue::{ModelFacts, Tier};
use crate::model::fault::Fault;
use crate::model::message::{Purpose, Reply, Request, Stop, Usage};
use crate::model::{Endpoint, Model, Received, tokens};

/// Only a stream that never ends is larger, and counting that exactly would take seconds.
const EXACT_BYTES: usize = 1 << 20;

/// Whatever answers requests: real models, a recording, or a test.
pub trait Models {
    fn facts(&self, purpose: Purpose) -> &ModelFacts;
    /// `show` gets the reply's text as it arrives.
    fn exchange(
        &mut self,
        request: &Request,
        forecast: Forecast,
        show: &mut dyn FnMut(&str),
    ) -> Exchange;
}

pub struct Exchange {
    /// Set if the request may have been billed, even though it failed.
    pub billed: Option<LedgerEntry>,
    pub result: Result<Reply, Fault>,
}

#[derive(Clone)]
pub struct ModelChoice {
    pub endpoint: Endpoint,
    pub facts: ModelFacts,
}

/// The models of one attempt, and the settings that depend on them.
#[derive(Clone)]
pub struct AttemptSettings {
    pub main: ModelChoice,
    /// For rewrites and summaries, if they have a model of their own.
    pub side: Option<ModelChoice>,
    pub context: ContextSettings,
}

pub struct ConnectedModel {
    pub model: Model,
    facts: ModelFacts,
}

pub struct LiveModels {
    pub main: ConnectedModel,
    side: Option<ConnectedModel>,
    planner: Planner,
}

impl LiveModels {
    /// Reads the certificates and chooses the proxy, but sends nothing.
    pub fn new(settings: &AttemptSettings, project: &str, halt: &Halt) -> Result<LiveModels> {
        let connect = |choice: &ModelChoice| -> Result<ConnectedModel> {
            Ok(ConnectedModel {
                model: Model::new(choice.endpoint.clone(), halt)?,
                facts: choice.facts.clone(),
            })
        };
        let endpoint = &settings.main.endpoint;
        let record_only = !settings.context.marks;
        Ok(LiveModels {
            main: connect(&settings.main)?,
            side: settings.side.as_ref().map(connect).transpose()?,
            planner: Planner::new(
                endpoint.provider.name,
                &endpoint.model,
                project,
                record_only,
            ),
        })
    }
}

impl Models for LiveModels {
    fn facts(&self, purpose: Purpose) -> &ModelFacts {
        match &self.side {
            Some(side) if purpose.stands_alone() => &side.facts,
            _ => &self.main.facts,
        }
    }

    fn exchange(
        &mut self,
        request: &Request,
        forecast: Forecast,
        show: &mut dyn FnMut(&str),
    ) -> Exchange {
        let purpose = forecast.purpose;
        let connected = match &mut self.side {
            Some(side) if purpose.stands_alone() => side,
            _ => &mut self.main,
        };
        let request = &Request {
            deterministic: request.deterministic && connected.facts.takes_temperature,
            ..request.clone()
        };
        let mut body = connected.model.encode(request);
        let plan = if purpose.stands_alone() {
            Plan::unchanged("side_request")
        } else {
            self.planner
                .plan(&mut body, &connected.facts.cache, forecast.outlook)
        };
        let received = connected.model.send(&body, purpose, show);
        let billed = connected.ledger_entry(&received, request, forecast, &plan);
        let result = match received.fault.clone() {
            None => Ok(finished_reply(
                received,
                connected.model.max_output(request),
            )),
            // A refresh differs from a turn in its tiny ceiling, so its rejection teaches nothing about turns.
            Some(Fault::Rejected(message)) if purpose != Purpose::Refresh => {
                let change = if plan.hinted() && self.planner.withdraw(&message) {
                    Some("the server rejects cache hints; going on without them".into())
                } else {
                    connected.model.adapt(&message, request, &body)
                };
                Err(change.map_or(Fault::Rejected(message), Fault::Adapted))
            }
            Some(fault) => Err(fault),
        };
        Exchange { billed, result }
    }
}

impl ConnectedModel {
    /// None if nothing can have been billed.
    fn ledger_entry(
        &self,
        received: &Received,
        request: &Request,
        forecast: Forecast,
        plan: &Plan,
    ) -> Option<LedgerEntry> {
        let counted = usage_of(received, request)?;
        // A gateway may drop the request's tier.
        let price = if self.facts.tier == Tier::Flex && received.on_standard_tier {
            self.facts.standard_price
        } else {
            self.facts.price
        };
        Some(LedgerEntry {
            turn: forecast.turn,
            purpose: forecast.purpose,
            model: self.model.endpoint.model.clone(),
            usage: counted.usage,
            estimated: counted.estimated,
            cache: CacheResult::of(received.usage),
            plan: plan.clone(),
            cost_usd: price.map(|price| price.of(&counted.usage)),
        })
    }
}

/// llama.cpp calls a reply complete that ran into its ceiling. A cut call shows in its arguments.
fn finished_reply(received: Received, ceiling: u64) -> Reply {
    let used_it_all = received
        .usage
        .is_some_and(|reported| reported.usage.output == ceiling);
    let mut reply = received.reply;
    if used_it_all && reply.stop == Stop::Complete && reply.calls.is_empty() {
        reply.stop = Stop::CutOff;
    }
    reply
}

struct Counted {
    usage: Usage,
    estimated: bool,
}

/// The provider's counts where it gave them, and o200k's where it did not. None if nothing can have been billed.
fn usage_of(received: &Received, request: &Request) -> Option<Counted> {
    let has_failed = received.fault.is_some();
    let Some(reported) = received.usage else {
        let output = count_output(received);
        if has_failed && output == 0 && !received.garbled {
            return None;
        }
        let fresh = tokens::of_request(request, &mut tokens::exact);
        return Some(Counted {
            usage: Usage {
                fresh,
                output,
                ..Usage::default()
            },
            estimated: true,
        });
    };
    let mut usage = reported.usage;
    // A stream that broke off has reported its input, but not yet its output.
    let lacks_output = has_failed && usage.output <= 1;
    if lacks_output {
        usage.output = usage.output.max(count_output(received));
    }
    Some(Counted {
        usage,
        estimated: lacks_output,
    })
}

fn count_output(received: &Received) -> u64 {
    let mut total = count(&received.reply.text) + count(&received.reasoning);
    for call in &received.reply.calls {
        total += count(&call.arguments);
    }
    total
}

fn count(text: &str) -> u64 {
    if text.len() < EXACT_BYTES {
        return tokens::exact(text);
    }
    tokens::estimate(text)
}
