//! What a listed program would do with its arguments: which paths it changes, and what else it starts. No I/O.
//! An argument whose value is not known is taken for an operand, never for an option.

mod awk;
mod build_tools;
mod builtins;
mod files;
mod find;
mod git;
mod options;
mod requests;
mod sed;
mod wrappers;

use super::syntax::Word;
use super::whitelist::Rule;

pub enum Effect {
    /// Changes this path.
    Writes(Word),
    /// Removes or moves this path, with all under it.
    Removes(Word),
    /// Discards changes in the whole repository, of which the project may be only a part.
    ResetsRepository,
    /// Sets a variable, given as `NAME=VALUE`.
    Sets(Word),
    /// Gives a variable each of these values in turn.
    Loops {
        name: String,
        values: Vec<Word>,
    },
    Enters(Word),
    /// Sends a signal to this process.
    Signals(Word),
    Runs(Vec<Word>),
    RunsLine(String),
    /// Runs the commands in this file.
    RunsScript(Word),
    /// Runs the commands on its standard input.
    RunsInput,
}

/// The error says why the arguments are refused.
pub type Effects = Result<Vec<Effect>, String>;

pub fn effects(name: &str, rule: Rule, args: &[Word]) -> Effects {
    match rule {
        Rule::AnyArguments => Ok(Vec::new()),
        Rule::Without(refused) => {
            // The letters of `date -Iseconds` are not options.
            options::Parsed::new(args, "-I").refuse(refused)?;
            Ok(Vec::new())
        }
        Rule::Files => files::effects(name, args),
        Rule::BuildTool => build_tools::effects(name, args),
        Rule::Wrapper => wrappers::effects(name, args),
        Rule::Builtin => Ok(builtins::effects(name, args)),
        Rule::Shell => Ok(builtins::shell(args)),
        Rule::Python => build_tools::python(args),
        Rule::Git => git::effects(args),
        Rule::Find => Ok(find::effects(args)),
        Rule::Sed => sed::effects(args),
        Rule::Awk => awk::effects(args),
        Rule::Request => requests::effects(name, args),
        Rule::Kill => Ok(builtins::kill(args)),
    }
}
