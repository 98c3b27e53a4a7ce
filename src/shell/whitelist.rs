//! The programs that may run, and the rule on each one's arguments, as data.
//! A guard rail, not a boundary: an interpreter or a test runner on this list can do anything.

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Any,
    /// Any arguments but these options, which write files or start programs.
    Without(&'static str),
    /// Every operand is a path that it changes.
    Paths,
    /// Reads its first operand and would write its second.
    OneOperand,
    /// A build or package tool: nothing that publishes, and what it is told to run is checked too.
    Tool,
    /// Runs the rest of its line. Holds the options that take a value, and how many operands come first.
    Wrapper(&'static str, usize),
    /// Its operands name variables.
    Variables,
    /// Has a rule of its own in `arguments.rs`.
    Special,
}

#[rustfmt::skip]
const PROGRAMS: &[(&str, Rule)] = &[
    ("ls cat head tail wc grep egrep fgrep cut tr nl tac rev paste join comm column fold fmt expand diff cmp stat du df \
      od hexdump strings base64 md5sum sha1sum sha256sum cksum jq basename dirname realpath readlink pwd echo seq expr \
      yes true false : sleep which type whoami id uname nproc printenv ps exit wait break continue", Rule::Any),
    ("sort", Rule::Without("-o --output --compress-program")),
    ("tree", Rule::Without("-o")),
    ("file", Rule::Without("-C --compile")),
    ("date", Rule::Without("-s --set")),
    ("rg", Rule::Without("--pre --hostname-bin")),
    ("fd", Rule::Without("-x -X --exec --exec-batch")),
    ("uniq xxd", Rule::OneOperand),
    ("mkdir touch cp mv rm rmdir tee chmod", Rule::Paths),
    ("pytest py.test tox nox ruff black isort flake8 pylint mypy pyright coverage yamllint node ts-node tsx tsc \
      jest vitest mocha eslint prettier biome vite playwright rustc rustfmt gofmt goimports golangci-lint staticcheck \
      java javac kotlinc ruby rspec rubocop perl php phpunit elixir cc c++ gcc g++ clang clang++ clang-format \
      clang-tidy cmake ctest shellcheck next nuxt astro ng webpack rollup esbuild tsup vue-tsc svelte-check stylelint \
      c8 nyc rails django-admin sphinx-build pre-commit", Rule::Any),
    ("cargo go npm pnpm yarn bun pip uv poetry pipenv make ninja meson just turbo mise mvn mvnw gradle gradlew sbt \
      dotnet bundle gem rake composer mix swift zig deno pdm hatch nx bazel dart flutter", Rule::Tool),
    ("npx bunx", Rule::Wrapper("", 0)),
    ("env", Rule::Wrapper("-u", 0)),
    ("timeout", Rule::Wrapper("-k -s", 1)),
    ("nice", Rule::Wrapper("-n", 0)),
    ("time nohup command", Rule::Wrapper("", 0)),
    ("xargs", Rule::Wrapper("-n -I -P -L -d -s", 0)),
    ("export unset read for", Rule::Variables),
    ("git find sed awk gawk python sh bash cd source . set printf kill test [ [[", Rule::Special),
];

/// Told to the model with a refusal. The whole list would cost more than it helps.
pub const SUMMARY: &str = "text tools (ls, cat, grep, find, sed, awk, diff, jq), git, mkdir/touch/cp/mv/rm in the \
project, and the usual build, test, lint and package tools (cargo, go, npm, node, python, pytest, pip, make, mvn). \
Run a script through its interpreter";

/// Folders from which a listed program may be named by its path.
pub const FOLDERS: [&str; 7] = [
    "/bin",
    "/usr/bin",
    "/usr/local/bin",
    "node_modules/.bin",
    ".venv/bin",
    "venv/bin",
    "vendor/bin",
];

/// Subcommands, goals and scripts that send something out, or that start a program unseen.
pub const OUTWARD: &str = "publish unpublish push deploy upload login logout adduser token owner yank deprecate \
dist-tag explore";

/// Subcommands after which the words are names of tests or packages.
pub const INWARD: &str = "test t build check install i ci add remove uninstall bench clippy fmt vet doc list ls show view info";

/// Variables that make an allowed program start another.
pub const HOOKS: &str = "LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES BASH_ENV ENV IFS PS4 SHELL SHELLOPTS BASHOPTS CDPATH \
TMPDIR PWD HOME PAGER EDITOR VISUAL GIT_PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS \
GIT_EXTERNAL_DIFF GIT_EXEC_PATH GIT_PROXY_COMMAND GIT_DIR GIT_WORK_TREE GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS \
GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM RIPGREP_CONFIG_PATH RANDOM SRANDOM OPTIND HISTCMD SECONDS BASH_CMDS BASH_ALIASES";

pub const GIT_READS: &str = "status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe \
shortlog cat-file merge-base show-ref for-each-ref diff-tree name-rev check-ignore version";

/// Git's other subcommands, each with the options and words that would destroy work or start a program.
#[rustfmt::skip]
pub const GIT_WRITES: &[(&str, &str)] = &[
    ("add commit restore mv rm merge cherry-pick revert fetch", ""),
    ("init", "--template --separate-git-dir"),
    ("clone", "-u -c --config --template --separate-git-dir"),
    ("apply", "--unsafe-paths"),
    ("checkout switch", "-f -B -C --force --force-create --discard-changes"),
    ("branch", "-D -M -C -f --force"),
    ("tag", "-d -f --delete --force"),
    ("reset", "--hard"),
    ("rebase pull", "-x"),
    ("stash", "drop clear"),
    ("reflog", "expire delete drop"),
    ("remote", "add remove rm rename set-url prune"),
    ("submodule", "foreach deinit"),
    // Allowed only in the forms that `arguments.rs` names.
    ("clean", "-e --exclude"),
    ("config", ""),
];

pub fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

/// `python3.12` is `python`, and `pip3` is `pip`.
pub fn family(name: &str) -> &str {
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if matches!(bare, "python" | "pip") {
        bare
    } else {
        name
    }
}

pub fn rule(name: &str) -> Option<Rule> {
    PROGRAMS
        .iter()
        .find(|(names, _)| listed(names, family(name)))
        .map(|(_, rule)| *rule)
}
