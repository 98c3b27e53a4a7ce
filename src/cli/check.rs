//! `caveman check`: the whitelist, the gate and the planner, each asked offline.

use anyhow::{Context, Result};
use serde_json::Value;

use super::console::{Console, print};
use crate::base::text::plain;
use crate::cache::outlook::USUAL_CALLS;
use crate::cache::{Outlook, Plan, Planner, strict};
use crate::config::sources::Sources;
use crate::config::{self, endpoints};
use crate::rewriter::gate;
use crate::shell::{self, capture::without_escapes};

pub fn command(sources: &Sources, console: &Console, line: &str) -> Result<u8> {
    let Err(refusal) = shell::check(&config::shell(sources)?, line) else {
        print("allowed\n")?;
        return Ok(0);
    };
    console.say(&format!("refused: {}\n", refusal.reason))?;
    if let Some(flag) = refusal.flag {
        console.say(&format!("To let it run: {flag}\n"))?;
    }
    Ok(1)
}

pub fn rewrite(sources: &Sources, original: &str, candidate: &str) -> Result<u8> {
    let theta = config::theta(sources)?;
    let original = plain(without_escapes(read(original)?).as_bytes());
    let candidate = plain(without_escapes(read(candidate)?).as_bytes());
    match gate::judge(&original, &candidate, theta) {
        Ok(_) => print("accepted\n").map(|()| 0),
        Err(reason) => print(format!("{}\n", reason.name())).map(|()| 1),
    }
}

pub fn cache(sources: &Sources, console: &Console, path: &str) -> Result<u8> {
    let provider = endpoints::provider(sources)?
        .context("check cache needs --provider, such as --provider anthropic")?;
    let record_only = !config::marks(sources)?;
    let mut bytes = read(path)?;
    let plan = match strict::parse(&bytes) {
        Err(reason) => Plan::unchanged(reason),
        Ok(mut body) => {
            let model = sources
                .text("model")
                .unwrap_or_else(|| model_of(&body, provider.name).into());
            let project = config::workspace()?.root;
            let mut planner = Planner::new(
                provider.name,
                &model,
                &project.to_string_lossy(),
                record_only,
            );
            let outlook = Outlook {
                calls: USUAL_CALLS,
                changed_turns: Some(1),
            };
            let plan = planner.plan(&mut body, &config::facts(sources, &model)?.cache, outlook);
            if plan.hinted() {
                bytes = format!("{body}\n").into_bytes();
            }
            plan
        }
    };
    console.note(&plan.to_string());
    print(bytes)?;
    Ok(0)
}

fn model_of<'a>(body: &'a Value, provider: &str) -> &'a str {
    // These two name the model in the URL, so the vendor's usual family is assumed.
    let assumed = match provider {
        "bedrock" => "anthropic.claude",
        "gemini" => "gemini-",
        _ => "",
    };
    body["model"]
        .as_str()
        .or(body["modelId"].as_str())
        .unwrap_or(assumed)
}

fn read(path: &str) -> Result<Vec<u8>> {
    std::fs::read(if path == "-" { "/dev/stdin" } else { path })
        .with_context(|| format!("cannot read {path}"))
}
