//! Turns looked-up settings into each module's own part: limits, the policy, the secrets and the state directory.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::sources::Sources;
use crate::agent::caller::Budget;
use crate::context::{Mode, Options};
use crate::model::catalogue::{ModelFacts, PriceList};
use crate::shell::KEY_VARIABLES;
use crate::shell::ShellSettings;

use crate::base::secrets::Secrets;
use crate::base::workspace::Workspace;

/// Large enough for any use, and small enough that no sum overflows.
const MOST: u64 = 1 << 40;
pub const MODES: &str = "auto, always or off";

pub fn mode(text: &str) -> Option<Mode> {
    [
        ("auto", Mode::Auto),
        ("always", Mode::Always),
        ("off", Mode::Off),
    ]
    .into_iter()
    .find(|(name, _)| *name == text)
    .map(|(_, mode)| mode)
}

/// Whether `--cache` lets marks be sent.
pub fn marks(text: &str) -> Option<bool> {
    mode(text)
        .filter(|mode| *mode != Mode::Always)
        .map(|mode| mode == Mode::Auto)
}

pub fn count(sources: &Sources, name: &str) -> Result<Option<u64>> {
    sources.number(name, "a whole number from 1", 1..=MOST)
}

pub fn theta(sources: &Sources) -> Result<u64> {
    Ok(sources
        .number("theta", "a whole number from 0", 0..=MOST)?
        .unwrap_or(500))
}

pub fn seconds(sources: &Sources, name: &str) -> Result<Option<Duration>> {
    Ok(sources
        .number(name, "a number of seconds above 0", 0.001..=1e9)?
        .map(Duration::from_secs_f64))
}

pub fn workspace() -> Result<Workspace> {
    let root = std::env::current_dir().and_then(|folder| folder.canonicalize());
    Ok(Workspace {
        root: root.context("the current folder cannot be used; go to the project's root")?,
    })
}

pub fn card(sources: &Sources, model: &str) -> Result<ModelFacts> {
    let parse = |text: &str| {
        let number = |part: &str| {
            part.trim()
                .parse()
                .ok()
                .filter(|price| (0.0..1e6).contains(price))
        };
        let [input, output, read, write] = text
            .split(',')
            .map(number)
            .collect::<Option<Vec<f64>>>()?
            .try_into()
            .ok()?;
        // PriceList lists write "no fee" as 0: the tokens then cost what any input does.
        Some(PriceList {
            input,
            output,
            read,
            write: if write == 0.0 { input } else { write },
            long: None,
        })
    };
    let price = sources.parsed(
        "price",
        "IN,OUT,READ,WRITE in dollars per million tokens, such as 2,10,0.1,2.5",
        parse,
    )?;
    Ok(ModelFacts::of(
        &sources.text("model-like").unwrap_or(model.into()),
        price,
    ))
}

/// The settings that do not vary within a replay's grid, with the defaults for those that do.
pub fn base_options(
    sources: &Sources,
    card: ModelFacts,
    rewriter: Option<&ModelFacts>,
) -> Result<Options> {
    // A rewrite model whose price is unknown was chosen for being cheap, so a tenth is assumed.
    let relative = |rewriter: &ModelFacts| match (
        rewriter.price,
        card.price.filter(|main| main.input > 0.0),
    ) {
        (Some(side), Some(main)) => (side.input / main.input, side.output / main.input),
        _ => (0.1, 0.4),
    };
    Ok(Options {
        max_turns: count(sources, "max-turns")?.unwrap_or(20),
        max_output: count(sources, "max-output-tokens")?.unwrap_or(if card.reasons {
            16_384
        } else {
            4096
        }),
        window: count(sources, "context-window")?.or(card.window),
        history_limit: count(sources, "history-limit")?.unwrap_or(8000),
        rewriter_price: rewriter.map(relative),
        card,
        marks: true,
        rewrite: Mode::Auto,
        theta: 500,
        compact: Mode::Auto,
    })
}

pub fn options(
    sources: &Sources,
    card: ModelFacts,
    rewriter: Option<&ModelFacts>,
) -> Result<Options> {
    let base = base_options(sources, card, rewriter)?;
    Ok(Options {
        marks: sources
            .parsed("cache", "auto or off", marks)?
            .unwrap_or(base.marks),
        rewrite: sources
            .parsed("rewrite", MODES, mode)?
            .unwrap_or(base.rewrite),
        theta: theta(sources)?,
        compact: sources
            .parsed("compact", MODES, mode)?
            .unwrap_or(base.compact),
        ..base
    })
}

pub fn budget(sources: &Sources) -> Result<Budget> {
    let usd = sources.number(
        "budget-usd",
        "a number of dollars above 0, such as 0.50",
        1e-12..=1e9,
    )?;
    Ok(Budget {
        tokens: count(sources, "budget-tokens")?,
        usd,
    })
}

pub fn shell(sources: &Sources) -> Result<ShellSettings> {
    let real = |folder: &String| {
        Path::new(folder)
            .canonicalize()
            .with_context(|| format!("--allow-write {folder} must exist; make it first"))
    };
    Ok(ShellSettings {
        workspace: workspace()?,
        allowed: sources.list("allow", &[',', ' ']),
        writable: sources
            .list("allow-write", &[',', ':'])
            .iter()
            .map(real)
            .collect::<Result<_>>()?,
        read_only: sources.switch("read-only")?,
        no_network: sources.switch("no-network")?,
        sandbox: sources
            .parsed("sandbox", "auto, require or off", |text| text.parse().ok())?
            .unwrap_or_default(),
        timeout: seconds(sources, "timeout")?,
    })
}

pub fn secrets(sources: &Sources) -> Secrets {
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().trim().to_owned();
    let environment = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
    let variables: Vec<_> = environment
        .chain(sources.project_variables.iter().cloned())
        .collect();
    let mut keys: Vec<_> = variables
        .iter()
        .filter(|(name, _)| KEY_VARIABLES.contains(&name.as_str()))
        .cloned()
        .collect();
    for header in sources.list("header", &['\n']) {
        let (name, value) = header.split_once(':').unwrap_or_default();
        if ["auth", "key", "token", "secret"]
            .iter()
            .any(|word| name.to_lowercase().contains(word))
        {
            keys.extend(
                value
                    .split_whitespace()
                    .last()
                    .map(|key| ("HEADER".to_owned(), key.to_owned())),
            );
        }
    }
    Secrets::new(keys, variables.into_iter())
}

/// The state directory, made if need be, and a warning if it had to be a temporary one.
pub fn state_dir(sources: &Sources) -> Result<(PathBuf, Option<String>)> {
    let prepare = |folder: &Path| {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        tempfile::tempfile_in(folder)?;
        folder.canonicalize()
    };
    if let Some(given) = sources.get("state-dir") {
        let unusable = || {
            format!(
                "{} {} cannot be written; choose another folder",
                given.source, given.value
            )
        };
        return Ok((
            prepare(Path::new(&given.value)).with_context(unusable)?,
            None,
        ));
    }
    let folder = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
    };
    let usual = folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
    if let Some(usual) = usual.and_then(|usual| prepare(&usual.join("caveman")).ok()) {
        return Ok((usual, None));
    }
    // SAFETY: the call has no arguments and cannot fail.
    let user = unsafe { libc::geteuid() };
    let spare = std::env::temp_dir().join(format!("caveman-{user}"));
    // Anyone can make that name first, and would then read the journals.
    let is_ours = |_: &PathBuf| {
        spare
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir() && found.uid() == user)
    };
    let spare = prepare(&spare)
        .ok()
        .filter(is_ours)
        .context("no folder can hold the run's state; give one with --state-dir")?;
    let warning = format!(
        "the home folder cannot hold state, so it goes to {}; choose a place with --state-dir",
        spare.display()
    );
    Ok((spare, Some(warning)))
}
