//! Feeds a recorded run through the same layers, gate and planner as a live one, against a simulated cache.
//! It runs no command and calls no model, so its figures are estimates, and the model's moves never change.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context as _, Result, bail};
use serde_json::Value;

use crate::agent::caller::{Caller, Failure, Order, Watcher};
use crate::base::secrets::Secrets;
use crate::cache::Plan;
use crate::cache::ledger::{CacheResult, LedgerEntry};
use crate::context::arrival::join;
use crate::context::history::History;
use crate::context::{Context, Options, layers};
use crate::model::catalogue::Caching;
use crate::model::message::{Call, Message, Purpose, Reply, Request, Usage};
use crate::model::{text, tokens};
use crate::rewriter::condense::{Rules, condense};
use crate::rewriter::prompt;
use crate::shell::kind;
use crate::state::event::OutputKind;
use crate::state::event::{Event, Start};
use crate::state::store::Store;
use crate::tools::Output;
use crate::tools::action::Action;
use crate::tools::page::{Span, page, size_for};

#[derive(Clone)]
enum Move {
    Reply(Reply),
    Result(Output),
    User(String),
}

pub struct Recording {
    start: Start,
    moves: Vec<Move>,
}

impl Recording {
    /// What was shortened in the run is taken whole from the store.
    pub fn of_journal(events: Vec<Event>, store: &Store) -> Result<Recording> {
        let mut recording = Recording {
            start: Start::default(),
            moves: Vec::new(),
        };
        for event in events {
            recording.moves.push(match event {
                Event::Start(start) => {
                    recording.start = start;
                    continue;
                }
                Event::Reply { text, calls, .. } => Move::Reply(Reply {
                    text,
                    calls,
                    ..Reply::default()
                }),
                Event::Instruction(text) | Event::Notice(text) => Move::User(text),
                Event::Result(shown) => {
                    let mut output = Output {
                        text: shown.text,
                        kind: shown.kind,
                        failed: shown.failed,
                        ..Output::default()
                    };
                    if let Some(shortened) = shown.shortened {
                        let path = store
                            .path_of(&shortened.original)
                            .context("an original is missing; check --state-dir")?;
                        (output.text, output.trailer) =
                            (std::fs::read_to_string(path)?, shortened.trailer);
                    }
                    Move::Result(output)
                }
                _ => continue,
            });
        }
        Ok(recording)
    }

    /// `{"task", "steps": [{"text", "tool", "args", "output", "exit_code"}], "answer"}`
    pub fn of_trajectory(run: &Value) -> Result<Recording> {
        let (Some(task), Some(steps)) = (run["task"].as_str(), run["steps"].as_array()) else {
            bail!("it is neither a journal nor an object with `task` and `steps`");
        };
        let mut moves = Vec::new();
        for (n, step) in steps.iter().enumerate() {
            let (name, kind, printed) = match text(&step["tool"]) {
                "run" => (
                    "run_command",
                    kind::of_line(text(&step["args"]["command"])),
                    text(&step["output"]),
                ),
                "read" => ("read_file", OutputKind::File, text(&step["output"])),
                "edit" => ("edit_file", OutputKind::Status, "ok"),
                "write" => ("write_file", OutputKind::Status, "ok"),
                other => bail!(
                    "step {} has the tool `{other}`; the tools are run, read, edit and write",
                    n + 1
                ),
            };
            let calls = vec![Call {
                id: format!("c{n}"),
                name: name.into(),
                arguments: step["args"].to_string(),
            }];
            let code = step["exit_code"].as_i64().filter(|code| *code != 0);
            let trailer = code
                .map(|code| format!("exit code {code}"))
                .unwrap_or_default();
            moves.push(Move::Reply(Reply {
                text: text(&step["text"]).into(),
                calls,
                ..Reply::default()
            }));
            moves.push(Move::Result(Output {
                text: printed.into(),
                kind,
                trailer,
                failed: code.is_some(),
                denial: None,
            }));
        }
        moves.push(Move::Reply(Reply {
            text: text(&run["answer"]).into(),
            ..Reply::default()
        }));
        Ok(Recording {
            start: layers::start("", Path::new(""), task, task.into()),
            moves,
        })
    }

    pub fn turns(&self) -> u64 {
        self.moves
            .iter()
            .filter(|step| matches!(step, Move::Reply(_)))
            .count() as u64
    }

    /// The ledger that the run would have had. `counts` remembers token counts between replays.
    pub fn replay(
        &self,
        options: Options,
        store: &Store,
        counts: &mut HashMap<String, u64>,
    ) -> Result<Vec<LedgerEntry>> {
        let history = History::of([Event::Start(self.start.clone())]);
        let mut context = Context::new(
            history,
            None,
            options.clone(),
            store.clone(),
            Secrets::default(),
            Rc::new(Silent),
        );
        let mut provider = Simulated {
            options,
            counts,
            cached: HashSet::new(),
            hasher: RandomState::new(),
            next: Reply::default(),
        };
        let mut calls = Vec::new().into_iter();
        for step in self.moves.iter().cloned() {
            match step {
                Move::Reply(reply) => {
                    provider.next = reply;
                    calls = context
                        .ask(&mut provider)
                        .map_err(|ending| anyhow::anyhow!(ending.reason))?
                        .calls
                        .into_iter();
                }
                Move::Result(mut output) => {
                    let action = calls.next().and_then(|call| Action::of(&call).ok());
                    if let (Some(Action::Read { path, span }), OutputKind::File) =
                        (&action, output.kind)
                    {
                        // The recording holds the asked-for range alone.
                        let size = size_for(path, *span, context.room());
                        let first = page(
                            output.text.as_bytes(),
                            Span::default(),
                            size,
                            &Secrets::default(),
                        )?;
                        (output.text, output.trailer) =
                            (first.text, join([&first.note, &output.trailer]));
                    }
                    context.answer(action.as_ref(), output);
                }
                Move::User(text) => context.record(Event::Notice(text)),
            }
        }
        Ok(context.history.ledger)
    }
}

struct Silent;

impl Watcher for Silent {
    fn text(&self, _: &str) {}
    fn note(&self, _: &str) {}
}

/// A provider whose cache matches whole messages and never expires.
struct Simulated<'a> {
    options: Options,
    counts: &'a mut HashMap<String, u64>,
    cached: HashSet<u64>,
    hasher: RandomState,
    next: Reply,
}

impl Caller for Simulated<'_> {
    fn call(
        &mut self,
        request: &Request,
        order: Order,
        booked: &mut Vec<LedgerEntry>,
    ) -> Result<Reply, Failure> {
        let said = |text: String| Reply {
            text,
            ..Reply::default()
        };
        let reply = match (order.purpose, request.messages[0]) {
            (Purpose::Turn, _) => self.next.clone(),
            // The best that a rewriting model could do and still pass the gate.
            (Purpose::Rewrite, Message::User(asked)) => {
                let target = prompt::target_in(asked);
                said(
                    condense(target, Rules::OldLog, &[])
                        .map_or(target.into(), |condensed| condensed.text),
                )
            }
            _ => said("A summary of the usual length. ".repeat(45)),
        };
        let mut usage = self.charge(request, order);
        usage.output = self.count(&reply.text)
            + reply
                .calls
                .iter()
                .map(|call| 2 + self.count(&call.arguments))
                .sum::<u64>();
        let (turn, purpose, cache, plan) = (
            order.turn,
            order.purpose,
            CacheResult::Unavailable,
            Plan::default(),
        );
        booked.push(LedgerEntry {
            turn,
            purpose,
            model: String::new(),
            usage,
            estimated: true,
            cache,
            plan,
            cost_usd: None,
        });
        Ok(reply)
    }
}

impl Simulated<'_> {
    fn count(&mut self, text: &str) -> u64 {
        self.counts.get(text).copied().unwrap_or_else(|| {
            *self
                .counts
                .entry(text.into())
                .or_insert(tokens::exact(text))
        })
    }

    fn charge(&mut self, request: &Request, order: Order) -> Usage {
        // The size and the hash of the prefix at each place where the planner could end it.
        let fixed = tokens::of_request(
            &Request {
                messages: Vec::new(),
                ..*request
            },
            &mut |text| self.count(text),
        );
        let (mut sizes, mut keys) = (vec![fixed], vec![self.hasher.hash_one(request.system)]);
        let (mut size, mut key) = (sizes[0], keys[0]);
        for (at, message) in request.messages.iter().enumerate() {
            size += tokens::of_message(message, &mut |text| {
                key = self.hasher.hash_one((key, text));
                self.count(text)
            });
            if !matches!(request.messages.get(at + 1), Some(Message::User(_))) {
                sizes.push(size);
                keys.push(key);
            }
        }
        let profile = self.options.card.cache;
        let is_large = |at: &usize| sizes[*at] >= profile.minimum.unwrap_or(1024);
        let written: Vec<_> = match profile.caching {
            Caching::Unknown => Vec::new(),
            Caching::Explicit if !self.options.marks || order.purpose != Purpose::Turn => {
                Vec::new()
            }
            Caching::Explicit => profile.marks(
                &sizes,
                order.outlook.known(sizes.len()),
                order.outlook.calls,
            ),
            _ => (0..sizes.len()).collect(),
        };
        let written: Vec<_> = written.into_iter().filter(is_large).collect();
        // A lookup reaches 20 blocks, or about six turns, back from a mark.
        let reached = written
            .iter()
            .flat_map(|mark| mark.saturating_sub(6)..=*mark);
        let mut cache_read = reached
            .filter(|at| self.cached.contains(&keys[*at]))
            .map(|at| sizes[at])
            .max()
            .unwrap_or(0);
        if profile.caching == Caching::Affinity {
            cache_read -= cache_read % 128;
        }
        let cache_write = written
            .last()
            .filter(|_| profile.write > 1.0)
            .map_or(0, |last| sizes[*last] - cache_read);
        self.cached.extend(written.iter().map(|at| keys[*at]));
        Usage {
            fresh: size - cache_read - cache_write,
            cache_read,
            cache_write,
            output: 0,
        }
    }
}
