//! Build and package tools may do anything but publish.

use super::options::Parsed;
use super::wrappers::package_runner;
use super::{Effect, Effects};
use crate::shell::syntax::Word;
use crate::shell::whitelist::{self, OUTWARD, Rule, listed};

/// These take several goals, so every word counts. The others take one subcommand.
const TAKE_GOALS: &str = "make just turbo nx mvn mvnw gradle gradlew sbt rake";

/// Their `release` is a script or plug-in that publishes. Elsewhere it names an optimised build.
const RELEASE_PUBLISHES: &str = "npm pnpm yarn bun cargo rake mvn mvnw";

/// After these, the next word is the one that says what is done, as in `npm run deploy` or `dart pub publish`.
const LEAD_ON: &str = "run run-script task recursive workspaces foreach tool nuget pub";

/// After any other option, a word may be that option's value.
const PLAIN_OPTIONS: &str = "-q -s -v -r --quiet --silent --verbose --offline --locked";

pub fn effects(name: &str, args: &[Word]) -> Effects {
    if listed(TAKE_GOALS, name) {
        for goal in args.iter().filter(|word| is_goal(word)) {
            refuse_outward(name, &goal.text)?;
        }
        return Ok(Vec::new());
    }
    if let [subcommand, help] = args
        && subcommand.text == "publish"
        && help.text == "--help"
    {
        return Ok(Vec::new());
    }
    subcommand(name, args)
}

/// Judges each word that could be the subcommand. The words after it name tests or packages.
fn subcommand(name: &str, args: &[Word]) -> Effects {
    let mut may_be_value = false;
    for (at, word) in args.iter().enumerate() {
        let text = word.text.as_str();
        if !is_goal(word) {
            may_be_value = word.is_option() && !text.contains('=') && !listed(PLAIN_OPTIONS, text);
            continue;
        }
        refuse_outward(name, text)?;
        match text {
            "exec" | "dlx" | "x" => return package_runner(&args[at + 1..]),
            "explore" => return Err("`explore` runs a command unseen".into()),
            "run" if listed("uv poetry pipenv pdm", name) => {
                return package_runner(&args[at + 1..]);
            }
            "run" if listed("cargo go dotnet swift zig deno dart", name) => break,
            "workspace" => may_be_value = true,
            _ if may_be_value => may_be_value = false,
            _ if listed(LEAD_ON, text) || is_build_tool(text) => {}
            _ => break,
        }
    }
    Ok(Vec::new())
}

fn is_build_tool(name: &str) -> bool {
    whitelist::rule(name) == Some(Rule::BuildTool)
}

/// Not an option, a variable or a toolchain such as `+nightly`.
fn is_goal(word: &Word) -> bool {
    !word.text.starts_with(['-', '+']) && !word.text.contains('=')
}

fn refuse_outward(tool: &str, goal: &str) -> Result<(), String> {
    let is_path = goal.contains('/');
    if !is_path && is_outward(tool, goal) {
        return Err(format!("`{goal}` could publish or push"));
    }
    Ok(())
}

fn is_outward(tool: &str, goal: &str) -> bool {
    // Only mix parts its tasks with dots. Elsewhere, such a word is a class or a file.
    let is_separator = |c| c == ':' || (c == '.' && tool == "mix");
    let parts: Vec<_> = goal.split(is_separator).collect();
    let sends = |part: &&str| {
        let is_file = part.contains('.');
        let is_variant = part.starts_with("publish") || part.starts_with("uploadArchives");
        listed(OUTWARD, part) || (is_variant && !is_file)
    };
    // npm takes any unambiguous start of a subcommand.
    let is_shortened = tool == "npm"
        && ((goal.starts_with("pu") && "publish".starts_with(goal))
            || (goal.starts_with("unp") && "unpublish".starts_with(goal)));
    match parts[0] {
        "test" => false,
        "release" if listed(RELEASE_PUBLISHES, tool) => true,
        _ => is_shortened || parts.iter().any(sends),
    }
}

/// Python may run anything, but a build tool is the same tool as a module.
pub fn python(args: &[Word]) -> Effects {
    let module_option = args.iter().position(|word| word.text.starts_with("-m"));
    if let Some(at) = module_option {
        let mut command = args[at..].to_vec();
        command[0] = args[at].after("-m".len());
        command.retain(|word| !word.text.is_empty());
        if command
            .first()
            .is_some_and(|word| is_build_tool(&word.text))
        {
            return Ok(vec![Effect::Runs(command)]);
        }
    }
    match &Parsed::leading(args, "-W -X").operands[..] {
        [script, goals @ ..] if script.text.ends_with("setup.py") => effects("make", goals),
        _ => Ok(Vec::new()),
    }
}
