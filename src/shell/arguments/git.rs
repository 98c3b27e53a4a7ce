//! Git may read, and change the project's files, which `undo` brings back. It may not push, or destroy what `undo`
//! does not hold: commits, stashes and ignored files.

use super::options::Parsed;
use super::{Effect, Effects};
use crate::shell::syntax::Word;
use crate::shell::whitelist::listed;

/// An unlisted subcommand may be an alias for anything.
const READS: &str = "status diff log show blame annotate grep ls-files ls-tree ls-remote rev-parse rev-list describe \
    shortlog whatchanged cherry range-diff cat-file merge-base merge-tree show-ref show-branch for-each-ref diff-tree \
    diff-index diff-files name-rev check-ignore check-attr check-ref-format count-objects fsck hash-object archive \
    verify-commit verify-tag var help version";
const WRITES: &str = "add commit restore mv rm merge cherry-pick revert fetch pull rebase init clone apply am \
    format-patch checkout switch branch tag reset stash clean reflog remote submodule worktree bisect config \
    update-index write-tree symbolic-ref notes";

/// Options that would move or delete a name for a commit, or start a program.
const REFUSED_OPTIONS: &[(&str, &str)] = &[
    ("checkout switch worktree", "-B -C"),
    ("branch", "-D -M -C -f --force"),
    ("tag", "-d -f --delete --force"),
    ("rebase", "-x --exec"),
    ("clone", "-u -c --config --template --separate-git-dir"),
    ("clone fetch pull ls-remote", "--upload-pack"),
    ("archive", "--remote --exec"),
    ("apply", "--unsafe-paths"),
    ("grep", "-O --open-files-in-pager"),
    ("config", "-e --edit"),
];

/// The same, for a subcommand's own subcommand.
const REFUSED_ACTIONS: &[(&str, &str)] = &[
    ("stash", "drop clear"),
    ("reflog", "expire delete drop"),
    ("remote", "remove rm rename set-url prune"),
    ("submodule", "foreach deinit"),
];

/// Settings that start no program, by the start of their names.
const HARMLESS_SETTINGS: &str = "user. color. advice. log. status. safe. commit.gpgsign tag.gpgsign core.quotepath \
    core.autocrlf core.filemode core.whitespace diff.renames diff.noprefix diff.algorithm init.defaultbranch pull.rebase \
    core.pager=cat core.editor=true";

pub fn effects(args: &[Word]) -> Effects {
    let global = Parsed::leading(args, "-C -c");
    global.refuse("--git-dir --work-tree --config-env")?;
    for setting in global.values("-c") {
        refuse_setting(&setting.text)?;
    }
    let Some((subcommand, args)) = global.operands.split_first() else {
        return Ok(Vec::new());
    };
    let subcommand = subcommand.text.as_str();
    if !listed(READS, subcommand) && !listed(WRITES, subcommand) {
        return Err(format!(
            "`{subcommand}` is not allowed; git may read and commit, but not push or destroy history"
        ));
    }
    let parsed = Parsed::new(args, valued_options(subcommand));
    refuse_listed(subcommand, &parsed)?;

    let mut effects: Vec<_> = global
        .values("-C")
        .into_iter()
        .map(Effect::Enters)
        .collect();
    effects.extend(parsed.values("-o --output").into_iter().map(Effect::Writes));
    if !only_reads(subcommand, &parsed) {
        effects.extend(changes(subcommand, &parsed, args)?);
    }
    Ok(effects)
}

fn valued_options(subcommand: &str) -> &'static str {
    match subcommand {
        "archive" | "format-patch" => "-o --output",
        "clean" => "-e --exclude",
        "clone" => "-b --branch --depth --filter",
        "checkout" | "init" | "worktree" => "-b",
        "switch" => "-c",
        "commit" | "tag" | "stash" | "merge" => "-m --message",
        "branch" => "--contains --merged --no-merged --points-at --sort",
        _ => "--output",
    }
}

fn refuse_listed(subcommand: &str, parsed: &Parsed) -> Result<(), String> {
    for (subcommands, options) in REFUSED_OPTIONS {
        if listed(subcommands, subcommand) {
            parsed.refuse(options)?;
        }
    }
    let action = parsed.first_operand();
    for (subcommands, actions) in REFUSED_ACTIONS {
        if listed(subcommands, subcommand) && listed(actions, action) {
            return Err(format!("`{subcommand} {action}` is not allowed"));
        }
    }
    Ok(())
}

fn refuse_setting(setting: &str) -> Result<(), String> {
    let lowercase = setting.to_lowercase();
    let mut starts = HARMLESS_SETTINGS.split_whitespace();
    if starts.any(|start| lowercase.starts_with(start)) {
        return Ok(());
    }
    Err(format!("setting {setting} could make git start a program"))
}

fn only_reads(subcommand: &str, parsed: &Parsed) -> bool {
    let action = parsed.first_operand();
    match subcommand {
        "branch" | "tag" => action.is_empty() || parsed.has("-l --list"),
        "remote" | "submodule" | "notes" => {
            action.is_empty() || listed("show get-url status", action)
        }
        "stash" | "worktree" => listed("list show", action),
        "reflog" => true,
        "clean" => parsed.has("-n --dry-run"),
        "apply" => parsed.has("--check --stat --numstat") && !parsed.has("--apply"),
        "format-patch" => parsed.has("--stdout"),
        "symbolic-ref" => parsed.operands.len() == 1 && !parsed.has("-d --delete"),
        "config" => {
            let removes = parsed.has("--unset --unset-all --remove-section");
            let gets = action == "get" || parsed.has("--get --get-all --get-regexp");
            gets || (parsed.operands.len() <= 1 && !removes)
        }
        _ => listed(READS, subcommand),
    }
}

fn changes(subcommand: &str, parsed: &Parsed, args: &[Word]) -> Effects {
    let here = Word::literal(".");
    let operand = |at: usize| parsed.operands.get(at).unwrap_or(&here).clone();
    let action = parsed.first_operand();
    match subcommand {
        "init" => return Ok(vec![Effect::Writes(operand(0))]),
        "clone" => return Ok(vec![Effect::Writes(operand(1))]),
        "worktree" if action == "add" => {
            return Ok(vec![Effect::Writes(operand(1)), Effect::Writes(here)]);
        }
        "worktree" if listed("remove move", action) => {
            return Ok(vec![Effect::Removes(operand(1)), Effect::Writes(here)]);
        }
        "bisect" if action == "run" => {
            return Ok(vec![Effect::Runs(args[1..].to_vec()), Effect::Writes(here)]);
        }
        "clean" if parsed.has("-x -X") || parsed.count("-f --force") > 1 => {
            return Err(
                "it would delete ignored files or nested repositories; name the files to rm".into(),
            );
        }
        "reset" if parsed.has("--hard") && !action.is_empty() && action != "HEAD" => {
            return Err("--hard to another commit would drop commits from the branch".into());
        }
        "switch" if parsed.has("--force-create") => {
            return Err("--force-create would drop commits from the branch".into());
        }
        "config" if parsed.has("--global --system -f --file") => {
            return Err("only this project's settings may be changed".into());
        }
        "config" => refuse_setting(action)?,
        _ => {}
    }
    let mut effects = vec![Effect::Writes(here)];
    if resets_repository(subcommand, parsed) {
        effects.push(Effect::ResetsRepository);
    }
    Ok(effects)
}

fn resets_repository(subcommand: &str, parsed: &Parsed) -> bool {
    let reaches_up = |path: &Word| path.text.starts_with(":/") || path.text.starts_with("..");
    match subcommand {
        "reset" => parsed.has("--hard"),
        "checkout" | "switch" if parsed.has("-f --force --discard-changes") => true,
        "checkout" | "restore" | "clean" | "rm" => parsed.operands.iter().any(reaches_up),
        _ => false,
    }
}
