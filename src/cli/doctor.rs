//! `caveman doctor`: tests each link to the model in turn, and names the cure for the first broken one.

use std::rc::Rc;

use anyhow::{Result, anyhow};
use serde_json::json;

use super::console::{Console, print_json};
use super::prune::readable_size;
use super::run::surroundings;
use crate::agent::caller::Caller;
use crate::agent::models::LiveModels;
use crate::agent::progress::Unwatched;
use crate::agent::recorder::Recorder;
use crate::agent::replies::replayable;
use crate::base::clock::{Clock, SystemClock};
use crate::base::text::counted;
use crate::config::sources::Sources;
use crate::config::{self, Places, Settings};
use crate::model::catalogue::PRICES_DATE;
use crate::model::message::{Message, Outcome, Purpose, Reply, Request, Step};
use crate::model::provider::origin;
use crate::shell;
use crate::state::prune;
use crate::tools::definitions;

const NO_CALL: &str = "the model called no tool; use a model with tool calling, and check the server's tool parser \
    (vLLM: --enable-auto-tool-choice --tool-call-parser; llama.cpp: --jinja)";

struct Finding {
    link: &'static str,
    is_ok: bool,
    detail: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn pass(&mut self, link: &'static str, detail: impl Into<String>) {
        self.0.push(Finding {
            link,
            is_ok: true,
            detail: detail.into(),
        });
    }

    /// Notes a failure, and gives what a success found.
    fn unless_failed<T>(&mut self, link: &'static str, result: Result<T>) -> Option<T> {
        result
            .map_err(|error| {
                self.0.push(Finding {
                    link,
                    is_ok: false,
                    detail: format!("{error:#}"),
                })
            })
            .ok()
    }

    fn note(&mut self, link: &'static str, result: Result<String>) -> Option<()> {
        let detail = self.unless_failed(link, result)?;
        self.pass(link, detail);
        Some(())
    }
}

pub fn doctor(sources: &Sources, console: &Console) -> Result<u8> {
    let mut findings = Findings::default();
    check_model(sources, console, &mut findings);
    findings.note("sandbox", check_sandbox(sources));
    findings.pass("prices", age_of_prices());
    findings.note("state", state_size(sources));
    for origin in sources.origins() {
        findings.pass("setting", origin);
    }
    let first_fault = findings.0.iter().find(|finding| !finding.is_ok);
    if sources.has_flag("json") {
        let mut checks = Vec::new();
        for Finding {
            link,
            is_ok,
            detail,
        } in &findings.0
        {
            checks.push(
                json!({"check": link, "ok": is_ok, "detail": console.secrets.mask(detail.clone())}),
            );
        }
        print_json(&json!({"ok": first_fault.is_none(), "checks": checks}))?;
    } else {
        for Finding {
            link,
            is_ok,
            detail,
        } in &findings.0
        {
            console.say(&format!(
                "{:5}{link}: {detail}\n",
                if *is_ok { "ok" } else { "FAIL" }
            ))?;
        }
    }
    Ok(match first_fault {
        None => 0,
        Some(Finding {
            link: "settings", ..
        }) => 2,
        Some(_) => 1,
    })
}

/// Stops at the first fault, since each link needs those before it.
fn check_model(sources: &Sources, console: &Console, findings: &mut Findings) -> Option<()> {
    let settings = findings.unless_failed("settings", Settings::resolve(sources))?;
    let attempt = &settings.run.attempts[0];
    let mut models =
        findings.unless_failed("settings", LiveModels::new(attempt, "", &settings.halt))?;
    let endpoint = &attempt.main.endpoint;
    findings.pass(
        "settings",
        format!(
            "{} at {} ({})",
            endpoint.model,
            origin(&endpoint.url),
            endpoint.provider.name
        ),
    );
    for warning in &settings.warnings {
        console.warn(warning);
    }

    let route = models.main.model.route();
    findings.note("proxy", route.reach_proxy())?;
    let link = if endpoint.url.scheme_str() == Some("https") {
        "connection and TLS"
    } else {
        "connection"
    };
    findings.unless_failed(link, route.reach().map_err(|fault| anyhow!("{fault}")))?;
    findings.pass(link, "the server answers");

    let mut recorder = Recorder::new(
        Vec::new(),
        None,
        surroundings(
            &settings.run.state_dir,
            &settings.halt,
            console,
            Rc::new(Unwatched),
        ),
    );
    let mut caller = Caller {
        models: &mut models,
        budget: settings.run.budget,
    };
    let max_output = attempt
        .context
        .max_output
        .min(attempt.context.window.map_or(u64::MAX, |window| window / 2));
    let mut ask = |messages: &[Message]| {
        let tools = definitions::specs();
        let messages = messages.iter().collect();
        let request = Request {
            system: "Use the tools.",
            tools: &tools,
            messages,
            max_output,
            deterministic: false,
        };
        caller
            .call_apart(&mut recorder, Purpose::Turn, &request)
            .map_err(|failure| anyhow!(failure.into_ending().reason))
    };
    let question =
        Message::User("Call read_file with the path probe.txt, then say what it holds.".into());
    let reply = findings.unless_failed("key and model", ask(std::slice::from_ref(&question)))?;
    findings.pass(
        "key and model",
        if endpoint.key.is_some() {
            "accepted"
        } else {
            "no key is set, and none is needed"
        },
    );
    let round_trip = answered(reply).and_then(|step| ask(&[question, step]));
    findings.note(
        "tool call",
        round_trip.map(|_| "the model called a tool and took its result".into()),
    )
}

/// Nothing is run: every call gets the same made-up result.
fn answered(reply: Reply) -> Result<Message> {
    if reply.calls.is_empty() {
        return Err(anyhow!(NO_CALL));
    }
    let outcome = Outcome {
        text: "fire".into(),
        failed: false,
    };
    let calls = replayable(&reply.calls, 1)
        .into_iter()
        .map(|call| (call, outcome.clone()));
    Ok(Message::Step(Step {
        text: reply.text,
        opaque: reply.opaque,
        calls: calls.collect(),
    }))
}

fn age_of_prices() -> String {
    let age = counted(PRICES_DATE.days_before(SystemClock.now()), "day");
    format!(
        "the table is of {}, {age} old; --price overrides it",
        PRICES_DATE.text
    )
}

fn check_sandbox(sources: &Sources) -> Result<String> {
    shell::probe(
        &config::shell(sources)?,
        &Places::resolve(sources)?.state_dir,
        Default::default(),
    )
}

fn state_size(sources: &Sources) -> Result<String> {
    let state_dir = Places::resolve(sources)?.state_dir;
    let size = readable_size(prune::size(&state_dir));
    Ok(format!(
        "{} holds {size}; `caveman prune --older-than DAYS` deletes old runs",
        state_dir.display()
    ))
}
