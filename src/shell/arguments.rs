//! What a listed program would do with its arguments: which paths it changes, and what else it starts. No I/O.

mod git;
mod scripts;
mod words;

use super::lexer::{Shape, Word, is_name};
use super::whitelist::{INWARD, OUTWARD, Rule, family, listed};
use git::git;
use scripts::{awk, sed};
pub use words::Effect;
use words::{Effects, known, operands, without};

pub fn effects(name: &str, rule: Rule, args: &[Word]) -> Effects {
    let first = args.first().map_or("", |word| word.text.as_str());
    let nothing = |()| Vec::new();
    match (rule, family(name)) {
        (Rule::Any, _) => Ok(Vec::new()),
        (Rule::Without(options), _) => known(args)
            .and_then(|()| without(args, options))
            .map(nothing),
        (Rule::Paths, _) => paths(name, args),
        (Rule::OneOperand, _) => {
            let files = operands(args).filter(|word| word.text.parse::<u32>().is_err());
            known(args)
                .map(|()| files.skip(1).cloned().map(Effect::Writes).collect())
                .and_then(|writes: Vec<_>| {
                    if writes.is_empty() {
                        Ok(writes)
                    } else {
                        Err("its second operand is a file to write; use > FILE".into())
                    }
                })
        }
        (Rule::Tool, _) => tool(name, args),
        (Rule::Wrapper(..), "command") if first == "-v" || first == "-V" => Ok(Vec::new()),
        (Rule::Wrapper(valued, skipped), _) => wrapper(name, valued, skipped, args),
        (Rule::Variables, "export") => Ok(args
            .iter()
            .filter(|w| !is_name(&w.text))
            .cloned()
            .map(Effect::Sets)
            .collect()),
        (Rule::Variables, _) => {
            let names = operands(args).take(if name == "for" { 1 } else { usize::MAX });
            without(
                args.get(..usize::from(name != "for")).unwrap_or_default(),
                "-n -a",
            )?;
            Ok(names
                .map(|word| Effect::Sets(unknown(&format!("{}=$?", word.text))))
                .collect())
        }
        (_, "cd") => Ok(vec![Effect::Enters(
            operands(args).next().cloned().unwrap_or(unknown("$HOME")),
        )]),
        (_, "git") => known(args).and_then(|()| git(args)),
        (_, "find") => known(args).and_then(|()| find(args)),
        (_, "sed") => sed(args),
        (_, "awk" | "gawk") => known(args).and_then(|()| awk(args)).map(nothing),
        (_, "python") if args.iter().any(|word| word.text == "-mtwine") => {
            Err("nothing may be published".into())
        }
        (_, "python") => match args
            .iter()
            .position(|word| !word.text.starts_with('-'))
            .map(|at| &args[at..])
        {
            Some([tool, ..]) if tool.text == "twine" => Err("nothing may be published".into()),
            Some([script, rest @ ..]) if script.text.ends_with("setup.py") => tool("make", rest),
            Some([module, rest @ ..]) if listed("poetry uv flit hatch pdm", &module.text) => {
                tool(&module.text, rest)
            }
            _ => Ok(Vec::new()),
        },
        (_, "sh" | "bash") => match args {
            [flags, line, ..]
                if listed("-c -ec -lc -euc", &flags.text)
                    && line.shape == Shape::Literal
                    && !line.text.starts_with(['-', '+']) =>
            {
                Ok(vec![Effect::RunsLine(line.text.clone())])
            }
            [flag, _]
                if flag.text == "-n"
                    && args[1].shape == Shape::Literal
                    && !args[1].text.starts_with(['-', '+']) =>
            {
                Ok(Vec::new())
            }
            _ => Err("a script's commands cannot be checked; run them directly".into()),
        },
        (_, "source" | ".")
            if args.len() == 1
                && (first.ends_with("/bin/activate") || first == "$HOME/.cargo/env") =>
        {
            Ok(Vec::new())
        }
        (_, "source" | ".") => {
            Err("only a virtual environment's bin/activate and ~/.cargo/env may be sourced".into())
        }
        (_, "set")
            if args
                .iter()
                .all(|w| w.text == "pipefail" || w.text.chars().all(|c| "-+euxo".contains(c))) =>
        {
            Ok(Vec::new())
        }
        (_, "set") => Err("only -e, -u, -x and -o pipefail may be set".into()),
        (_, "kill")
            if operands(args).all(|word| word.text == "$!" || word.text.starts_with('%'))
                && !args.iter().skip(1).any(|word| word.text.starts_with('-')) =>
        {
            Ok(Vec::new())
        }
        (_, "kill") => Err("only this line's own jobs may be ended, as %1 or $!".into()),
        // These evaluate a variable's value, and with it any substitution in there.
        (_, "[[") => match args
            .iter()
            .find(|word| listed("-v -eq -ne -lt -le -gt -ge", &word.text))
        {
            Some(word) => Err(format!("write {} with single brackets", word.text)),
            None => Ok(Vec::new()),
        },
        // With -v, bash evaluates a subscript, and with it any substitution in there.
        (_, "printf") => known(args.get(..1).unwrap_or_default())
            .and_then(|()| without(args.get(..1).unwrap_or_default(), "-v"))
            .map(nothing),
        _ if args
            .iter()
            .any(|word| word.text == "-v" || word.shape == Shape::Open) =>
        {
            Err("quote its variables, and leave out -v".into())
        }
        _ => Ok(Vec::new()),
    }
}

fn unknown(text: &str) -> Word {
    Word {
        text: text.into(),
        shape: Shape::Open,
    }
}

fn paths(name: &str, args: &[Word]) -> Effects {
    let hides_path =
        |word: &&Word| word.text.starts_with('-') && word.text.contains(['/', '.', '$', '~', '{']);
    if let Some(word) = args
        .iter()
        .take_while(|word| word.text != "--")
        .find(hides_path)
    {
        return Err(format!(
            "give the path in {} as a word of its own",
            word.text
        ));
    }
    without(
        args,
        if name == "cp" {
            "-s -l --symbolic-link --link"
        } else {
            ""
        },
    )?;
    let mut paths: Vec<_> = operands(args).cloned().collect();
    let target = paths.pop_if(|_| name == "mv");
    let effect = if name == "rm" || name == "mv" {
        Effect::Removes
    } else {
        Effect::Writes
    };
    Ok(paths
        .into_iter()
        .map(effect)
        .chain(target.map(Effect::Writes))
        .collect())
}

fn tool(name: &str, args: &[Word]) -> Effects {
    // These take several goals, so every word counts. The others take one subcommand.
    let has_goals = listed("make just turbo nx mvn mvnw gradle gradlew sbt rake", name);
    let is_value = |at: usize| {
        let before = args[..at].last().map_or("", |word| &word.text);
        before.starts_with('-')
            && !listed(
                "-q -s -v --quiet --silent --verbose --offline --locked",
                before,
            )
    };
    for (at, word) in args
        .iter()
        .enumerate()
        .filter(|(_, word)| !word.text.starts_with('-') && !word.text.contains('='))
    {
        let text = word.text.as_str();
        // Only mix parts its tasks with dots. Elsewhere, such a word is a class or a file.
        let mut parts = text.split(|c| c == ':' || c == '.' && name == "mix");
        let is_outward = |part: &str| {
            listed(OUTWARD, part)
                || part.starts_with("publish")
                || part.starts_with("uploadArchives")
        };
        let outward = !text.starts_with("test:") && parts.any(is_outward);
        let releases = text.split(':').next() == Some("release")
            && listed("npm pnpm yarn bun cargo rake mvn mvnw", name);
        // npm takes any unambiguous start of a subcommand.
        let shortened = name == "npm"
            && text.len() > 1
            && ("publish".starts_with(text) || "unpublish".starts_with(text) && text.len() > 2);
        let is_file = text.contains('/')
            || text
                .rsplit_once('.')
                .is_some_and(|(_, ending)| listed("js ts py go rb exs", ending));
        match text {
            _ if (outward || releases || shortened) && !is_file => {
                return Err(format!("`{text}` could publish or push"));
            }
            _ if word.shape > Shape::Literal && !is_file => {
                return Err(format!(
                    "{text} is not known before it runs; write the value out"
                ));
            }
            "exec" | "dlx" | "x" if !has_goals => {
                return wrapper(name, "--filter -F", 0, &args[at + 1..]);
            }
            "run" if listed("uv poetry pipenv pdm", name) => {
                let effects = wrapper(
                    name,
                    "--with --python -p --extra --group --project",
                    0,
                    &args[at + 1..],
                )?;
                let is_script = |effect: &Effect| matches!(effect, Effect::Runs(words) if words[0].text.ends_with(".py"));
                return Ok(effects
                    .into_iter()
                    .filter(|effect| !is_script(effect))
                    .collect());
            }
            "run" if listed("cargo go dotnet swift zig deno dart", name) => break,
            _ if listed(INWARD, text) && !has_goals && !is_value(at) => break,
            _ => {}
        }
    }
    Ok(Vec::new())
}

fn wrapper(name: &str, valued: &str, skipped: usize, mut args: &[Word]) -> Effects {
    const PLAIN: &str = "-- - -0 -r -t -i -p -y -q --yes --no --no-install --null --no-run-if-empty --foreground \
        --preserve-status --bun --frozen --locked --no-sync --offline --quiet --all-extras --all-groups --dev --no-dev \
        --active --isolated --no-project";
    let (mut effects, mut placeholder) = (Vec::new(), None);
    while let [word, rest @ ..] = args {
        let option = valued
            .split(' ')
            .find(|option| !option.is_empty() && word.text.starts_with(option));
        args = match option {
            _ if name == "env"
                && word.text.contains('=')
                && !word.text.starts_with('-')
                && word.shape < Shape::Open =>
            {
                effects.push(Effect::Sets(word.clone()));
                rest
            }
            _ if !word.text.starts_with('-') => break,
            Some(option) => {
                let (value, rest) = if word.text == option {
                    rest.split_first().unwrap_or((word, rest))
                } else {
                    (word, rest)
                };
                known(&[word.clone(), value.clone()])?;
                placeholder = placeholder
                    .or((option == "-I").then(|| value.text.trim_start_matches("-I").to_owned()));
                rest
            }
            None if listed(PLAIN, &word.text) && (name, word.text.as_str()) != ("xargs", "-i") => {
                rest
            }
            None => return Err(format!("{} is not allowed", word.text)),
        };
    }
    let (before, inner) = args.split_at(skipped.min(args.len()));
    known(before)?;
    let mut inner = inner.to_vec();
    match (inner.first_mut(), name) {
        (None, _) => return Ok(effects),
        (Some(_), "xargs") => match placeholder {
            Some(placeholder) => {
                inner = filled(
                    &inner,
                    &placeholder,
                    &Word {
                        text: "$INPUT".into(),
                        shape: Shape::Quoted,
                    },
                )
            }
            None => inner.push(unknown("$INPUT")),
        },
        // A package runner takes `tool@version`.
        (Some(program), "npx" | "bunx") => program.text.truncate(
            program
                .text
                .rfind('@')
                .filter(|at| *at > 0)
                .unwrap_or(usize::MAX),
        ),
        // Bash's `time` is a keyword, after which assignments may come.
        (Some(_), "time") => return wrapper("env", "", 0, &inner),
        _ => {}
    }
    effects.push(Effect::Runs(inner));
    Ok(effects)
}

/// The words with `value` in the place of `placeholder`. What it stands for is at best known as a pattern.
fn filled(words: &[Word], placeholder: &str, value: &Word) -> Vec<Word> {
    let fill = |word: &Word| match word.text.contains(placeholder) {
        true => Word {
            text: word.text.replace(placeholder, &value.text),
            shape: word.shape.max(value.shape).max(Shape::Glob),
        },
        false => word.clone(),
    };
    words.iter().map(fill).collect()
}

fn find(args: &[Word]) -> Effects {
    let mut effects = Vec::new();
    let mut words = args.iter();
    while let Some(word) = words.next() {
        if listed(
            "-delete -fprint -fprint0 -fprintf -fls -ok -okdir -execdir",
            &word.text,
        ) {
            return Err(format!(
                "{} is not allowed; list the files, then name them",
                word.text
            ));
        }
        if word.text == "-exec" {
            let mut inner = Vec::<Word>::new();
            let ends = |word: &Word, inner: &[Word]| {
                word.text == ";" || word.text == "+" && inner.last().is_some_and(|w| w.text == "{}")
            };
            while let Some(word) = words.next().filter(|word| !ends(word, &inner)) {
                inner.push(word.clone());
            }
            // A found path lies under one of find's starting points, unless it follows links.
            let follows = args
                .iter()
                .any(|word| listed("-L -H -follow -files0-from", &word.text));
            let starts = args
                .iter()
                .take_while(|word| !word.text.starts_with(['-', '(', '!']));
            let mut starts: Vec<_> = starts
                .map(|start| Word {
                    text: format!("{}/*", start.text),
                    shape: start.shape,
                })
                .collect();
            if starts.is_empty() || follows {
                starts = vec![Word {
                    text: "./$FOUND".into(),
                    shape: Shape::Quoted,
                }];
            }
            effects.extend(
                starts
                    .iter()
                    .map(|start| Effect::Runs(filled(&inner, "{}", start))),
            );
        }
    }
    Ok(effects)
}
