//! Which of a file tool's arguments are paths that it changes.

use super::options::Parsed;
use super::{Effect, Effects};
use crate::shell::syntax::Word;

pub fn effects(name: &str, args: &[Word]) -> Effects {
    let written = match name {
        "rm" | "rmdir" | "unlink" => return Ok(removals(Parsed::new(args, "").operands)),
        "cp" | "mv" | "ln" | "install" => return Ok(copy(name, args)),
        "tar" => tar(args)?,
        "sort" | "shuf" | "tree" | "iconv" => output_option(args)?,
        "gzip" | "gunzip" | "bzip2" | "bunzip2" | "xz" | "unxz" | "zstd" => compress(args),
        "uniq" => second_operand(Parsed::new(args, "-f -s -w")),
        "xxd" => second_operand(Parsed::new(args, "-c -g -l -n -o -s")),
        "split" => split(args),
        "zip" => zip(args),
        "unzip" => unzip(args),
        "patch" => patch(args),
        "mktemp" => mktemp(args),
        "dd" => dd(args),
        "chmod" => chmod(args),
        "mkdir" | "mkfifo" => Parsed::new(args, "-m").operands,
        "touch" => Parsed::new(args, "-d -r -t").operands,
        "truncate" => Parsed::new(args, "-r -s").operands,
        _ => Parsed::new(args, "").operands,
    };
    Ok(written.into_iter().map(Effect::Writes).collect())
}

fn removals(paths: Vec<Word>) -> Vec<Effect> {
    paths.into_iter().map(Effect::Removes).collect()
}

fn or_current_folder(paths: Vec<Word>) -> Vec<Word> {
    if paths.is_empty() {
        return vec![Word::literal(".")];
    }
    paths
}

/// The sources may be anywhere, unless they are moved.
fn copy(name: &str, args: &[Word]) -> Vec<Effect> {
    let parsed = Parsed::new(args, "-t --target-directory -m -S");
    let mut targets = parsed.values("-t --target-directory");
    let mut sources = parsed.operands;
    let links_here = name == "ln" && sources.len() == 1;
    if targets.is_empty() && !links_here {
        targets.extend(sources.pop());
    }
    let targets = or_current_folder(targets);
    let mut effects: Vec<_> = targets.into_iter().map(Effect::Writes).collect();
    if name == "mv" {
        effects.extend(removals(sources));
    }
    effects
}

fn output_option(args: &[Word]) -> Result<Vec<Word>, String> {
    let parsed = Parsed::new(args, "-o --output -t");
    parsed.refuse("--compress-program")?;
    Ok(parsed.values("-o --out --output"))
}

fn second_operand(parsed: Parsed) -> Vec<Word> {
    parsed.operands.into_iter().skip(1).collect()
}

fn compress(args: &[Word]) -> Vec<Word> {
    let parsed = Parsed::new(args, "");
    if parsed.has("-c --stdout -t --test -l --list") {
        return Vec::new();
    }
    parsed.operands
}

fn tar(args: &[Word]) -> Result<Vec<Word>, String> {
    let mut args = args.to_vec();
    // `tar xf a.tar` is `tar -xf a.tar`.
    if let Some(first) = args.first_mut().filter(|first| !first.is_option()) {
        *first = Word::literal(&format!("-{}", first.text));
    }
    let parsed = Parsed::new(&args, "-f --file -C --directory");
    parsed.refuse("--to-command --use-compress-program --checkpoint-action")?;
    if parsed.has("-t --list -O --to-stdout") {
        return Ok(Vec::new());
    }
    if parsed.has("-x --extract") {
        return Ok(or_current_folder(parsed.values("-C --directory")));
    }
    let mut archives = parsed.values("-f --file");
    archives.retain(|archive| archive.text != "-");
    Ok(archives)
}

fn zip(args: &[Word]) -> Vec<Word> {
    let mut operands = Parsed::new(args, "").operands;
    operands.truncate(1);
    operands
}

fn unzip(args: &[Word]) -> Vec<Word> {
    let parsed = Parsed::new(args, "-d");
    if parsed.has("-l -p -t -v -Z") {
        return Vec::new();
    }
    or_current_folder(parsed.values("-d"))
}

fn split(args: &[Word]) -> Vec<Word> {
    or_current_folder(second_operand(Parsed::new(args, "-a -b -C -l -n")))
}

fn patch(args: &[Word]) -> Vec<Word> {
    let parsed = Parsed::new(args, "-d --directory -o --output -i --input -p");
    if parsed.has("--dry-run") {
        return Vec::new();
    }
    let mut paths = parsed.values("-d --directory -o --output");
    paths.extend(parsed.operands.into_iter().take(1));
    or_current_folder(paths)
}

/// With no folder or template, it writes in `$TMPDIR`.
fn mktemp(args: &[Word]) -> Vec<Word> {
    let parsed = Parsed::new(args, "-p --suffix");
    if parsed.has("-p -t --tmpdir") {
        return parsed.values("-p --tmpdir");
    }
    parsed.operands
}

fn dd(args: &[Word]) -> Vec<Word> {
    const OUTPUT: &str = "of=";
    args.iter()
        .filter(|word| word.text.starts_with(OUTPUT))
        .map(|word| word.after(OUTPUT.len()))
        .collect()
}

/// The mode comes first, unless it looks like an option, as `-x` does.
fn chmod(args: &[Word]) -> Vec<Word> {
    let parsed = Parsed::new(args, "");
    if parsed.has("-r -w -x -X -s -t --reference") {
        return parsed.operands;
    }
    second_operand(parsed)
}
