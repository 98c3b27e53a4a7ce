//! Git's rule: it may read, and change the project, but not push, destroy work or start a program.

use super::words::{Effect, Effects, find_option, operands, without};
use crate::shell::lexer::{Shape, Word};
use crate::shell::whitelist::{GIT_READS, GIT_WRITES, listed};

pub fn git(mut args: &[Word]) -> Effects {
    let harmless = |setting: &str| {
        [
            "user.",
            "color.",
            "advice.",
            "commit.gpgsign",
            "core.quotepath",
            "init.defaultbranch",
        ]
        .iter()
        .any(|key| setting.to_lowercase().starts_with(key))
            || setting == "core.pager=cat"
    };
    let mut folder = Word {
        text: ".".into(),
        shape: Shape::Literal,
    };
    let (subcommand, args) = loop {
        args = match args {
            [option, value, rest @ ..] if option.text == "-C" && folder.text == "." => {
                folder = value.clone();
                rest
            }
            [option, value, rest @ ..] if option.text == "-c" && harmless(&value.text) => rest,
            [option, rest @ ..]
                if listed("--no-pager -P --version --no-optional-locks", &option.text) =>
            {
                rest
            }
            [subcommand, rest @ ..] => break (subcommand.text.as_str(), rest),
            [] => return Ok(Vec::new()),
        }
    };
    without(
        args,
        "--output --ext-diff --exec --upload-pack --open-files-in-pager",
    )?;
    without(args, if subcommand == "grep" { "-O" } else { "" })?;
    let mut words = operands(args);
    let first = words.next().map_or("", |word| word.text.as_str());
    let lists = match subcommand {
        "branch" | "tag" | "remote" | "reflog" => {
            first.is_empty() || listed("show get-url", first) && subcommand == "remote"
        }
        "stash" => listed("list show", first),
        "clean" => find_option(args, "-n --dry-run").is_some(),
        "config" => {
            words.next().is_none()
                && find_option(args, "-e --edit --unset-all --remove-section").is_none()
        }
        _ => listed(GIT_READS, subcommand),
    };
    let Some((_, refused)) = GIT_WRITES
        .iter()
        .find(|(names, _)| listed(names, subcommand))
    else {
        return if lists {
            Ok(Vec::new())
        } else {
            Err(format!(
                "`{subcommand}` is not allowed; git may read and commit, but not push"
            ))
        };
    };
    without(args, refused)?;
    let only_unstages =
        find_option(args, "-S --staged").is_some() && find_option(args, "-W --worktree").is_none();
    let discards_all = !only_unstages && operands(args).any(|word| listed(". ./ * :/", &word.text));
    match subcommand {
        _ if lists => Ok(Vec::new()),
        "checkout" | "restore" if discards_all => {
            Err("it would discard all uncommitted work; name the files".into())
        }
        "clean" => Err("it would delete untracked work; name the files to rm".into()),
        "config"
            if !harmless(first) || find_option(args, "--global --system -f --file").is_some() =>
        {
            Err("only this project's user.name and user.email may be set".into())
        }
        "clone" | "init" => Ok(operands(args)
            .skip(usize::from(subcommand == "clone"))
            .chain([&folder])
            .cloned()
            .map(Effect::Writes)
            .collect()),
        _ => Ok(vec![Effect::Writes(folder)]),
    }
}
