//! `caveman check`: the whitelist, the gate and the planner, each asked offline.

use anyhow::{Context, Result};

use super::progress::{Progress, inert, print};
use crate::agent::caller::Watcher;
use crate::cache::economics::USUAL_CALLS;
use crate::cache::{Outlook, Plan, Planner, strict};
use crate::config::sources::Sources;
use crate::config::{endpoints, settings};
use crate::rewriter::gate;
use crate::shell::capture::without_escapes;

pub fn command(sources: &Sources, line: &str) -> Result<u8> {
    let Err(refusal) = crate::shell::check(&settings::shell(sources)?, line) else {
        return print("allowed\n").map(|()| 0);
    };
    let cure = refusal
        .flag
        .map(|flag| format!("To let it run: {flag}\n"))
        .unwrap_or_default();
    print(inert(&format!("refused: {}\n{cure}", refusal.reason)))?;
    Ok(1)
}

pub fn rewrite(sources: &Sources, original: &str, candidate: &str) -> Result<u8> {
    let text = |path| {
        read(path).map(|bytes| {
            without_escapes(bytes)
                .trim_start_matches('\u{feff}')
                .replace("\r\n", "\n")
        })
    };
    let (theta, original, candidate) =
        (settings::theta(sources)?, text(original)?, text(candidate)?);
    let verdict = gate::judge(&original, &candidate, theta);
    print(format!(
        "{}\n",
        verdict.map_or_else(gate::Reason::name, |_| "accepted")
    ))?;
    Ok(u8::from(verdict.is_err()))
}

pub fn cache(sources: &Sources, progress: &Progress, path: &str) -> Result<u8> {
    let provider = endpoints::provider(sources)?
        .context("check cache needs --provider, such as --provider anthropic")?
        .name;
    let record_only = !sources
        .parsed("cache", "auto or off", settings::marks)?
        .unwrap_or(true);
    let bytes = read(path)?;
    let (plan, planned) = match strict::parse(&bytes) {
        Err(reason) => (Plan::unchanged(reason), None),
        Ok(mut body) => {
            // These two name the model in the URL, so without --model the vendor's usual family is assumed.
            let assumed = [("bedrock", "anthropic.claude"), ("gemini", "gemini-")]
                .into_iter()
                .find(|(name, _)| *name == provider);
            let in_body = body["model"]
                .as_str()
                .or(body["modelId"].as_str())
                .or(assumed.map(|(_, family)| family));
            let model = sources
                .text("model")
                .or(in_body.map(String::from))
                .unwrap_or_default();
            let mut planner = Planner::new(
                provider,
                &model,
                &settings::workspace()?.root.to_string_lossy(),
                record_only,
            );
            let outlook = Outlook {
                calls: USUAL_CALLS,
                changed_turns: Some(1),
            };
            let plan = planner.plan(&mut body, &settings::card(sources, &model)?.cache, outlook);
            let planned = plan.hinted().then(|| format!("{body}\n"));
            (plan, planned)
        }
    };
    progress.note(&plan.to_string());
    print(planned.map_or(bytes, String::into_bytes))?;
    Ok(0)
}

fn read(path: &str) -> Result<Vec<u8>> {
    std::fs::read(if path == "-" { "/dev/stdin" } else { path })
        .with_context(|| format!("cannot read {path}"))
}
