//! What kind of text a command line prints, which decides its timeout and how its output is fitted.

use super::lexer::{Item, lex};
use super::whitelist;
use super::whitelist::{Rule, family, listed};

use crate::state::event::OutputKind;

/// The kind of each pipeline's first program. The later ones only filter what it prints.
pub fn kinds(line: &str) -> Vec<OutputKind> {
    let (mut kinds, mut piped) = (Vec::new(), false);
    for item in lex(line).unwrap_or_default() {
        match &item {
            // `cat > file` prints nothing.
            Item::Command(command)
                if command.words.len() == 1 && command.words[0].text == "cat" => {}
            Item::Command(command) => {
                let kind = of_words(
                    &command
                        .words
                        .iter()
                        .map(|word| word.text.as_str())
                        .collect::<Vec<_>>(),
                );
                let takes_over = command
                    .words
                    .first()
                    .is_some_and(|word| word.text == "xargs")
                    || kind < OutputKind::Search;
                kinds.extend((!piped || takes_over).then_some(kind));
            }
            _ => {}
        }
        piped = item == Item::Operator("|");
    }
    kinds
}

pub fn of_line(line: &str) -> OutputKind {
    kinds(line)
        .into_iter()
        .max()
        .filter(|kind| *kind != OutputKind::Status)
        .unwrap_or(OutputKind::General)
}

fn of_words(words: &[&str]) -> OutputKind {
    let Some((program, args)) = words.split_first() else {
        return OutputKind::Status;
    };
    let name = family(program.rsplit('/').next().unwrap_or(program));
    let operands = || args.iter().filter(|word| !word.starts_with('-'));
    let has = |list: &str| operands().take(3).any(|word| listed(list, word));
    let names_tests = |word: &str| {
        word.len() < 80
            && (word.contains("test") || word.contains("spec") && !word.contains("inspec"))
    };
    let rule = whitelist::rule(name);
    match name {
        _ if matches!(rule, Some(Rule::Wrapper(..)))
            || name == "python" && args.first() == Some(&"-m") =>
        {
            let is_program =
                |word: &&str| word.starts_with(char::is_alphabetic) && !word.contains('=');
            args.iter()
                .position(is_program)
                .map_or(OutputKind::General, |at| of_words(&args[at..]))
        }
        "sh" | "bash" if args.len() == 2 && args[0].ends_with('c') => of_line(args[1]),
        "cd" | "echo" | "printf" | "export" | "source" | "." | "set" | "true" | "[" | "test"
        | "for" => OutputKind::Status,
        _ if rule == Some(Rule::Paths) || name == "wc" => OutputKind::Status,
        "find" if args.contains(&"-exec") => OutputKind::View,
        "ls" | "find" | "tree" | "fd" | "du" => OutputKind::Listing,
        "cat" | "head" | "tail"
            if operands().any(|word| word.ends_with(".log") || word.ends_with(".out")) =>
        {
            OutputKind::General
        }
        // With lines of context, the hits are a view of the source.
        "grep" | "egrep" | "fgrep" | "rg"
            if !args.iter().any(|word| {
                ["-A", "-B", "-C"]
                    .iter()
                    .any(|option| word.starts_with(option))
            }) =>
        {
            OutputKind::Search
        }
        _ if listed(
            "cat head tail sed awk gawk nl tac grep egrep fgrep rg diff jq",
            name,
        ) =>
        {
            OutputKind::View
        }
        _ if listed(
            "sort uniq cut tr paste comm column fold expand od xxd hexdump",
            name,
        ) =>
        {
            OutputKind::View
        }
        "git" if has("diff show blame cat-file") || has("log") && args.contains(&"-p") => {
            OutputKind::View
        }
        "git" if has("grep log") => OutputKind::Search,
        "git" if has("ls-files ls-tree") => OutputKind::Listing,
        "git" if has("clone fetch pull submodule") => OutputKind::Build,
        _ if rule == Some(Rule::Tool)
            && has("install i ci add sync fetch download get tidy update restore")
            && !has("test") =>
        {
            OutputKind::Install
        }
        "yarn" if args.is_empty() => OutputKind::Install,
        // The model wants to see what the tests print.
        _ if args
            .iter()
            .any(|word| listed("-s --nocapture --no-capture --show-output", word))
            && rule.is_some() =>
        {
            OutputKind::General
        }
        _ if names_tests(name)
            || listed("jest mocha tox nox phpunit playwright coverage", name) =>
        {
            OutputKind::Test
        }
        "node" | "deno" if args.iter().any(|word| listed("--test test", word)) => OutputKind::Test,
        "python" if !args.contains(&"-c") && operands().take(2).any(|word| names_tests(word)) => {
            OutputKind::Test
        }
        _ if rule == Some(Rule::Tool)
            && operands()
                .take(3)
                .any(|word| names_tests(word) || listed("t verify", word)) =>
        {
            OutputKind::Test
        }
        _ if rule == Some(Rule::Tool) => OutputKind::Build,
        _ if listed(
            "tsc vite eslint mypy pyright pylint rustc golangci-lint javac kotlinc cc c++ gcc g++ clang clang++ cmake",
            name,
        ) =>
        {
            OutputKind::Build
        }
        _ => OutputKind::General,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_have_their_kinds() {
        for (line, kind) in [
            (
                "cd api && CI=1 cargo test 2>&1 | tail -40",
                OutputKind::Test,
            ),
            (
                "timeout 60 python3 -m pytest -q | grep -v PASSED",
                OutputKind::Test,
            ),
            ("python manage.py test", OutputKind::Test),
            ("npm run test:unit", OutputKind::Test),
            ("python -m pip install pytest", OutputKind::Install),
            ("npm ci && npm run build", OutputKind::Build),
            ("python3 -c 'print(latest)'", OutputKind::General),
            ("cat > t.py <<'E'\nx\nE\npython t.py", OutputKind::General),
            ("cat build.log", OutputKind::General),
            ("echo hi", OutputKind::General),
            ("ls -R | sort", OutputKind::Listing),
            ("find . -name '*.rs' | xargs grep -n x", OutputKind::Search),
            ("nl -ba a.py | sed -n 1,9p", OutputKind::View),
            ("tr -d x < a.py", OutputKind::View),
            ("git cat-file -p HEAD:a.py", OutputKind::View),
            ("git -C a diff && cargo test", OutputKind::View),
        ] {
            assert_eq!(of_line(line), kind, "{line}");
        }
    }
}
