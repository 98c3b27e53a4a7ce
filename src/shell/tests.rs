//! Runs real lines through `Shell`, in a temporary project.

use super::*;

struct Project {
    shell: Shell,
    root: PathBuf,
    _folder: TempDir,
}

pub fn settings(root: &Path, sandbox: SandboxMode) -> ShellSettings {
    ShellSettings {
        workspace: Workspace { root: root.into() },
        allowed: Vec::new(),
        writable: Vec::new(),
        read_only: false,
        no_network: false,
        sandbox,
        timeout: None,
    }
}

fn plain(line: &str) -> Invocation<'_> {
    Invocation {
        line,
        folder: None,
        timeout: Some(Duration::from_secs(60)),
        strict: false,
    }
}

impl Project {
    fn new() -> Project {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        std::fs::create_dir_all(root.join("api")).unwrap();
        for (name, text) in [
            ("f", "a\nb\n"),
            ("passing", "seq 200000 || exit 9"),
            ("failing", "seq 200000 && exit 3"),
            ("activate", "[ -n '' ] && echo never\ntrue"),
        ] {
            std::fs::write(root.join(name), text).unwrap();
        }
        let settings = settings(&root, SandboxMode::Off);
        let (shell, _) = Shell::new(
            &settings,
            folder.path(),
            Secrets::default(),
            Halt::default(),
        )
        .unwrap();
        Project {
            shell,
            root,
            _folder: folder,
        }
    }

    fn run(&mut self, line: &str) -> CommandResult {
        self.shell.run(&plain(line), &mut || {})
    }

    /// Also asserts that the line prints what it does when it is not a final check.
    fn run_strictly(&mut self, line: &str) -> CommandResult {
        let invocation = Invocation {
            strict: true,
            ..plain(line)
        };
        let result = self.shell.run(&invocation, &mut || {});
        assert_eq!(result.output, self.run(line).output, "{line}");
        result
    }
}

#[test]
fn a_final_check_fails_on_a_failure_anywhere_in_its_line() {
    let mut project = Project::new();
    for (line, exit_code) in [
        ("sh failing | tail -1", 3),
        ("sh failing 2>&1 | head -5", 3),
        ("sh failing | cat | head -n 5 && echo next", 3),
        ("sh failing | grep -q 1", 141),
        ("yes | head -1; sh failing | grep -q 1", 141),
        ("(sh failing) | sed 1q", 141),
        ("false; echo ok $?", 1),
        ("true && false; echo ok", 1),
        ("false && true; echo ok", 1),
        ("false || true", 1),
        ("false; exit 0", 1),
        ("false; (true)", 1),
        ("(false; true)", 1),
        ("(false | true) && echo ok", 1),
        ("{ false; true; } | cat", 1),
        ("echo $(false | true)", 1),
        ("echo \"$(sh failing)\"", 3),
        ("export out=$(sh failing); echo ok", 3),
        ("tail -1 <(sh failing)", 3),
        ("f() { false; true; }; f", 1),
        ("for n in 1 2; do [ $n = 2 ]; done", 1),
        ("trap 'echo bye' EXIT; false | true", 1),
        ("if sh failing > /dev/null; then echo ok; fi", 3),
        ("if ! sh failing > /dev/null; then echo bad; fi", 3),
        ("! grep -q a f; echo ok", 1),
        ("! grep -q x f; false; echo ok", 1),
        ("! grep -q x f; if sh -c 'exit 1'; then echo ok; fi", 1),
        ("sh -c 'false | true'", 1),
        ("false & wait", 1),
    ] {
        let result = project.run_strictly(line);
        assert_eq!(result.exit_code, exit_code, "{line}");
        assert!(!result.trailer.is_empty(), "{line}");
    }
    assert_eq!(
        project.run_strictly("sh failing | tail -1").trailer,
        "exit code 3: `sh` failed, and the rest of the line hid that"
    );
}

#[test]
fn a_final_check_passes_when_nothing_failed() {
    let mut project = Project::new();
    for line in [
        "sh passing | head -5",
        "yes | head -1",
        "yes | head -1 && echo a | cat",
        "seq 100000 | head",
        "seq 100000 | grep -q 1",
        "! grep -q x f",
        "! grep -q x f && echo $(echo a) | cat",
        "! sh failing > /dev/null; echo ok",
        "if grep -q x f; then exit 1; fi",
        "cat f | while read -r x; do head -1 f | cat; echo $x; done",
        ". ./activate && echo ok",
        "set -eu; echo a; echo $_ ${BASH_ENV-unset}",
        "set -x; echo a",
        "sh -c 'true && true'",
    ] {
        let result = project.run_strictly(line);
        assert_eq!((result.exit_code, &*result.trailer), (0, ""), "{line}");
    }
}

#[test]
fn the_exit_code_tells_a_signal_from_a_timeout() {
    let mut project = Project::new();
    assert_eq!(project.run("kill -9 $$").exit_code, 137);
    let hurried = Invocation {
        timeout: Some(Duration::from_millis(50)),
        ..plain("sleep 600 & sleep 600")
    };
    let result = project.shell.run(&hurried, &mut || {});
    assert_eq!(result.exit_code, 124);
    assert!(result.trailer.contains("`timeout` argument"));
    assert!(!project.shell.has_jobs());
}

#[test]
fn the_caller_gets_a_turn_while_a_command_runs() {
    let mut project = Project::new();
    let signal = project.root.join("go");
    let invocation = plain("until [ -e go ]; do sleep 0.01; done");
    let mut waiting = || std::fs::write(&signal, "").unwrap();
    assert_eq!(project.shell.run(&invocation, &mut waiting).exit_code, 0);
}

#[test]
fn a_line_is_judged_and_run_from_its_folder() {
    let mut project = Project::new();
    let api = project.root.join("api");
    let line = "echo $TMPDIR > ../made";
    let in_api = Invocation {
        folder: Some(&api),
        ..plain(line)
    };
    assert!(project.shell.check(&plain(line)).is_err());
    assert!(project.shell.check(&in_api).is_ok());
    project.shell.run(&in_api, &mut || {});
    let written = std::fs::read_to_string(project.root.join("made")).unwrap();
    assert_eq!(Path::new(written.trim()), project.shell.scratch());
}

#[test]
fn a_job_outlives_its_line_and_its_last_output_comes_with_the_next() {
    let mut project = Project::new();
    let job = "(until [ -e go ]; do sleep 0.01; done; seq 300000; seq 300000 > done; sleep 600) & echo $!";
    let started = project.run(job);
    let pid = started.output.trim();
    assert!(started.trailer.contains(pid), "{}", started.trailer);

    let next = project.run("touch go; until [ -s done ]; do sleep 0.01; done; echo mine");
    assert_eq!(next.output, "mine\n");
    assert!(next.trailer.starts_with("[background jobs printed more"));
    assert!(next.trailer.len() < 2200);
    assert!(project.shell.has_jobs());

    project.shell.end_jobs();
    assert!(!project.shell.has_jobs());
    let state = project.run(&format!("ps -o stat= -p {pid} | grep -v Z"));
    assert_eq!(state.output, "");
}

#[test]
fn only_the_runs_own_jobs_may_be_killed() {
    let mut project = Project::new();
    let stranger = std::process::id();
    let started = project.run(&format!(
        "timeout 600 sleep 600 & echo $! | tee own $TMPDIR/own; echo {stranger} > other"
    ));
    let own = started.output.trim();
    for (line, is_allowed) in [
        (format!("kill {own}"), true),
        (format!("kill -s TERM -- -{own}"), true),
        ("kill -9 $(cat own)".into(), true),
        ("pid=$(< \"$TMPDIR/own\"); kill $pid".into(), true),
        ("sleep 9 & echo $! > new; kill `cat new`".into(), true),
        (format!("kill -0 {stranger}"), true),
        (format!("kill {own} {stranger}"), false),
        ("kill $(cat other)".into(), false),
        ("sleep 9 & kill $(cat other)".into(), false),
        ("echo 1 > new; kill $(cat new)".into(), false),
        ("kill $(pgrep sleep)".into(), false),
        ("kill -9 -1".into(), false),
    ] {
        let verdict = project.shell.check(&plain(&line));
        assert_eq!(verdict.is_ok(), is_allowed, "{line}: {verdict:?}");
    }
}

#[test]
fn tmp_can_be_written_unless_the_sandbox_is_required() {
    let root = tempfile::tempdir_in("/var/tmp").unwrap();
    let root = root.path().canonicalize().unwrap();
    let shared = tempfile::tempdir_in("/tmp").unwrap();
    let line = format!("echo x > {}/out", shared.path().display());
    for (mode, is_open) in [(SandboxMode::Auto, true), (SandboxMode::Require, false)] {
        let settings = settings(&root, mode);
        assert_eq!(check(&settings, &line).is_ok(), is_open);
        // Where the kernel has no sandbox, requiring one is an error.
        if let Ok((mut shell, _)) =
            Shell::new(&settings, &root, Secrets::default(), Halt::default())
        {
            assert_eq!(shell.run(&plain(&line), &mut || {}).exit_code == 0, is_open);
        }
    }
}
