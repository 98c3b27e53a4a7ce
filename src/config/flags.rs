//! Every flag, as one table that drives the parser, the help, the environment and the settings files.

use clap::{Arg, ArgAction, Command};

/// Where a flag's value may come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// It belongs to one invocation.
    CommandLine,
    /// Also the environment and the user's own file.
    Environment,
    /// Also the project's `.env`, which a stranger may have written.
    Project,
}
use Scope::{CommandLine, Environment, Project};

pub struct Flag {
    pub name: &'static str,
    /// What the help calls its value. Empty for a switch.
    value: &'static str,
    pub scope: Scope,
    help: &'static str,
}

impl Flag {
    pub fn is_switch(&self) -> bool {
        self.value.is_empty()
    }
}

struct Section {
    title: &'static str,
    flags: &'static [Flag],
}

const fn flag(name: &'static str, value: &'static str, scope: Scope, help: &'static str) -> Flag {
    Flag {
        name,
        value,
        scope,
        help,
    }
}

// A table, which reads best with one row to a line.
#[rustfmt::skip]
const SECTIONS: &[Section] = &[
    Section { title: "Task and output", flags: &[
        flag("file", "FILE", CommandLine, "Put a file into the task, which saves a turn. Repeatable"),
        flag("message", "TEXT", CommandLine, "For resume: what to tell the model"),
        flag("json", "", CommandLine, "Print one JSON object on standard output"),
        flag("jsonl", "", CommandLine, "Print events on standard output as they happen, one JSON object to a line"),
        flag("redo", "", CommandLine, "For undo: take the undo back"),
        flag("older-than", "DAYS", CommandLine, "For prune: delete the runs last used longer ago than this"),
        flag("completions", "SHELL", CommandLine, "Print a completion script for bash, zsh, fish, elvish or powershell"),
        flag("diff", "", CommandLine, "For show: the file changes as a patch"),
        flag("tariff", "NAME", CommandLine, "For replay: anthropic, responses, uncached or a known model"),
        flag("verify", "COMMAND", Environment, "The run is done only if this passes; a failure goes back to the model"),
        flag("instructions", "FILE", Environment, "Add this file to the system prompt"),
        flag("memory", "", Environment, "Load this project's earlier task summaries, and save this one's"),
        flag("state-dir", "DIR", Environment, "Journals, originals and the denial log [default: $XDG_STATE_HOME/caveman]"),
    ] },
    Section { title: "Model", flags: &[
        flag("model", "NAME", Project, "Also MODEL. The key has no flag: set API_KEY or the vendor's own variable"),
        flag("api-url", "URL", Project, "Also API_URL. A full endpoint, or a base such as http://host/v1"),
        flag("provider", "NAME", Project, "chat, functions, responses, anthropic, gemini or bedrock"),
        flag("effort", "LEVEL", Project, "How hard the model thinks: low, medium, high, or another word of the vendor's"),
        flag("escalate", "MODEL[@EFFORT]", Environment, "A further attempt, if the one before it fails; @high alone keeps the model. Repeatable"),
        flag("tier", "NAME", Project, "flex for the vendor's slow, cheap tier [default: standard]"),
        flag("model-like", "NAME", Project, "The known model behind an alias, for its cache rules, window and price"),
        flag("price", "IN,OUT,READ,WRITE", Environment, "Dollars per million tokens"),
        flag("header", "N: V", Environment, "Add a header to each request. Repeatable"),
        flag("extra-body", "JSON", Environment, "Merge this object into each request; null removes a field"),
        flag("ca-file", "FILE", Environment, "Trust these PEM certificates too"),
        flag("client-cert", "FILE", Environment, "PEM client certificate"),
        flag("client-key", "FILE", Environment, "Its PEM private key"),
    ] },
    Section { title: "Limits", flags: &[
        flag("max-turns", "N", Project, "Model calls of the loop [default: 20]"),
        flag("max-output-tokens", "N", Project, "For one reply [default: 4096, or 64000 where reasoning counts toward it; raised after a cut-off]"),
        flag("budget-tokens", "N", Project, "Send no request whose input would pass this, side requests included"),
        flag("budget-usd", "DOLLARS", Project, "The same in dollars; needs a known price"),
        flag("deadline", "SECONDS", Project, "For the whole run"),
        flag("timeout", "SECONDS", Project, "For one command [default: 600, or what the model asks for]"),
        flag("idle-timeout", "SECONDS", Project, "For a stream that sends no event; twice this for its first [default: 300; 900 on flex and Bedrock]"),
    ] },
    Section { title: "Commands that the model runs", flags: &[
        flag("allow", "PROGRAM", Environment, "Add a name or a path to the whitelist, with any arguments; '*' lifts it. Repeatable"),
        flag("sandbox", "MODE", Project, "auto, require or off [default: auto]"),
        flag("allow-write", "DIR", Environment, "Let commands write here too. Repeatable"),
        flag("no-network", "", Project, "Give commands no network, loopback included"),
        flag("protect", "GLOB", Project, "Files that the run must leave as they are, in gitignore syntax. Repeatable"),
        flag("read-only", "", Project, "Change no file, by tools or commands"),
    ] },
    Section { title: "The bill", flags: &[
        flag("cache", "MODE", Project, "auto, or off to observe usage and send no mark [default: auto]"),
        flag("rewrite", "MODE", Project, "auto when it pays, always on a fixed schedule, or off [default: auto]"),
        flag("rewrite-model", "NAME", Project, "A cheap model for rewrites and summaries"),
        flag("rewrite-url", "URL", Project, "Its endpoint, with the key in CAVEMAN_REWRITE_KEY [default: the main URL]"),
        flag("theta", "TOKENS", Project, "The least that a rewrite must save [default: 500]"),
        flag("compact", "MODE", Project, "auto when the window is nearly full, always past the limit, or off [default: auto]"),
        flag("history-limit", "TOKENS", Project, "For --compact always [default: 8000]"),
        flag("context-window", "TOKENS", Project, "[default: the model's, else learnt from an overflow error]"),
    ] },
];

const USAGE: &str = "\
caveman [FLAGS] TASK...                    run a task in this folder; `-` reads standard input
       caveman resume [RUN] [-m TEXT]             go on with a run
       caveman runs [--json]                      list this project's runs
       caveman show [RUN] [--diff] [--json]       what a run did and cost, or its changes as a patch
       caveman undo [RUN] [--redo]                take back what a run changed
       caveman prune --older-than DAYS            delete old runs, of any project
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

A setting --some-name is also CAVEMAN_SOME_NAME. A flag beats the environment, which beats ./.env,
which beats your own ~/.config/caveman/env.
Exit codes: 0 done; 1 blocked or check failed; 2 usage; 3 limit; 4 loop or bad reply; 5 provider; 128+N signal N.";

pub fn all() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|section| section.flags)
}

pub fn variable(name: &str) -> String {
    format!("CAVEMAN_{}", name.to_uppercase().replace('-', "_"))
}

pub fn with_variable(name: &str) -> Option<&'static Flag> {
    all().find(|flag| variable(flag.name) == name)
}

pub fn command() -> Command {
    let command = Command::new("caveman")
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
        );
    with_flags(command)
}

pub fn with_flags(mut command: Command) -> Command {
    for section in SECTIONS {
        command = command.args(
            section
                .flags
                .iter()
                .map(|flag| argument(flag).help_heading(section.title)),
        );
    }
    command
}

fn argument(flag: &Flag) -> Arg {
    let short = match flag.name {
        "file" => Some('f'),
        "message" => Some('m'),
        _ => None,
    };
    let argument = Arg::new(flag.name)
        .long(flag.name)
        .short(short)
        .help(flag.help);
    if flag.is_switch() {
        return argument.action(ArgAction::SetTrue);
    }
    argument
        .action(ArgAction::Append)
        .value_name(flag.value)
        .allow_negative_numbers(true)
}
