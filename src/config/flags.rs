//! Every flag, as one table that drives the parser, the help, the environment and `.env`.

use clap::{Arg, ArgAction, Command};

/// Where a flag's value may come from, besides the command line.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Nowhere: it belongs to one invocation.
    Flag,
    Environment,
    /// Also the project's `.env`, which a stranger may have written.
    Project,
}
use Reach::{Environment, Flag, Project};

pub struct Setting {
    pub name: &'static str,
    /// Empty for a switch.
    value: &'static str,
    pub reach: Reach,
    help: &'static str,
}

const fn row(name: &'static str, value: &'static str, reach: Reach, help: &'static str) -> Setting {
    Setting {
        name,
        value,
        reach,
        help,
    }
}

#[rustfmt::skip]
const SECTIONS: &[(&str, &[Setting])] = &[
    ("Task and output", &[
        row("file", "FILE", Flag, "Put a file into the task, which saves a turn. Repeatable"),
        row("message", "TEXT", Flag, "For resume: what to tell the model"),
        row("json", "", Flag, "Print one JSON object on standard output"),
        row("diff", "", Flag, "For show: the file changes as a patch"),
        row("tariff", "NAME", Flag, "For replay: anthropic, responses, uncached or a known model"),
        row("verify", "COMMAND", Environment, "The run is done only if this passes; a failure goes back to the model"),
        row("memory", "", Environment, "Load this project's earlier task summaries, and save this one's"),
        row("state-dir", "DIR", Environment, "Journals, originals and the denial log [default: $XDG_STATE_HOME/caveman]"),
    ]),
    ("Model", &[
        row("model", "NAME", Project, "Also MODEL. The key has no flag: set API_KEY or the vendor's own variable"),
        row("api-url", "URL", Project, "Also API_URL. A full endpoint, or a base such as http://host/v1"),
        row("provider", "NAME", Project, "chat, functions, responses, anthropic, gemini or bedrock"),
        row("model-like", "NAME", Project, "The known model behind an alias, for its cache rules, window and price"),
        row("price", "IN,OUT,READ,WRITE", Environment, "Dollars per million tokens"),
        row("header", "N: V", Environment, "Add a header to each request. Repeatable"),
        row("extra-body", "JSON", Environment, "Merge this object into each request; null removes a field"),
        row("ca-file", "FILE", Environment, "Trust these PEM certificates too"),
        row("client-cert", "FILE", Environment, "PEM client certificate"),
        row("client-key", "FILE", Environment, "Its PEM private key"),
    ]),
    ("Limits", &[
        row("max-turns", "N", Project, "Model calls of the loop [default: 20]"),
        row("max-output-tokens", "N", Project, "For one reply [default: 4096; 16384 where reasoning counts toward it]"),
        row("budget-tokens", "N", Project, "Send no request whose input would pass this, side requests included"),
        row("budget-usd", "DOLLARS", Project, "The same in dollars; needs a known price"),
        row("deadline", "SECONDS", Project, "For the whole run"),
        row("timeout", "SECONDS", Project, "For one command [default: 30; 120 for builds, tests and installs]"),
        row("idle-timeout", "SECONDS", Project, "For a stream that sends no event; twice this for its first [default: 300]"),
    ]),
    ("Commands that the model runs", &[
        row("allow", "PROGRAM", Environment, "Add a name or a path to the whitelist, with any arguments. Repeatable"),
        row("sandbox", "MODE", Project, "auto, require or off [default: auto]"),
        row("allow-write", "DIR", Environment, "Let commands write here too. Repeatable"),
        row("no-network", "", Project, "Give commands no network, loopback included"),
        row("read-only", "", Project, "Change no file, by tools or commands"),
    ]),
    ("The bill", &[
        row("cache", "MODE", Project, "auto, or off to observe usage and send no mark [default: auto]"),
        row("rewrite", "MODE", Project, "auto when it pays, always on a fixed schedule, or off [default: auto]"),
        row("rewrite-model", "NAME", Project, "A cheap model for rewrites and summaries"),
        row("rewrite-url", "URL", Project, "Its endpoint, with the key in CAVEMAN_REWRITE_KEY [default: the main URL]"),
        row("theta", "TOKENS", Project, "The least that a rewrite must save [default: 500]"),
        row("compact", "MODE", Project, "auto when the window is nearly full, always past the limit, or off [default: auto]"),
        row("history-limit", "TOKENS", Project, "For --compact always [default: 8000]"),
        row("context-window", "TOKENS", Project, "[default: the model's, else learnt from an overflow error]"),
    ]),
];

const USAGE: &str = "\
caveman [FLAGS] TASK...                    run a task in this folder; `-` reads standard input
       caveman resume [RUN] [-m TEXT]             go on with a run
       caveman undo [RUN]                         revert what the file tools changed
       caveman show [RUN] [--diff] [--json]       the ledger, or the changes as a patch
       caveman retrieve HANDLE                    print a stored original
       caveman replay SOURCE...                   price runs under other settings, offline
       caveman doctor                             check each link to the model, and the sandbox
       caveman check command LINE                 would the whitelist allow it?
       caveman check rewrite ORIGINAL CANDIDATE   would the gate accept it?
       caveman check cache FILE --provider NAME   add cache marks to a request body";

const EXAMPLES: &str = "\
Examples:
  ANTHROPIC_API_KEY=... caveman \"add /health endpoint\"
  API_URL=http://localhost:8080/v1 caveman -f src/lib.rs \"document this file\"
  caveman --verify \"npm test\" --budget-usd 0.50 --json - < task.txt
  caveman -- show the version in the footer

A setting --some-name is also CAVEMAN_SOME_NAME. A flag beats the environment, which beats ./.env.
Exit codes: 0 done; 1 blocked or check failed; 2 usage; 3 limit; 4 loop or bad reply; 5 provider; 130, 143 interrupted.";

pub fn settings() -> impl Iterator<Item = &'static Setting> {
    SECTIONS.iter().flat_map(|(_, settings)| *settings)
}

pub fn variable(name: &str) -> String {
    format!("CAVEMAN_{}", name.to_uppercase().replace('-', "_"))
}

pub fn command() -> Command {
    let flag = |section: &'static str, setting: &Setting| {
        let short = ["file", "message"]
            .contains(&setting.name)
            .then(|| setting.name.as_bytes()[0] as char);
        let flag = Arg::new(setting.name)
            .long(setting.name)
            .short(short)
            .help(setting.help)
            .help_heading(section);
        match setting.value {
            "" => flag.action(ArgAction::SetTrue),
            value => flag
                .action(ArgAction::Append)
                .value_name(value)
                .allow_negative_numbers(true),
        }
    };
    Command::new("caveman")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage(USAGE)
        .after_help(EXAMPLES)
        .args_override_self(true)
        .arg(Arg::new("words").action(ArgAction::Append).hide(true))
        .arg(
            Arg::new("literal")
                .action(ArgAction::Append)
                .last(true)
                .hide(true),
        )
        .args(
            SECTIONS.iter().flat_map(|(section, settings)| {
                settings.iter().map(|setting| flag(section, setting))
            }),
        )
}
