//! Sends requests to real models: plans the cache, holds the budget, retries, and books every attempt.

use std::rc::Rc;
use std::time::Duration;

use crate::base::halt::Halt;
use crate::cache::ledger;
use crate::cache::ledger::{CacheResult, LedgerEntry};
use crate::cache::{Outlook, Plan, Planner};
use crate::model::catalogue::ModelFacts;
use crate::model::fault::Fault;
use crate::model::message::{Message, Purpose, Reply, Request, Stop, Usage};
use crate::model::{Attempt, Model, tokens};
use crate::state::ending::{Ending, Status};

const BACKOFF_SECONDS: [u64; 3] = [1, 2, 4];

/// A server that asks for a longer wait is out of quota for practical purposes.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Where a person is told what is going on.
pub trait Watcher {
    /// The model's words as they arrive.
    fn text(&self, piece: &str);
    fn note(&self, line: &str);
}

#[derive(Clone, Copy)]
pub struct Order {
    pub purpose: Purpose,
    pub turn: u64,
    pub outlook: Outlook,
    /// Estimates of the input, and of the part that the cache holds.
    pub tokens: u64,
    pub cached: u64,
}

impl Order {
    /// For a request that no other will share a prefix with.
    pub fn alone(purpose: Purpose, turn: u64, request: &Request) -> Order {
        let tokens = tokens::of_request(request, &mut tokens::estimate);
        Order {
            purpose,
            turn,
            outlook: Outlook {
                calls: 1,
                changed_turns: None,
            },
            tokens,
            cached: 0,
        }
    }
}

pub enum Failure {
    Overflow {
        message: String,
        window: Option<u64>,
    },
    StaleReasoning(String),
    End(Ending),
}

impl Failure {
    /// How the run ends if nothing can be done about it.
    pub fn into_ending(self) -> Ending {
        match self {
            Failure::End(ending) => ending,
            Failure::StaleReasoning(message) => Status::ProviderError.because(message),
            Failure::Overflow { message, .. } => {
                Status::ProviderError.because(format!("{message}; {TOO_LARGE}"))
            }
        }
    }
}

pub const TOO_LARGE: &str = "the prompt does not fit the context window, and compaction is off or frees too little. \
    Use a model with a larger window, or give a smaller task";

/// Whatever answers requests: real models, or a recording.
pub trait Caller {
    /// Adds an entry to `booked` for every attempt that may have been billed.
    fn call(
        &mut self,
        request: &Request,
        order: Order,
        booked: &mut Vec<LedgerEntry>,
    ) -> Result<Reply, Failure>;
}

/// Asks for a rewrite or a summary, with its instructions, its one message and the reply's ceiling.
pub fn side_call(
    caller: &mut dyn Caller,
    purpose: Purpose,
    turn: u64,
    (system, text, max_output): (&str, String, u64),
    booked: &mut Vec<LedgerEntry>,
) -> Result<Reply, String> {
    let message = Message::User(text);
    let request = Request {
        system,
        tools: &[],
        messages: vec![&message],
        max_output,
        deterministic: true,
    };
    let reply = caller.call(&request, Order::alone(purpose, turn, &request), booked);
    let reply = reply.map_err(|failure| failure.into_ending().reason)?;
    Ok(Reply {
        text: reply.without_thinking().into(),
        ..reply
    })
}

pub struct Link {
    pub model: Model,
    pub card: ModelFacts,
}

#[derive(Clone, Copy, Default)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

pub struct Live {
    pub main: Link,
    /// For rewrites and summaries, if they have a model of their own.
    pub side: Option<Link>,
    pub planner: Planner,
    pub budget: Budget,
    pub halt: Halt,
    pub watcher: Rc<dyn Watcher>,
    /// Everything booked since this process began.
    pub spent: Vec<LedgerEntry>,
}

impl Caller for Live {
    fn call(
        &mut self,
        request: &Request,
        order: Order,
        booked: &mut Vec<LedgerEntry>,
    ) -> Result<Reply, Failure> {
        let is_turn = order.purpose == Purpose::Turn;
        let link = self
            .side
            .as_mut()
            .filter(|_| !is_turn)
            .unwrap_or(&mut self.main);
        let deterministic = request.deterministic && link.card.takes_temperature;
        let request = &Request {
            messages: request.messages.clone(),
            deterministic,
            ..*request
        };
        // A rewrite is optional, and not worth a wait.
        let mut backoff = BACKOFF_SECONDS
            .iter()
            .filter(|_| order.purpose != Purpose::Rewrite);
        let mut ran_away = !is_turn;
        let end = |status: Status, reason: String| Failure::End(status.because(reason));
        loop {
            self.halt
                .check()
                .map_err(|halted| Failure::End(halted.into()))?;
            self.budget
                .admit(&self.spent, request, order, &link.card)
                .map_err(|reason| end(Status::Budget, reason))?;
            let mut body = link.model.encode(request);
            let plan = match is_turn {
                true => self
                    .planner
                    .plan(&mut body, &link.card.cache, order.outlook),
                false => Plan::unchanged("side_request"),
            };
            let attempt = link.model.send(&body, order.purpose, &mut |piece| {
                self.watcher.text(if is_turn { piece } else { "" })
            });
            let entry = book(&attempt, request, order, link, &plan);
            self.spent.extend(entry.clone());
            booked.extend(entry);

            let (note, wait) = match attempt.fault {
                None => {
                    let used = attempt.usage.map(|reported| reported.usage.output);
                    let mut reply = attempt.reply;
                    // llama.cpp calls a reply complete that ran into its ceiling. A cut call shows in its arguments.
                    if used == Some(link.model.max_output(request))
                        && reply.stop == Stop::Complete
                        && reply.calls.is_empty()
                    {
                        reply.stop = Stop::CutOff;
                    }
                    return Ok(reply);
                }
                Some(Fault::Halted(halted)) => return Err(Failure::End(halted.into())),
                Some(Fault::Overflow { message, window }) => {
                    return Err(Failure::Overflow { message, window });
                }
                Some(Fault::StaleReasoning(message)) => {
                    return Err(Failure::StaleReasoning(message));
                }
                Some(Fault::Final(message)) => return Err(end(Status::ProviderError, message)),
                Some(Fault::Runaway(message)) if ran_away => {
                    return Err(end(
                        Status::BadReply,
                        format!("{message}; try another model"),
                    ));
                }
                Some(Fault::Runaway(message)) => {
                    ran_away = true;
                    (format!("{message}; asking once more"), Duration::ZERO)
                }
                Some(Fault::Rejected(message))
                    if plan.hinted() && self.planner.withdraw(&message) =>
                {
                    (
                        "the server rejects cache hints; going on without them".into(),
                        Duration::ZERO,
                    )
                }
                Some(Fault::Rejected(message)) => {
                    match link.model.adapt(&message, request, &body) {
                        Some(change) => (change, Duration::ZERO),
                        None => return Err(end(Status::ProviderError, message)),
                    }
                }
                Some(Fault::Transient {
                    message,
                    wait: Some(wait),
                }) if wait > LONGEST_WAIT => {
                    let reason = format!(
                        "{message}; the server asks for a wait of {} s, so resume after that",
                        wait.as_secs()
                    );
                    return Err(end(Status::ProviderError, reason));
                }
                Some(Fault::Transient { message, wait }) => {
                    let Some(usual) = backoff.next() else {
                        return Err(end(Status::ProviderError, message));
                    };
                    let wait = wait.unwrap_or(Duration::from_secs(*usual));
                    (
                        format!("{message}; retrying in {:.0} s", wait.as_secs_f64()),
                        wait,
                    )
                }
            };
            self.watcher.note(&note);
            self.halt
                .sleep(wait)
                .map_err(|halted| Failure::End(halted.into()))?;
        }
    }
}

/// The provider's counts where it gave them, and o200k's, marked as estimated, where it did not.
fn book(
    attempt: &Attempt,
    request: &Request,
    order: Order,
    link: &Link,
    plan: &Plan,
) -> Option<LedgerEntry> {
    let Attempt {
        reply,
        usage: reported,
        fault,
        reasoning,
        garbled,
    } = attempt;
    let said = || {
        [&reply.text, reasoning]
            .into_iter()
            .chain(reply.calls.iter().map(|call| &call.arguments))
    };
    if fault.is_some() && reported.is_none() && !garbled && said().all(String::is_empty) {
        return None;
    }
    // Only a stream that never ends is larger, and counting that exactly would take seconds.
    let count = |text: &String| {
        if text.len() < 1 << 20 {
            tokens::exact(text)
        } else {
            tokens::estimate(text)
        }
    };
    let output = || said().map(count).sum::<u64>();
    let (usage, estimated) = match reported.map(|reported| reported.usage) {
        // A stream that broke off has reported its input, but not yet its output.
        Some(usage) if fault.is_some() && usage.output <= 1 => (
            Usage {
                output: output().max(usage.output),
                ..usage
            },
            true,
        ),
        Some(usage) => (usage, false),
        None => (
            Usage {
                fresh: tokens::of_request(request, &mut tokens::exact),
                output: output(),
                ..Usage::default()
            },
            true,
        ),
    };
    let (model, cost_usd) = (
        link.model.endpoint.model.clone(),
        link.card.price.map(|price| price.of(&usage)),
    );
    let cache = CacheResult::of(*reported);
    Some(LedgerEntry {
        turn: order.turn,
        purpose: order.purpose,
        model,
        usage,
        estimated,
        cache,
        plan: plan.clone(),
        cost_usd,
    })
}

impl Budget {
    /// Refuses a request whose input alone would pass the budget. Its output cannot be known beforehand.
    fn admit(
        &self,
        spent: &[LedgerEntry],
        request: &Request,
        order: Order,
        card: &ModelFacts,
    ) -> Result<(), String> {
        if self.tokens.is_none() && self.usd.is_none() {
            return Ok(());
        }
        let used = ledger::total(spent, |_| true).usage;
        let excess = |input: u64| {
            let cache_read = order.cached.min(input);
            let next = match card.cache.write > 1.0 {
                true => Usage {
                    cache_write: input - cache_read,
                    cache_read,
                    ..Usage::default()
                },
                false => Usage {
                    fresh: input - cache_read,
                    cache_read,
                    ..Usage::default()
                },
            };
            let (tokens, cost) = (
                used.input() + used.output,
                ledger::cost(spent).unwrap_or(0.0),
            );
            let next_cost = card.price.map_or(0.0, |price| price.of(&next));
            match (self.tokens, self.usd) {
                (Some(most), _) if tokens + input > most => Some(format!(
                    "{tokens} tokens are used, and the next request needs about {input}; raise --budget-tokens from {most}"
                )),
                (_, Some(most)) if cost + next_cost > most => Some(format!(
                    "${cost:.4} is spent, and the next request costs about ${next_cost:.4}; raise --budget-usd from {most}"
                )),
                _ => None,
            }
        };
        // The estimate decides, unless it is too close to call.
        let close =
            excess(order.tokens * 3 / 4).is_none() && excess(order.tokens * 4 / 3).is_some();
        let exact = || {
            (order.tokens + tokens::of_request(request, &mut tokens::exact))
                .saturating_sub(tokens::of_request(request, &mut tokens::estimate))
        };
        excess(if close { exact() } else { order.tokens }).map_or(Ok(()), Err)
    }
}
