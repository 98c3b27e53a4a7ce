//! A provider that gives recorded replies, and whose cache matches whole messages and never expires.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use crate::agent::models::{Exchange, Models};
use crate::cache::Plan;
use crate::cache::ledger::{CacheResult, LedgerEntry};
use crate::context::ContextSettings;
use crate::context::forecast::Forecast;
use crate::model::catalogue::{Caching, ModelFacts};
use crate::model::message::{Message, Purpose, Reply, Request, Usage};
use crate::model::tokens;
use crate::rewriter::condense::{FoldRules, condense};
use crate::rewriter::prompt;

/// A lookup reaches 20 blocks, or about this many turns, back from a mark.
const LOOKBACK_TURNS: usize = 6;

/// Older OpenAI models cache whole multiples of this.
const INCREMENT: u64 = 128;

/// Exact counts, remembered from one replay to the next.
#[derive(Default)]
pub struct TokenCounts(HashMap<String, u64>);

impl TokenCounts {
    fn of(&mut self, text: &str) -> u64 {
        if let Some(count) = self.0.get(text) {
            return *count;
        }
        *self.0.entry(text.into()).or_insert(tokens::exact(text))
    }
}

/// A place where the planner could end a prefix.
#[derive(Clone, Copy)]
struct Prefix {
    tokens: u64,
    hash: u64,
}

pub struct Simulated<'a> {
    replies: VecDeque<Reply>,
    settings: ContextSettings,
    counts: &'a mut TokenCounts,
    cached: HashSet<u64>,
    hasher: RandomState,
}

impl Models for Simulated<'_> {
    fn facts(&self, _: Purpose) -> &ModelFacts {
        &self.settings.facts
    }

    fn exchange(
        &mut self,
        request: &Request,
        forecast: Forecast,
        _: &mut dyn FnMut(&str),
    ) -> Exchange {
        let reply = self.reply_to(request, forecast.purpose);
        let mut usage = self.charge(request, forecast);
        usage.output = self.counts.of(&reply.text);
        for call in &reply.calls {
            usage.output += 2 + self.counts.of(&call.arguments);
        }
        let entry = LedgerEntry {
            turn: forecast.turn,
            purpose: forecast.purpose,
            model: self.settings.model.clone(),
            usage,
            estimated: true,
            cache: CacheResult::Unavailable,
            plan: Plan::default(),
            cost_usd: None,
        };
        Exchange {
            billed: Some(entry),
            result: Ok(reply),
        }
    }
}

impl<'a> Simulated<'a> {
    pub fn new(
        replies: VecDeque<Reply>,
        settings: ContextSettings,
        counts: &'a mut TokenCounts,
    ) -> Simulated<'a> {
        Simulated {
            replies,
            settings,
            counts,
            cached: HashSet::new(),
            hasher: RandomState::new(),
        }
    }

    fn reply_to(&mut self, request: &Request, purpose: Purpose) -> Reply {
        let text = match (purpose, request.messages[0]) {
            (Purpose::Turn, _) => return self.replies.pop_front().unwrap_or_default(),
            // The best that a rewriting model could do and still pass the gate.
            (Purpose::Rewrite, Message::User(asked)) => {
                let target = prompt::target_in(asked);
                condense(target, FoldRules::OldLog, &[])
                    .map_or(target.into(), |condensed| condensed.text)
            }
            _ => "A summary of the usual length. ".repeat(45),
        };
        Reply {
            text,
            ..Reply::default()
        }
    }

    fn charge(&mut self, request: &Request, forecast: Forecast) -> Usage {
        let rules = self.settings.facts.cache;
        let prefixes = self.prefixes(request);
        let written = self.written(&prefixes, forecast);
        let mut cache_read = 0;
        for &mark in &written {
            for prefix in &prefixes[mark.saturating_sub(LOOKBACK_TURNS)..=mark] {
                if self.cached.contains(&prefix.hash) {
                    cache_read = cache_read.max(prefix.tokens);
                }
            }
        }
        if rules.caching == Caching::Affinity {
            cache_read -= cache_read % INCREMENT;
        }
        let cache_write = match written.last() {
            Some(&last) if rules.write > 1.0 => prefixes[last].tokens - cache_read,
            _ => 0,
        };
        self.cached
            .extend(written.iter().map(|&mark| prefixes[mark].hash));
        let total = prefixes[prefixes.len() - 1].tokens;
        Usage {
            fresh: total - cache_read - cache_write,
            cache_read,
            cache_write,
            output: 0,
        }
    }

    /// The end of the stable layers, and of each stretch of messages that the model is to answer.
    fn prefixes(&mut self, request: &Request) -> Vec<Prefix> {
        let stable = Request {
            messages: Vec::new(),
            ..*request
        };
        let mut prefix = Prefix {
            tokens: tokens::of_request(&stable, &mut |text| self.counts.of(text)),
            hash: self.hasher.hash_one(request.system),
        };
        let mut prefixes = vec![prefix];
        for (index, message) in request.messages.iter().enumerate() {
            let tokens = tokens::of_message(message, &mut |text| {
                prefix.hash = self.hasher.hash_one((prefix.hash, text));
                self.counts.of(text)
            });
            prefix.tokens += tokens;
            let more_is_said = matches!(request.messages.get(index + 1), Some(Message::User(_)));
            if !more_is_said {
                prefixes.push(prefix);
            }
        }
        prefixes
    }

    /// The indices of the prefixes that this request puts into the cache.
    fn written(&self, prefixes: &[Prefix], forecast: Forecast) -> Vec<usize> {
        let rules = self.settings.facts.cache;
        let is_marked = self.settings.marks && forecast.purpose == Purpose::Turn;
        let sizes: Vec<_> = prefixes.iter().map(|prefix| prefix.tokens).collect();
        let mut written = match rules.caching {
            Caching::Explicit if is_marked => rules.marks(
                &sizes,
                forecast.outlook.known(sizes.len()),
                forecast.outlook.calls,
            ),
            Caching::Explicit | Caching::Unknown => Vec::new(),
            _ => (0..sizes.len()).collect(),
        };
        written.retain(|&index| sizes[index] >= rules.minimum.unwrap_or(1024));
        written
    }
}
