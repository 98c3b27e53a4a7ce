//! The programs that may run, and the rule on each one's arguments, as data. A list is words parted by spaces.
//! A guard rail, not a boundary: an interpreter or a test runner on this list can do anything.

/// `arguments.rs` leads from each rule to its code.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    AnyArguments,
    /// Any arguments but these options, which start programs or change the machine.
    Without(&'static str),
    /// Changes the files that its arguments name.
    Files,
    /// A build or package tool: nothing that publishes, and what it is told to run is checked too.
    BuildTool,
    /// Runs the rest of its arguments.
    Wrapper,
    /// One of the shell's own commands that moves it, sets a variable, or runs a line.
    Builtin,
    Shell,
    Python,
    Git,
    Find,
    Sed,
    Awk,
    /// To this machine only.
    Request,
    /// The run's own jobs only.
    Kill,
}

const READERS: &str = "ls cat head tail wc grep egrep fgrep cut tr nl tac rev paste join comm column fold fmt expand \
    unexpand pr tsort numfmt diff diff3 sdiff cmp stat file du df od hexdump strings base32 base64 md5 md5sum shasum \
    sha1sum sha256sum sha512sum b2sum cksum jq yq xmllint envsubst zcat zgrep bzcat xzcat zipinfo less more basename \
    dirname realpath readlink seq expr bc dc factor cal yes sleep sync which whereis whoami id groups uname arch nproc \
    getconf locale tty tput printenv ps pgrep pidof lsof ss netstat uptime free lscpu nm objdump readelf ldd size";

const HARMLESS_BUILTINS: &str = "echo printf pwd true false : test [ [[ (( let set shopt unset shift getopts type hash \
    umask ulimit jobs wait disown exit return break continue deactivate";

const DEVELOPMENT_TOOLS: &str = "pytest py.test tox nox ruff black isort flake8 pylint mypy pyright coverage yamllint \
    bandit virtualenv pip-compile cython uvicorn gunicorn hypercorn flask fastapi celery alembic django-admin \
    sphinx-build pre-commit node ts-node tsx tsc jest vitest mocha ava eslint prettier biome oxlint vite playwright \
    next nuxt astro ng webpack rollup esbuild tsup vue-tsc svelte-check stylelint c8 nyc prisma rustc rustdoc rustfmt \
    gofmt gofumpt goimports golangci-lint gotestsum staticcheck java javac javap jar kotlin kotlinc scala ruby rspec \
    rubocop rails perl prove php phpunit elixir lua Rscript cc c++ gcc g++ clang clang++ clang-format clang-tidy ar \
    cmake ctest autoreconf pkg-config gdb valgrind protoc sqlite3 shellcheck shfmt bats";

const FILE_TOOLS: &str = "mkdir mktemp mkfifo touch cp mv ln install rm rmdir unlink tee chmod truncate dd split patch \
    sort shuf uniq xxd tree iconv dos2unix gzip gunzip bzip2 bunzip2 xz unxz zstd tar zip unzip";

const BUILD_TOOLS: &str = "cargo go npm pnpm yarn bun pip uv poetry pipenv flit twine make ninja meson just turbo mise \
    mvn mvnw gradle gradlew sbt dotnet bundle gem rake composer mix swift zig deno pdm hatch nx bazel dart flutter";

const PROGRAMS: &[(&str, Rule)] = &[
    (READERS, Rule::AnyArguments),
    (HARMLESS_BUILTINS, Rule::AnyArguments),
    (DEVELOPMENT_TOOLS, Rule::AnyArguments),
    (FILE_TOOLS, Rule::Files),
    (BUILD_TOOLS, Rule::BuildTool),
    ("date", Rule::Without("-s --set")),
    ("rg", Rule::Without("--pre --hostname-bin")),
    ("fd", Rule::Without("-x -X --exec --exec-batch")),
    (
        "env timeout nice time nohup stdbuf command builtin exec xargs npx bunx uvx",
        Rule::Wrapper,
    ),
    (
        "cd pushd popd export local declare readonly read mapfile readarray for source . eval trap",
        Rule::Builtin,
    ),
    ("sh bash dash zsh", Rule::Shell),
    ("python", Rule::Python),
    ("git", Rule::Git),
    ("find", Rule::Find),
    ("sed", Rule::Sed),
    ("awk gawk mawk", Rule::Awk),
    ("curl wget", Rule::Request),
    ("kill", Rule::Kill),
];

/// Told to the model with a refusal. The whole list would cost more than it helps.
pub const SUMMARY: &str = "the ordinary Unix text and file tools, git, the usual build, test and package tools (cargo, \
    go, npm, python, make), the project's own programs by their path, curl to localhost, and kill PID for your own jobs";

/// Subcommands, goals and scripts that send something out or change an account.
pub const OUTWARD: &str =
    "publish unpublish push deploy upload login logout adduser token owner yank deprecate dist-tag";

/// Where package managers put a project's own tools.
pub const PROJECT_TOOL_FOLDERS: [&str; 4] =
    ["node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin"];

/// Variables whose value is a command line that git or another listed program will run.
pub const COMMAND_VARIABLES: &str = "PAGER EDITOR VISUAL GIT_PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_SSH \
    GIT_SSH_COMMAND GIT_ASKPASS GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND";

pub fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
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
