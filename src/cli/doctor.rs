//! `caveman doctor`: tests each link to the model in turn, and names the cure for the first broken one.

use std::rc::Rc;

use anyhow::{Result, anyhow};

use super::progress::{Progress, inert, print};
use super::setup;
use crate::agent::breaker::replayable;
use crate::agent::caller::{Caller, Live, Order};
use crate::base::halt::Halt;
use crate::config::settings;
use crate::config::sources::Sources;
use crate::model::message::{Message, Outcome, Purpose, Reply, Request, Step};
use crate::model::provider::origin;
use crate::tools::action;

type Findings = Vec<(&'static str, Result<String>)>;

pub fn doctor(sources: &Sources, progress: &Rc<Progress>) -> Result<u8> {
    let halt = Halt::arm(settings::seconds(sources, "deadline")?)?;
    let mut findings = Findings::new();
    let code = match setup::connect(sources, progress, &halt) {
        Ok((mut live, options)) => {
            check_model(
                &mut live,
                options
                    .max_output
                    .min(options.window.map_or(u64::MAX, |window| window / 2)),
                &mut findings,
            );
            1
        }
        Err(error) => {
            findings.push(("settings", Err(error)));
            2
        }
    };
    findings.push(("sandbox", check_sandbox(sources, halt)));

    let secrets = settings::secrets(sources);
    let rows = findings.iter().map(|(link, finding)| {
        (
            link,
            finding.is_ok(),
            secrets.mask(
                finding
                    .as_ref()
                    .map_or_else(|error| format!("{error:#}"), String::clone),
            ),
        )
    });
    let healthy = findings.iter().all(|(_, finding)| finding.is_ok());
    if sources.has_flag("json") {
        let checks: Vec<_> = rows
            .map(
                |(link, ok, detail)| serde_json::json!({"check": link, "ok": ok, "detail": detail}),
            )
            .collect();
        print(format!(
            "{}\n",
            serde_json::json!({"ok": healthy, "checks": checks})
        ))?;
    } else {
        print(inert(
            &rows
                .map(|(link, ok, detail)| {
                    format!("{:5}{link}: {detail}\n", if ok { "ok" } else { "FAIL" })
                })
                .collect::<String>(),
        ))?;
    }
    Ok(if healthy { 0 } else { code })
}

/// Stops at the first fault, since each link needs those before it.
fn check_model(live: &mut Live, max_output: u64, findings: &mut Findings) -> Option<()> {
    let mut note = |link, finding: Result<String>| {
        let passed = finding.is_ok();
        findings.push((link, finding));
        passed.then_some(())
    };
    let (endpoint, route) = (
        live.main.model.endpoint.clone(),
        live.main.model.route().clone(),
    );
    note(
        "settings",
        Ok(format!(
            "{} at {} ({})",
            endpoint.model,
            origin(&endpoint.url),
            endpoint.provider.name
        )),
    )?;
    note("proxy", route.reach_proxy())?;
    let link = if endpoint.url.scheme_str() == Some("https") {
        "connection and TLS"
    } else {
        "connection"
    };
    note(
        link,
        route
            .reach()
            .map(|()| "the server answers".into())
            .map_err(|fault| anyhow!("{fault}")),
    )?;

    let mut messages = vec![Message::User(
        "Call read_file with the path probe.txt, then say what it holds.".into(),
    )];
    let first = ask(live, &messages, max_output);
    let key = if endpoint.key.is_some() {
        "accepted"
    } else {
        "no key is set, and none is needed"
    };
    note(
        "key and model",
        first
            .as_ref()
            .map(|_| key.into())
            .map_err(|error| anyhow!("{error}")),
    )?;
    let Reply {
        text,
        calls,
        opaque,
        ..
    } = first.ok()?;
    let round_trip = if calls.is_empty() {
        Err(anyhow!(
            "the model called no tool; use a model with tool calling, and check the server's tool parser \
            (vLLM: --enable-auto-tool-choice --tool-call-parser; llama.cpp: --jinja)"
        ))
    } else {
        // Nothing is run: every call gets the same made-up result.
        let calls = replayable(&calls, 1).into_iter().map(|call| {
            (
                call,
                Outcome {
                    text: "fire".into(),
                    failed: false,
                },
            )
        });
        messages.push(Message::Step(Step {
            text,
            opaque,
            calls: calls.collect(),
        }));
        ask(live, &messages, max_output)
            .map(|_| "the model called a tool and took its result".into())
    };
    note("tool call", round_trip)
}

fn ask(live: &mut Live, messages: &[Message], max_output: u64) -> Result<Reply> {
    let tools = action::specs();
    let request = Request {
        system: "Use the tools.",
        tools: &tools,
        messages: messages.iter().collect(),
        max_output,
        deterministic: false,
    };
    let order = Order::alone(Purpose::Turn, 1, &request);
    live.call(&request, order, &mut Vec::new())
        .map_err(|failure| anyhow!(failure.into_ending().reason))
}

fn check_sandbox(sources: &Sources, halt: Halt) -> Result<String> {
    crate::shell::probe(
        &settings::shell(sources)?,
        &settings::state_dir(sources)?.0,
        halt,
    )
}
