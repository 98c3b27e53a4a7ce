//! Runs the binary in a temporary project with an empty environment, and compares what it left.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::mock::{Mock, Reply, Seen, say};

pub const KEY: &str = "sk-scene-0123456789abcdef";
pub const BINARY: &str = env!("CARGO_BIN_EXE_caveman");

/// A path and a model for each wire.
pub const CHAT: (&str, &str) = ("/v1/chat/completions", "local");
pub const CLAUDE: (&str, &str) = ("/v1/messages", "claude-sonnet-5-5");
pub const GPT: (&str, &str) = ("/v1/responses", "gpt-6.2-sol");

pub struct Scene {
    pub folder: tempfile::TempDir,
    pub mock: Mock,
    env: BTreeMap<String, String>,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scene {
    pub fn new() -> Scene {
        Scene::with(Mock::start(None))
    }

    pub fn with(mock: Mock) -> Scene {
        let scene = Scene {
            folder: tempfile::tempdir().unwrap(),
            mock,
            env: BTreeMap::new(),
        };
        ["", "../home", "../bin", "../tmp"]
            .iter()
            .for_each(|folder| std::fs::create_dir_all(scene.path(folder)).unwrap());
        let [home, bin, temp] =
            ["home", "bin", "tmp"].map(|name| scene.folder.path().join(name).display().to_string());
        let path = format!("{bin}:{}", std::env::var("PATH").unwrap());
        scene
            .env("HOME", &home)
            .env("PATH", &path)
            .env("TMPDIR", &temp)
            .env("API_KEY", KEY)
            .wire(CHAT)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.mock.port)
    }

    pub fn wire(self, (path, model): (&str, &str)) -> Scene {
        let url = self.url(path);
        self.env("API_URL", &url).env("MODEL", model)
    }

    /// An empty value unsets it.
    pub fn env(mut self, name: &str, value: &str) -> Scene {
        self.env.insert(name.into(), value.into());
        self.env.retain(|_, value| !value.is_empty());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("project").join(name)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Scene {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    /// A harmless stand-in, found first on the PATH.
    pub fn program(self, name: &str, script: &str) -> Scene {
        let (source, target) = (
            format!("../bin/{name}.source"),
            self.path(&format!("../bin/{name}")),
        );
        let scene = self.file(&source, format!("#!/bin/sh\n{script}\n"));
        // Copied by another process: a file that this one held open for writing during a fork could not be run.
        assert!(
            Command::new("cp")
                .arg(scene.path(&source))
                .arg(&target)
                .status()
                .unwrap()
                .success()
        );
        std::fs::set_permissions(target, PermissionsExt::from_mode(0o755)).unwrap();
        scene
    }

    /// A stand-in that prints `output` and exits with `code`.
    pub fn printing(self, name: &str, output: &str, code: u8) -> Scene {
        self.file(&format!("../bin/{name}.txt"), output)
            .program(name, &format!("cat \"$0.txt\"; exit {code}"))
    }

    pub fn replies(self, replies: impl IntoIterator<Item = Reply>) -> Scene {
        self.mock.state().script.extend(replies);
        self
    }

    pub fn side(self, reply: Reply) -> Scene {
        self.mock.state().side = Some(reply);
        self
    }

    pub fn forever(self, reply: Reply) -> Scene {
        self.mock.state().forever = Some(reply);
        self
    }

    pub fn edits_history(self) -> Scene {
        self.mock.state().edits = true;
        self
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_clear()
            .envs(&self.env);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(BINARY).args(args).spawn().unwrap()
    }

    /// Standard input stays open and silent unless the test has taken it.
    pub fn wait(&self, mut child: Child) -> Ran {
        let _open = child.stdin.take();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(self.mock.state().faults, [""; 0], "{stderr}");
        Ran {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.wait(self.spawn(args))
    }

    /// Runs these replies and an answer to a good end, and gives the results that the model got.
    pub fn play(&self, flags: &[&str], replies: impl IntoIterator<Item = Reply>) -> Vec<String> {
        self.mock
            .state()
            .script
            .extend(replies.into_iter().chain([say("done")]));
        self.run(&[flags, &["--max-turns", "99", "work"]].concat())
            .exits(0);
        self.last().texts("result")
    }

    pub fn seen(&self, purpose: &str) -> Vec<Seen> {
        self.mock
            .state()
            .seen
            .iter()
            .filter(|seen| seen.is(purpose))
            .cloned()
            .collect()
    }

    pub fn last(&self) -> Seen {
        self.seen("turn").pop().unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file of the state directory under `folder`, joined.
    pub fn state(&self, folder: &str) -> String {
        fn all(path: &Path) -> String {
            let inside = || {
                std::fs::read_dir(path)
                    .into_iter()
                    .flatten()
                    .map(|entry| all(&entry.unwrap().path()))
                    .collect()
            };
            std::fs::read_to_string(path).unwrap_or_else(|_| inside())
        }
        all(&self.path("../home/.local/state/caveman").join(folder))
    }

    /// The original behind the last marker in a text.
    pub fn original(&self, text: &str) -> String {
        self.run(&[
            "retrieve",
            &format!("<<ccr:{}>>", handles(text).last().unwrap()),
        ])
        .exits(0)
        .stdout
    }
}

pub fn handles(text: &str) -> Vec<String> {
    text.split("<<ccr:")
        .skip(1)
        .map(|rest| rest[..36].to_owned())
        .collect()
}

pub fn rows(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| row(n) + "\n").collect()
}

pub fn until(condition: impl Fn() -> bool) {
    assert!(
        (0..6000).any(|_| condition() || {
            std::thread::sleep(Duration::from_millis(5));
            false
        }),
        "it never happened"
    );
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(
            text.contains(part),
            "{part:?} is not in:\n{}",
            &text[..text.floor_char_boundary(3000)]
        );
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Ran {
        has(&self.stderr, parts);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn ends(self, code: i32, status: &str) -> Ran {
        let ran = self.exits(code);
        assert_eq!(ran.json()["status"], status, "{}", ran.stderr);
        ran
    }
}
