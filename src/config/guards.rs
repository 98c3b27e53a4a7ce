//! The settings that an unfinished run keeps when it is resumed with no message: what it may not do, what it must
//! pass, and its ladder of models. Limits start afresh, and nothing that widens a run is kept.

use anyhow::{Result, bail};

use super::Places;
use super::sources::{Sources, as_shell_text, split};
use crate::state::ending::Status;
use crate::state::event::Guards;
use crate::state::journal;
use crate::state::record::RunRecord;

/// A new --model replaces all of these, since a rung means something only on top of the main model.
const LADDER: [&str; 3] = ["model", "effort", "escalate"];

/// By the names of their flags. A switch has no values.
pub fn in_force(sources: &Sources) -> Result<Guards> {
    let mut guards = Guards::new();
    for switch in ["read-only", "no-network"] {
        if sources.switch(switch)? {
            guards.insert(switch.into(), Vec::new());
        }
    }
    let mut keep = |name: &str, values: Vec<String>| {
        if !values.is_empty() {
            guards.insert(name.into(), values);
        }
    };
    keep("verify", verify(sources).into_iter().collect());
    keep("protect", protect(sources));
    keep(
        "sandbox",
        sources
            .text("sandbox")
            .into_iter()
            .filter(|mode| mode == "require")
            .collect(),
    );
    let rungs = sources.list("escalate", &[',']);
    if !rungs.is_empty() {
        keep("escalate", rungs);
        keep("model", sources.text("model").into_iter().collect());
        keep("effort", sources.text("effort").into_iter().collect());
    }
    Ok(guards)
}

/// `--verify ''` lifts one that is in force.
pub fn verify(sources: &Sources) -> Option<String> {
    sources
        .text("verify")
        .filter(|command| !command.trim().is_empty())
}

/// A project's `.env` adds to the user's own, and can take nothing away.
pub fn protect(sources: &Sources) -> Vec<String> {
    let separators = [',', '\n'];
    let (of_project, of_user): (Vec<_>, Vec<_>) = sources
        .variables(&["CAVEMAN_PROTECT"])
        .into_iter()
        .partition(|given| given.in_dotenv);
    let mut globs: Vec<_> = of_project
        .iter()
        .flat_map(|given| split(&given.value, &separators))
        .collect();
    globs.retain(|glob| !glob.starts_with('!'));
    let mut own = sources.flags("protect");
    if own.is_empty()
        && let Some(given) = of_user.first()
    {
        own = split(&given.value, &separators);
    }
    own.retain(|glob| !globs.contains(glob));
    [own, globs].concat()
}

/// Takes up the guards of the run that is about to be resumed, and gives them as shell text if there are any.
pub fn take_up(sources: &mut Sources, run: Option<&str>) -> Result<Option<String>> {
    let places = Places::resolve(sources)?;
    let record = RunRecord::of(&journal::read(&journal::find(
        &places.state_dir,
        &places.workspace.root,
        run,
    )?)?);
    if record
        .ending
        .is_some_and(|ending| ending.status == Status::Done)
    {
        return Ok(None);
    }
    let mut guards = record.guards;
    let has_new_model = sources.has_flag("model");
    let is_replaced =
        |name: &str| sources.has_flag(name) || has_new_model && LADDER.contains(&name);
    guards.retain(|name, _| !is_replaced(name));
    let mut text = String::new();
    for (name, values) in &guards {
        if values.iter().any(|value| value.contains("<<masked:")) {
            bail!("this run's --{name} held a secret, which was not stored; give the flag again");
        }
        text += &as_shell_text(name, values);
    }
    sources.remembered = guards;
    Ok(Some(text).filter(|text| !text.is_empty()))
}
