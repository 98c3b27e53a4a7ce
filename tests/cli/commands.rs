//! Running commands. The whitelist's own tables are beside `src/shell/policy.rs`.

use serde_json::json;

use crate::mock::*;
use crate::scene::*;

#[test]
fn check_command_judges_and_runs_nothing() {
    let scene = Scene::new();
    assert_eq!(
        scene
            .run(&["check", "command", "touch made"])
            .exits(0)
            .stdout,
        "allowed\n"
    );
    has(
        &scene
            .run(&["check", "command", "ls; terraform plan"])
            .exits(1)
            .stdout,
        &["`terraform` is not on the whitelist", "--allow terraform"],
    );
    scene
        .run(&[
            "check",
            "command",
            "--allow",
            "terraform",
            "ls; terraform plan",
        ])
        .exits(0);
    assert!(!scene.path("made").exists());
}

#[test]
fn nothing_of_a_refused_line_runs() {
    let scene = Scene::new().program("notlisted", "touch ran");
    has(
        &scene.play(&[], [run("touch first; notlisted")])[0],
        &["nothing ran", "`notlisted`"],
    );
    assert!(!scene.path("first").exists() && !scene.path("ran").exists());
}

#[test]
fn output_keeps_its_order_and_status_and_loses_its_escapes() {
    let results = Scene::new().play(
        &[],
        [
            run(r"printf 'a\033[31mb\033[0m\n'; echo c >&2; echo d; exit 3"),
            run("true"),
        ],
    );
    assert_eq!(results, ["ab\nc\nd\nexit code 3", "(empty)"]);
}

#[test]
fn nothing_can_page_prompt_or_read_input() {
    let scene = Scene::new().program(
        "pytest",
        "cat; echo $CI $PAGER $GIT_EDITOR $GIT_TERMINAL_PROMPT; (echo > /dev/tty) 2>/dev/null || echo no tty",
    );
    assert_eq!(
        scene.play(&[], [run("pytest")]),
        ["true cat true 0\nno tty\n"]
    );
}

pub fn is_alive(scene: &Scene, file: &str) -> bool {
    let state = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", scene.text(file).trim()])
        .output()
        .unwrap()
        .stdout;
    !state.is_empty() && !state.trim_ascii().starts_with(b"Z")
}

#[test]
fn a_child_that_holds_the_pipe_does_not_hold_the_run() {
    let script = "sleep 600 & echo $! > sleeper; command -v setsid > /dev/null && setsid sh -c 'while echo chat; do sleep 0.05; done' & echo over";
    let scene = Scene::new().program("pytest", script);
    let result = &scene.play(&[], [run("pytest")])[0];
    assert!(
        result.contains("over") && !result.contains("timed out"),
        "{result}"
    );
    until(|| !is_alive(&scene, "sleeper"));
}

#[test]
fn commands_and_jobs_end_when_caveman_is_killed() {
    // `timeout` moves its child to another process group.
    let script = r#"timeout 600 sh -c "echo \$\$ > $1.new; mv $1.new $1; exec sleep 600""#;
    let scene = Scene::new()
        .program("pytest", script)
        .replies([run("pytest job &"), run("pytest command | cat")]);
    let mut caveman = scene.spawn(&["work"]);
    until(|| scene.path("job").exists() && scene.path("command").exists());
    assert!(is_alive(&scene, "job") && is_alive(&scene, "command"));
    caveman.kill().unwrap();
    caveman.wait().unwrap();
    until(|| !is_alive(&scene, "job") && !is_alive(&scene, "command"));
}

#[test]
fn colour_settings_stay_as_the_user_has_them() {
    let scene = Scene::new()
        .env("TERM", "xterm")
        .program("pytest", "echo $TERM ${NO_COLOR-unset}");
    assert_eq!(scene.play(&[], [run("pytest")]), ["xterm unset\n"]);
}

#[test]
fn a_timeout_kills_the_group_and_keeps_the_output() {
    let scene = Scene::new().program(
        "npm",
        "trap '' TERM; echo $$ > watcher; echo watching; while :; do sleep 1; done",
    );
    assert_eq!(
        scene.play(&["--timeout", "1.5"], [run("npm test | cat")]),
        ["watching\ntimed out after 1.5 s and was killed; the user's --timeout allows no more"]
    );
    until(|| !is_alive(&scene, "watcher"));
}

#[test]
fn a_cut_keeps_failures_and_the_original_comes_back_by_range() {
    let log = rows(2000, |n| {
        if n == 900 {
            "FAILED test_total - 3 != 4".into()
        } else {
            format!("row {n} of the report")
        }
    });
    for (command, head_bytes, tail_bytes) in [
        ("node report.js", 8000, 4000),
        ("pytest", 4000, 5000),
        ("npm install", 500, 500),
    ] {
        let scene = Scene::new().printing(command.split(' ').next().unwrap(), &log, 1);
        let fetch = computed(|seen| {
            call(
                "read_file",
                json!({"path": handles(&seen.prompt())[0], "offset": 890, "limit": 500}),
            )
        });
        let results = scene.play(&[], [run(command), fetch]);
        let (head, rest) = results[0].split_once("[cut ").unwrap();
        assert!(
            log.starts_with(head)
                && (head_bytes - 30..=head_bytes).contains(&head.len())
                && results[0].len() < head_bytes + tail_bytes + 300,
            "{command}"
        );
        has(
            rest,
            &[
                " bytes; read_file <<ccr:",
                "FAILED test_total - 3 != 4\nrow 901",
                "row 1999 of the report\nexit code 1",
            ],
        );
        assert_eq!(scene.original(&results[0]), log);
        assert_eq!(
            results[1],
            log.split_inclusive('\n')
                .skip(889)
                .take(500)
                .collect::<String>()
        );
    }
}

#[test]
fn an_error_survives_among_very_long_lines() {
    let noise = |n| format!("{n}{} ", "x".repeat(9000));
    let log = rows(10, noise)
        + &noise(10)
        + "TypeError: in the middle "
        + &rows(10, noise)
        + "error: at the end";
    let result = &Scene::new()
        .printing("node", &log, 1)
        .play(&[], [run("node a.js")])[0];
    has(result, &["TypeError: in the middle", "error: at the end"]);
    assert!(result.len() < 16_000);
}

#[test]
fn a_cut_keeps_the_lines_that_explain_a_failure() {
    let noise = |from| rows(900, |n| format!("row {} of the report", from + n));
    let difference = rows(20, |n| format!("  same {n}")) + "- wanted\n+ got\n";
    let log = noise(0) + "schema.........Failed\nAssertionError\n" + &difference + &noise(900);
    let result = &Scene::new()
        .printing("pytest", &log, 1)
        .play(&[], [run("pytest")])[0];
    has(result, &["schema.........Failed\n", "- wanted\n+ got\n"]);
}

#[test]
fn source_from_a_command_is_paged_and_never_squeezed() {
    let source = rows(3000, |n| format!("check(\"test {} ... ok\");", n / 100));
    let result = &Scene::new()
        .file("a.js", &source)
        .play(&[], [run("cat a.js")])[0];
    let (page, note) = result.split_once("[cut ").unwrap();
    assert!(source.starts_with(page) && page.len() > 38_000);
    has(note, &[&format!("offset={}]", page.lines().count() + 1)]);
}

#[test]
fn keys_stay_out_of_children_and_secrets_out_of_everything() {
    let (token, password) = ("tok-0123456789abcdef", "p4ss\"word-0123456");
    let dotenv = format!("DB_PASSWORD='{password}'\nDATABASE_URL=postgres://real/db\nPORT=1\n");
    let scene =
        Scene::new().env("CI_TOKEN", token).env("COPY", KEY).file(".env", &dotenv).file("key.txt", KEY).replies([
            run("printenv > seen.txt; printenv CI_TOKEN; cat key.txt; cat /proc/$PPID/environ >> seen.txt"),
            read(".env"),
            overwrite(".env", "DB_PASSWORD='<<masked:DB_PASSWORD>>'\n"),
            edit(".env", "PORT=1", "PORT=2"),
            say(&format!("The key is {KEY}")),
        ]);
    let ran = scene.run(&["--json", "use", token]).exits(0);
    let environment = scene.text("seen.txt");
    assert!(
        environment.contains(token)
            && !environment.contains(KEY)
            && !environment.contains("DATABASE_URL")
    );
    let results = scene.last().texts("result");
    has(
        &results.concat(),
        &[
            "<<masked:CI_TOKEN>>\n<<masked:API_KEY>>",
            "'<<masked:DB_PASSWORD>>'",
            "hides a secret",
        ],
    );
    assert_eq!(scene.text(".env"), dotenv.replace("PORT=1", "PORT=2"));
    let shown = [
        scene.run(&["show"]).stdout,
        scene.run(&["show", "--diff"]).stdout,
    ]
    .concat();
    let everything = [
        ran.stdout,
        ran.stderr,
        shown,
        scene.last().body.to_string(),
        scene.state("runs"),
        scene.state("originals"),
    ]
    .concat();
    assert!(
        [KEY, token, "word-0123456"]
            .iter()
            .all(|secret| !everything.contains(secret))
    );
    scene.run(&["undo"]).exits(0);
    assert_eq!(scene.text(".env"), dotenv);
}

/// Whether this kernel can confine commands. Where it cannot, `--sandbox require` must say so.
pub fn has_sandbox() -> bool {
    let ran = Scene::new()
        .replies([say("ok")])
        .run(&["--sandbox", "require", "go"]);
    ran.code == Some(0) || {
        ran.exits(2).says(&["--sandbox auto"]);
        false
    }
}

#[test]
fn a_confined_command_writes_only_where_it_may() {
    let script = "for place in here ../outside/x ../opened/x $HOME/.profile $TMPDIR/x $HOME/.cache/x; do (echo > $place) 2>/dev/null && echo -n y || echo -n n; done";
    let scene = Scene::new()
        .file("../outside/keep", "")
        .file("../opened/keep", "")
        .program("pytest", &script.replace("echo -n", "printf"));
    assert_eq!(
        scene.play(&["--sandbox", "off"], [run("mkdir -p a"), run("pytest")])[1][..5],
        *"yyyyy"
    );
    if has_sandbox() {
        assert_eq!(scene.play(&[], [run("pytest")]), ["ynnnyy"]);
        assert_eq!(
            scene.play(&["--allow-write", "../opened"], [run("pytest")]),
            ["ynynyy"]
        );
        let results = scene.play(
            &["--read-only"],
            [run("pytest"), write("b", "x"), run("touch b")],
        );
        assert!(
            results[0] == "nnnnyy"
                && results[1..]
                    .iter()
                    .all(|result| result.contains("read-only")),
            "{results:?}"
        );
    }
}

#[test]
fn no_network_stops_connections() {
    let scene = Scene::new();
    let script = format!(
        "exec bash -c 'echo -n > /dev/tcp/127.0.0.1/{0} && echo tcp; echo -n > /dev/udp/127.0.0.1/{0} && echo udp' 2>/dev/null",
        scene.mock.port
    );
    let scene = scene.program("pytest", &script);
    assert_eq!(scene.play(&[], [run("pytest")]), ["tcp\nudp\n"]);
    if has_sandbox() {
        assert_eq!(
            scene.play(&["--no-network"], [run("pytest")]),
            ["exit code 1"]
        );
    }
}

#[test]
fn a_job_is_there_for_the_next_command_and_can_be_killed() {
    let scene = Scene::new().program(
        "uvicorn",
        "until [ -e ask ]; do sleep 0.01; done; touch answer; exec sleep 600",
    );
    let results = scene.play(
        &[],
        [
            run("uvicorn & echo $! > pid"),
            run("touch ask; until [ -e answer ]; do sleep 0.01; done; echo served"),
            run("kill $(cat pid) && echo ended"),
        ],
    );
    has(&results[0], &["still running", scene.text("pid").trim()]);
    assert_eq!(results[1..], ["served\n", "ended\n"]);
}

/// Runs a line in the scene's project, as its user would.
fn set_up(scene: &Scene, line: &str) {
    let output = scene.command("sh").args(["-ec", line]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn git_and_builds_work_in_a_workspace_member_and_other_source_stays_closed() {
    let script = "for place in target/x Cargo.lock node_modules/x Cargo.toml other.rs; do (echo >> ../$place) 2>/dev/null && printf y || printf n; done";
    let scene = Scene::new()
        .file("../Cargo.toml", "[workspace]\n")
        .file("../package.json", r#"{"workspaces": ["project"]}"#)
        .file("Cargo.toml", "")
        .file("package.json", "{}")
        .program("cargo", script)
        .program("pytest", "echo > ../other.rs");
    set_up(&scene, "git init -q ..");
    if !has_sandbox() {
        return;
    }
    scene.play(&[], [run("ls")]);
    assert!(!scene.path("../target").exists() && !scene.path("../Cargo.lock").exists());

    let results = scene.play(&[], [run("git add ."), run("cargo test"), run("pytest")]);
    assert_eq!(results[..2], ["(empty)", "yyynn"]);
    has(&results[2], &["--allow-write"]);
    for flags in [&["--sandbox", "require"][..], &["--read-only"]] {
        assert_eq!(scene.play(flags, [run("cargo test")]), ["nnnnn"]);
    }
}

#[test]
fn git_works_in_a_linked_worktree_but_a_forged_link_opens_nothing() {
    let scene = Scene::new().program(
        "pytest",
        "(echo > ../main/.git/x) 2>/dev/null || echo closed",
    );
    set_up(
        &scene,
        "git init -q ../main; cd ../main; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a; git worktree add -q ../project",
    );
    assert_eq!(
        scene.play(&[], [run("touch a; git add a; git status -s")]),
        ["A  a\n"]
    );
    if has_sandbox() {
        let scene = scene.file(".git", "gitdir: ../main/.git");
        assert_eq!(scene.play(&[], [run("pytest")]), ["closed\n"]);
    }
}
