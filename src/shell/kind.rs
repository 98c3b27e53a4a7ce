//! What kind of text a command line prints, which decides how its output is fitted into the prompt.
//! Test, Build and Install output may have its chatter folded, so only programs known to make chatter get those kinds.

use super::lexer::lex;
use super::syntax::{Command, Item, file_name};
use super::whitelist::{family, listed};
use crate::state::event::OutputKind;

/// A line that prints several kinds is treated as the first of them here, which is the one that may lose least.
const MOST_CAREFUL_FIRST: [OutputKind; 7] = [
    OutputKind::View,
    OutputKind::Search,
    OutputKind::General,
    OutputKind::Test,
    OutputKind::Build,
    OutputKind::Listing,
    OutputKind::Install,
];

/// These print next to nothing, so they leave the kind to the rest of the line.
const QUIET: &str = "cd pushd popd echo printf export unset source . set true false : [ [[ (( test for case read exit \
    sleep wait kill pwd wc which mkdir mktemp touch cp mv ln rm rmdir tee chmod";
const WRAPPERS: &str = "env timeout nice time nohup command exec stdbuf xargs npx bunx";
const LISTERS: &str = "ls find tree fd du";
const SEARCHERS: &str = "grep egrep fgrep rg";
const VIEWERS: &str = "cat head tail sed awk gawk nl tac diff jq sort uniq cut tr paste comm column fold expand od xxd \
    hexdump";
const TEST_RUNNERS: &str =
    "pytest py.test unittest tox nox jest vitest mocha rspec phpunit playwright ctest gotestsum";
const COMPILERS: &str = "tsc eslint mypy pyright pylint rustc golangci-lint javac kotlinc cc c++ gcc g++ clang clang++ \
    cmake ninja webpack";

/// Their subcommand, script or goal says what they do.
const BUILD_TOOLS: &str = "cargo go npm pnpm yarn bun deno pip uv poetry pipenv pdm hatch make meson just turbo nx mvn \
    mvnw gradle gradlew sbt dotnet bundle gem rake composer mix swift zig bazel dart flutter vite next";
const TEST_GOALS: &str = "test tests t nextest spec verify";
const INSTALL_GOALS: &str = "install i ci add sync fetch download get tidy update restore";
const BUILD_GOALS: &str = "build compile check clippy vet lint typecheck package assemble all doc";

pub fn of_line(line: &str) -> OutputKind {
    let kinds = kinds(line);
    let has_log = kinds.iter().any(|kind| kind.is_log());
    // A search is cut to its first hits, which would lose the end of the log.
    if has_log && kinds.contains(&OutputKind::Search) {
        return OutputKind::View;
    }
    MOST_CAREFUL_FIRST
        .into_iter()
        .find(|kind| kinds.contains(kind))
        .unwrap_or(OutputKind::General)
}

/// The kinds of the commands whose text is shown. A text tool after a `|` only filters what came before it.
fn kinds(line: &str) -> Vec<OutputKind> {
    let mut kinds = Vec::new();
    let mut is_piped = false;
    for item in lex(line).unwrap_or_default() {
        if let Item::Command(command) = &item {
            let kind = of_command(command);
            let is_text_tool = matches!(kind, OutputKind::View | OutputKind::Search);
            let is_filter = is_piped && is_text_tool && command.program() != "xargs";
            if !is_filter {
                kinds.push(kind);
            }
        }
        is_piped = item == Item::Operator("|");
    }
    kinds
}

fn of_command(command: &Command) -> OutputKind {
    if let Some(line) = command.inner_line() {
        return of_line(line);
    }
    let words: Vec<_> = command.words.iter().map(|word| &*word.text).collect();
    of_words(&words)
}

fn of_words(words: &[&str]) -> OutputKind {
    let Some((program, args)) = words.split_first() else {
        return OutputKind::Status;
    };
    let name = family(file_name(program));
    match name {
        "git" => of_git(args),
        "python" => of_python(args),
        "node" if args.contains(&"--test") => OutputKind::Test,
        "find" if args.contains(&"-exec") => OutputKind::View,
        _ if listed(QUIET, name) => OutputKind::Status,
        _ if listed(WRAPPERS, name) => of_wrapped(args),
        _ if listed(LISTERS, name) => OutputKind::Listing,
        _ if listed(SEARCHERS, name) => of_search(args),
        _ if listed(VIEWERS, name) => of_viewer(name, args),
        _ if listed(TEST_RUNNERS, name) => of_tests(args),
        _ if listed(COMPILERS, name) => OutputKind::Build,
        _ if listed(BUILD_TOOLS, name) => of_build_tool(name, args),
        _ => OutputKind::General,
    }
}

fn of_wrapped(args: &[&str]) -> OutputKind {
    let is_program = |word: &&str| {
        let is_name_or_path = word.starts_with(char::is_alphabetic) || word.contains('/');
        is_name_or_path && !word.contains('=')
    };
    match args.iter().position(is_program) {
        Some(at) => of_words(&args[at..]),
        None => OutputKind::General,
    }
}

/// With lines of context, the hits are a view of the source.
fn of_search(args: &[&str]) -> OutputKind {
    let asks_for_context = |word: &&str| {
        let is_short_option = word.starts_with('-') && !word.starts_with("--");
        (is_short_option && word.contains(['A', 'B', 'C'])) || word.contains("-context")
    };
    if args.iter().any(asks_for_context) {
        OutputKind::View
    } else {
        OutputKind::Search
    }
}

fn of_viewer(name: &str, args: &[&str]) -> OutputKind {
    let writes_a_file = name == "cat" && args.is_empty();
    let edits_in_place = name == "sed" && args.iter().any(|word| word.starts_with("-i"));
    let is_log = |word: &&str| word.ends_with(".log") || word.ends_with(".out");
    if writes_a_file || edits_in_place {
        OutputKind::Status
    } else if listed("cat head tail", name) && args.iter().any(is_log) {
        OutputKind::General
    } else {
        OutputKind::View
    }
}

fn of_git(args: &[&str]) -> OutputKind {
    let has = |subcommands: &str| first_operands(args).any(|word| listed(subcommands, word));
    if has("diff show blame cat-file") || (has("log") && args.contains(&"-p")) {
        OutputKind::View
    } else if has("grep log") {
        OutputKind::Search
    } else if has("ls-files ls-tree") {
        OutputKind::Listing
    } else if has("clone fetch pull submodule") {
        OutputKind::Build
    } else if has("add stash restore checkout switch apply mv rm") {
        OutputKind::Status
    } else {
        OutputKind::General
    }
}

fn of_python(args: &[&str]) -> OutputKind {
    let is_test_script = |script: &str| {
        let name = file_name(script);
        name == "runtests.py" || name.starts_with("test_") || name.ends_with("_test.py")
    };
    match args {
        ["-m", module @ ..] => of_words(module),
        ["-W" | "-X", _, rest @ ..] | ["-u" | "-B", rest @ ..] => of_python(rest),
        [script, "test", ..] if script.ends_with("manage.py") => of_tests(args),
        [script, ..] if is_test_script(script) => of_tests(args),
        _ => OutputKind::General,
    }
}

fn of_tests(args: &[&str]) -> OutputKind {
    let wants_prints = |word: &&str| listed("-s --nocapture --no-capture --show-output", word);
    if args.iter().any(wants_prints) {
        OutputKind::General
    } else {
        OutputKind::Test
    }
}

fn of_build_tool(name: &str, args: &[&str]) -> OutputKind {
    let runs_scripts = listed("npm pnpm yarn bun turbo nx mix", name);
    let runs_programs = listed("uv poetry pipenv pdm hatch", name);
    let goals: Vec<_> = first_operands(args).collect();
    // `test:unit` is a kind of `test`.
    let has = |list: &str| {
        let mut parts = goals.iter().flat_map(|goal| goal.split(':'));
        parts.any(|part| listed(list, part))
    };
    match goals.first().copied() {
        None if name == "yarn" => OutputKind::Install,
        None => OutputKind::Build,
        Some(goal) if goal == "exec" || (goal == "run" && runs_programs) => {
            let at = args.iter().position(|word| *word == goal).unwrap_or(0);
            of_wrapped(&args[at + 1..])
        }
        Some("run") if !runs_scripts => OutputKind::General,
        _ if has(TEST_GOALS) => of_tests(args),
        Some(goal) if goal != "run" && has(INSTALL_GOALS) => OutputKind::Install,
        _ if has(TEST_RUNNERS) => of_tests(args),
        _ if has(BUILD_GOALS) || has(COMPILERS) => OutputKind::Build,
        _ => OutputKind::General,
    }
}

/// A subcommand is among the first three, even after an option with a value.
fn first_operands<'a>(args: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let own = args.iter().copied().take_while(|word| *word != "--");
    own.filter(|word| !word.starts_with('-')).take(3)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_kind(kind: OutputKind, lines: &[&str]) {
        for line in lines {
            assert_eq!(of_line(line), kind, "{line}");
        }
    }

    #[test]
    fn programs_known_to_make_chatter_are_told_apart() {
        let tests = [
            "cd api && CI=1 cargo test 2>&1 | tail -40",
            "timeout 60 python3 -m pytest -q | grep -v PASSED",
            "python manage.py test",
            "npm run test:unit",
            "uv run pytest",
            "yarn jest login",
            "git stash; sed -i s/a/b/ f; pytest; git stash pop",
        ];
        assert_kind(OutputKind::Test, &tests);
        assert_kind(OutputKind::Install, &["python -m pip install pytest"]);
        assert_kind(OutputKind::Build, &["npm ci && npm run build", "make -j4"]);
    }

    #[test]
    fn any_other_programs_output_is_general() {
        let lines = [
            "npm run report",
            "make report",
            "cargo run -- test",
            "go run ./cmd/build",
            "uv run python report.py",
            "python latest.py",
            "./attest",
            "python report.py && pytest",
            "pytest -s",
            "cat > t.py <<'E'\nx\nE\npython t.py",
            "cat build.log",
            "echo hi",
        ];
        assert_kind(OutputKind::General, &lines);
    }

    #[test]
    fn source_is_never_a_log_whatever_else_the_line_runs() {
        let views = [
            "nl -ba a.py | sed -n 1,9p",
            "tr -d x < a.py",
            "git cat-file -p HEAD:a.py",
            "git -C a diff && cargo test",
            "pytest; grep -n x a.py",
            "grep -nA3 x a.py",
        ];
        assert_kind(OutputKind::View, &views);
        assert_kind(OutputKind::Search, &["find . | xargs grep -n x"]);
        assert_kind(OutputKind::Listing, &["ls -R | sort"]);
    }
}
