//! Programs that run the rest of their arguments, such as `env`, `timeout`, `xargs` and `npx`.

use super::options::Parsed;
use super::{Effect, Effects};
use crate::shell::syntax::{Part, Word, assigned_name};

pub fn effects(name: &str, args: &[Word]) -> Effects {
    match name {
        "env" => env(args),
        "xargs" => Ok(xargs(args)),
        "npx" | "bunx" | "uvx" => package_runner(args),
        "command" if Parsed::leading(args, "").has("-v -V") => Ok(Vec::new()),
        "timeout" => {
            let operands = Parsed::leading(args, "-k -s --kill-after --signal").operands;
            let after_duration = operands.into_iter().skip(1).collect();
            Ok(vec![Effect::Runs(after_duration)])
        }
        _ => {
            let operands = Parsed::leading(args, "-a -e -f -i -n -o").operands;
            Ok(vec![Effect::Runs(operands)])
        }
    }
}

fn env(args: &[Word]) -> Effects {
    let parsed = Parsed::leading(args, "-u --unset");
    parsed.refuse("-S --split-string -C --chdir")?;
    let is_assignment = |word: &&Word| assigned_name(&word.text).is_some();
    let count = parsed.operands.iter().take_while(is_assignment).count();
    let (assignments, command) = parsed.operands.split_at(count);
    let mut effects: Vec<_> = assignments.iter().cloned().map(Effect::Sets).collect();
    effects.push(Effect::Runs(command.to_vec()));
    Ok(effects)
}

fn xargs(args: &[Word]) -> Vec<Effect> {
    let parsed = Parsed::leading(args, "-a -d -E -I -L -n -P -s");
    if parsed.operands.is_empty() {
        return Vec::new();
    }
    let input = Word::unknown("{}");
    let command = match parsed.values("-I").first() {
        Some(placeholder) => filled(&parsed.operands, &placeholder.text, &input),
        None if parsed.has("-i") => filled(&parsed.operands, "{}", &input),
        None => [parsed.operands, vec![input]].concat(),
    };
    vec![Effect::Runs(command)]
}

/// Also what follows `npm exec` or `uv run`.
pub fn package_runner(args: &[Word]) -> Effects {
    const VALUED: &str = "-p --package -F --filter --workspace --from --with --python --extra --group --project --directory";
    let parsed = Parsed::leading(args, VALUED);
    parsed.refuse("-c --call")?;
    let runs_module = parsed.has("-m --module");
    let mut command = parsed.operands;
    let Some(program) = command.first_mut() else {
        return Ok(Vec::new());
    };
    if program.text.ends_with(".py") {
        command.insert(0, Word::literal("python"));
    } else if runs_module {
        command.splice(0..0, ["python", "-m"].map(Word::literal));
    } else if let Some((tool, _version)) = program.text.rsplit_once('@')
        && !tool.is_empty()
    {
        *program = Word::literal(tool);
    }
    Ok(vec![Effect::Runs(command)])
}

/// The words with `value` in the place of each `placeholder`.
pub fn filled(words: &[Word], placeholder: &str, value: &Word) -> Vec<Word> {
    words
        .iter()
        .map(|word| filled_word(word, placeholder, value))
        .collect()
}

fn filled_word(word: &Word, placeholder: &str, value: &Word) -> Word {
    let mut filled = Word {
        is_pattern: word.is_pattern,
        ..Word::default()
    };
    for part in &word.parts {
        let Part::Text(text) = part else {
            filled.push(part.clone());
            continue;
        };
        for (at, piece) in text.split(placeholder).enumerate() {
            if at > 0 {
                filled.append(value);
            }
            filled.push_text(piece);
        }
    }
    filled
}
