//! The project's test command, where its manifest names one.

use serde_json::Value;

use crate::base::text::{one_line, plain};
use crate::base::{disk, workspace::Workspace};

/// A file, a line's start that shows that it has tests to run, and the command. The first that fits wins.
const MANIFESTS: [(&str, &str, &str); 12] = [
    ("pyproject.toml", "[tool.pytest", "python -m pytest"),
    ("pytest.ini", "", "python -m pytest"),
    ("setup.cfg", "[tool:pytest]", "python -m pytest"),
    ("tox.ini", "[pytest]", "python -m pytest"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pom.xml", "", "mvn test"),
    ("gradlew", "", "./gradlew test"),
    ("mix.exs", "", "mix test"),
    (".rspec", "", "bundle exec rspec"),
    ("Makefile", "test:", "make test"),
    ("justfile", "test:", "just test"),
];

/// The script is shown too, so that the model can run a part of it.
const SCRIPT_BYTES: usize = 120;

pub fn find(workspace: &Workspace) -> Option<String> {
    if let Some(command) = of_package_json(workspace) {
        return Some(command);
    }
    for (name, sign, command) in MANIFESTS {
        if load(workspace, name).is_some_and(|text| text.lines().any(|line| line.starts_with(sign)))
        {
            return Some(command.into());
        }
    }
    None
}

fn of_package_json(workspace: &Workspace) -> Option<String> {
    let manifest: Value = serde_json::from_str(&load(workspace, "package.json")?).ok()?;
    // `npm init` writes a script that only fails.
    let script = manifest["scripts"]["test"]
        .as_str()
        .filter(|script| !script.contains("no test specified"))?;
    let locks = [
        ("pnpm-lock.yaml", "pnpm"),
        ("yarn.lock", "yarn"),
        ("bun.lock", "bun run"),
    ];
    let locked = locks
        .into_iter()
        .find(|(lock, _)| workspace.root.join(lock).exists());
    let manager = locked.map_or("npm", |(_, manager)| manager);
    Some(format!(
        "{manager} test ({})",
        one_line(script, SCRIPT_BYTES)
    ))
}

fn load(workspace: &Workspace, name: &str) -> Option<String> {
    let file = workspace.locate(name).ok()?;
    Some(plain(&disk::load(file.real()).ok()??))
}
