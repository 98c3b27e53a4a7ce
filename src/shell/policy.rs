//! Judges a command line. It walks the commands in order, following the shell's folder and variables, asks
//! `arguments` what each program would do, and refuses the line if any of that would do harm.

mod folders;
mod jobs;
mod paths;
mod variables;

use std::path::{Path, PathBuf};

use super::arguments::{self, Effect};
use super::lexer::lex;
use super::syntax::{Command, Item, Word, assigned_name, file_name};
use super::whitelist::{self, COMMAND_VARIABLES, OUTWARD, PROJECT_TOOL_FOLDERS, Rule, listed};
use folders::Folders;
pub use jobs::Jobs;
use jobs::Target;
pub use paths::Bounds;
use paths::Change;
use variables::Variables;

/// Wrappers around wrappers.
const MAX_NESTING: usize = 8;

pub struct Policy {
    /// From `--allow`: programs that run with any arguments, or `*` for every line.
    pub allowed: Vec<String>,
    pub bounds: Bounds,
}

#[derive(Debug)]
pub struct Refusal {
    pub reason: String,
    /// The flag that would let it run, if one would.
    pub flag: Option<String>,
}

impl Refusal {
    fn of_line(reason: String) -> Refusal {
        let flag = Some("--allow '*'".into());
        Refusal { reason, flag }
    }

    fn of_program(program: &str, cause: &str) -> Refusal {
        Refusal {
            reason: format!("`{program}`: {cause}"),
            flag: Some(format!("--allow {program}")),
        }
    }
}

impl Policy {
    pub fn check(&self, line: &str, folder: &Path, jobs: &Jobs) -> Result<(), Refusal> {
        if line.trim().is_empty() {
            let reason = "the command is empty".into();
            return Err(Refusal { reason, flag: None });
        }
        if self.allowed.iter().any(|allowed| allowed == "*") {
            return Ok(());
        }
        let mut walk = Walk {
            policy: self,
            jobs,
            folders: Folders::new(folder, variables::mktemp_result(&self.bounds.scratch)),
            variables: Variables::new(&self.bounds.scratch),
            functions: Vec::new(),
            line_starts_job: false,
            nesting: 0,
        };
        walk.line(line)
    }

    /// `./bin/tool` and `bin/tool` are the same program, but `./tool` and `tool` are not.
    fn is_allowed_by_flag(&self, program: &str) -> bool {
        let is_same_path = |allowed: &str| {
            let both_are_paths = allowed.contains('/') && program.contains('/');
            both_are_paths && Path::new(".").join(allowed) == Path::new(".").join(program)
        };
        self.allowed
            .iter()
            .any(|allowed| allowed == program || is_same_path(allowed))
    }

    fn not_listed(&self, program: &str) -> Refusal {
        let mut allowed = self.allowed.clone();
        allowed.push(whitelist::SUMMARY.into());
        Refusal {
            reason: format!(
                "`{program}` is not on the whitelist. Allowed: {}",
                allowed.join(", ")
            ),
            flag: Some(format!("--allow {program}")),
        }
    }
}

/// What is known of the shell at one point of a line.
struct Walk<'a> {
    policy: &'a Policy,
    jobs: &'a Jobs,
    folders: Folders,
    variables: Variables,
    functions: Vec<String>,
    line_starts_job: bool,
    nesting: usize,
}

impl Walk<'_> {
    fn line(&mut self, line: &str) -> Result<(), Refusal> {
        let items = lex(line)
            .map_err(|cause| Refusal::of_line(format!("the line cannot be checked: {cause}")))?;
        // A `trap` names its job before the line starts it.
        self.line_starts_job |= items.contains(&Item::Operator("&"));
        let mut outside_subshells = Vec::new();
        for item in items {
            match item {
                Item::Command(command) => self.command(&command)?,
                Item::Function(name) => self.functions.push(name),
                Item::Enter => outside_subshells.push(self.folders.clone()),
                Item::Leave => {
                    if let Some(folders) = outside_subshells.pop() {
                        self.folders = folders;
                    }
                }
                Item::Operator("&&" | "|") => {}
                Item::Operator(_) => self.folders.end_chain(),
            }
        }
        Ok(())
    }

    /// Judges the command once for each value that its variables can have.
    fn command(&mut self, command: &Command) -> Result<(), Refusal> {
        self.variables.set_folder(self.folders.only());
        let before = self.folders.clone();
        let mut after = Vec::new();
        for form in self.variables.forms(command) {
            self.folders = before.clone();
            self.form(&form)?;
            after.push(self.folders.clone());
        }
        self.folders = Folders::any_of(after);
        Ok(())
    }

    fn form(&mut self, command: &Command) -> Result<(), Refusal> {
        for assignment in &command.assignments {
            self.assign(assignment)?;
        }
        for target in &command.writes {
            self.change(target, Change::Write)
                .map_err(|reason| Refusal { reason, flag: None })?;
        }
        self.program(&command.words, command.input.as_deref())
    }

    fn program(&mut self, words: &[Word], input: Option<&str>) -> Result<(), Refusal> {
        let Some((program, args)) = words.split_first() else {
            return Ok(());
        };
        let typed = program.text.as_str();
        if !program.is_known() || program.is_pattern {
            return Err(Refusal::of_line(format!(
                "the program `{typed}` is not known before it runs; name it directly"
            )));
        }
        let name = whitelist::family(file_name(typed));
        let rule = whitelist::rule(name);
        let is_builtin = rule == Some(Rule::Builtin);
        if !is_builtin && self.policy.is_allowed_by_flag(typed) {
            return Ok(());
        }
        let Some(rule) = rule else {
            return self.unlisted(program);
        };
        let effects = arguments::effects(name, rule, args)
            .map_err(|cause| Refusal::of_program(typed, &cause))?;

        // Only the shell's own commands move it. `git -C` and `sh -c 'cd ..'` move a child.
        let moves_shell = is_builtin || name == "command" || name == "builtin";
        let folders = self.folders.clone();
        for effect in effects {
            self.effect(effect, typed, input)?;
        }
        if !moves_shell {
            self.folders.return_to(folders);
        }
        Ok(())
    }

    fn effect(
        &mut self,
        effect: Effect,
        program: &str,
        input: Option<&str>,
    ) -> Result<(), Refusal> {
        let refusal = |cause: String| Refusal::of_program(program, &cause);
        match effect {
            Effect::Writes(path) => self.change(&path, Change::Write).map_err(refusal)?,
            Effect::Removes(path) => self.change(&path, Change::Remove).map_err(refusal)?,
            Effect::ResetsRepository => self.policy.bounds.judge_reset().map_err(refusal)?,
            Effect::Sets(assignment) => self.assign(&assignment)?,
            Effect::Loops { name, values } => self.variables.add(&name, values),
            Effect::Enters(folder) => self.folders.enter(&folder),
            Effect::Signals(target) => self.signal(&target).map_err(refusal)?,
            Effect::Runs(words) => self.nested(|walk| walk.program(&words, input))?,
            Effect::RunsLine(line) => self.nested(|walk| walk.line(&line))?,
            Effect::RunsScript(script) => self.script(&script).map_err(refusal)?,
            Effect::RunsInput => {
                let Some(line) = input else {
                    return Err(refusal("commands from a pipe cannot be checked".into()));
                };
                self.nested(|walk| walk.line(line))?;
            }
        }
        Ok(())
    }

    fn nested(
        &mut self,
        judge: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        if self.nesting == MAX_NESTING {
            return Err(Refusal::of_line(format!(
                "programs start each other more than {MAX_NESTING} deep"
            )));
        }
        self.nesting += 1;
        let verdict = judge(self);
        self.nesting -= 1;
        verdict
    }

    /// The project's own programs are no worse than its tests, which can run them anyway.
    fn unlisted(&self, program: &Word) -> Result<(), Refusal> {
        let typed = program.text.as_str();
        if self.functions.iter().any(|name| name == typed) {
            return Ok(());
        }
        let is_own = if typed.contains('/') {
            self.is_own_path(program)
        } else {
            self.is_project_tool(typed)
        };
        if !is_own {
            return Err(self.policy.not_listed(typed));
        }
        self.script(program)
            .map_err(|cause| Refusal::of_program(typed, &cause))
    }

    fn is_own_path(&self, program: &Word) -> bool {
        let is_in_tool_folder = |path: &Path| {
            let folder = path.parent().unwrap_or(path);
            PROJECT_TOOL_FOLDERS
                .iter()
                .any(|tools| folder.ends_with(tools))
        };
        // Links are not followed, as a virtual environment's lead out of the project.
        let is_own = |path: PathBuf| is_in_tool_folder(&path) || self.policy.bounds.holds(&path);
        let mut paths = self.folders.locate(&program.text).into_iter();
        paths.all(|path| path.is_none_or(is_own))
    }

    /// Installed for the project or for a workspace above it, as `npx` or an activated environment would find it.
    fn is_project_tool(&self, name: &str) -> bool {
        let has_tool = |folder: &Path| {
            let mut tools = PROJECT_TOOL_FOLDERS.iter();
            tools.any(|tools| folder.join(tools).join(name).is_file())
        };
        let start = self.folders.only();
        let start = start.unwrap_or(&self.policy.bounds.workspace.root);
        start.ancestors().any(has_tool)
    }

    /// A script is judged by its name, as `npm run deploy` is.
    fn script(&self, script: &Word) -> Result<(), String> {
        if script.text.starts_with("/dev/") {
            return Err("commands from a pipe cannot be checked".into());
        }
        let stem = file_name(&script.text).trim_end_matches(".sh");
        let is_outward = listed(OUTWARD, stem) || stem == "release";
        if is_outward && !self.policy.is_allowed_by_flag(&script.text) {
            return Err(format!("`{stem}` could publish or push"));
        }
        Ok(())
    }

    fn signal(&self, target: &Word) -> Result<(), String> {
        let is_own = match Target::of(target) {
            Target::ShellJob => true,
            Target::Pid(pid) => self.jobs.is_own_pid(&pid),
            Target::PidFile(cat) => {
                let forms = self.variables.forms(&cat);
                let mut files = forms.iter().flat_map(|form| form.words.iter().skip(1));
                cat.words.len() > 1 && files.all(|file| self.is_own_pid_file(file))
            }
            Target::Unknown => false,
        };
        if is_own {
            return Ok(());
        }
        Err(format!(
            "{} is not known to be a job of this run; name one by its pid, $! or $(cat FILE)",
            target.text
        ))
    }

    fn is_own_pid_file(&self, file: &Word) -> bool {
        let is_own = |path: PathBuf| self.jobs.is_own_pid_file(&path, self.line_starts_job);
        let mut paths = self.folders.locate(&file.text).into_iter();
        file.is_known() && !file.is_pattern && paths.all(|path| path.is_some_and(is_own))
    }

    fn assign(&mut self, assignment: &Word) -> Result<(), Refusal> {
        let Some(name) = assigned_name(&assignment.text) else {
            return Ok(());
        };
        let sets_whole_value = assignment.text.starts_with(&format!("{name}="));
        let value = if sets_whole_value {
            assignment.after(name.len() + 1)
        } else {
            Word::unknown(&format!("${name}"))
        };
        if listed(COMMAND_VARIABLES, name) {
            self.nested(|walk| walk.line(&value.text))?;
        }
        self.variables.add(name, vec![value]);
        Ok(())
    }

    fn change(&mut self, path: &Word, change: Change) -> Result<(), String> {
        self.policy.bounds.judge(path, change, &self.folders)?;
        if change == Change::Write {
            self.folders.note_made(path);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
