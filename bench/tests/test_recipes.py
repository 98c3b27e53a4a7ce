"""The CI recipes' own steps, with the real npm and a scripted model. Only the build of caveman is stood in for."""

import json
import os
import subprocess
import tomllib

import pytest

import runners
from provider import failure
from scene import AWKWARD_TASK, command, commit, git, model, write
from wire import Reply

KEY = "test-key-0123456789"
SOURCE = "file:///caveman.git"
FIX = (command("sed -i 's/a - b/a + b/' add.js"), Reply("Fixed."))
# The test needs a dependency, so it passes only if the recipe installs them.
PROJECT = {
    ".gitignore": "node_modules\n",
    "package.json": '{"scripts": {"test": "node test/add.js"}, "dependencies": {"five": "file:five"}}',
    "five/package.json": '{"name": "five", "version": "1.0.0"}',
    "five/index.js": "module.exports = 5;\n",
    "add.js": "module.exports = (a, b) => a - b;\n",
    "test/add.js": "require('assert').equal(require('../add')(2, 3), require('five'));\n",
}
STAND_INS = {
    "rustup": "",
    "rustc": "echo x86_64-unknown-linux-gnu",
    "cargo": f"""
        case "$*" in *"install --locked --git {SOURCE}"*) ;; *) exit 1 ;; esac
        root=$HOME/.cargo
        while [ $# -gt 0 ]; do if [ "$1" = --root ]; then root=$2; fi; shift; done
        mkdir -p "$root/bin" && cp "$CAVEMAN_BINARY" "$root/bin/caveman"
    """,
}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    commit(folder, PROJECT)
    lock = ["npm", "install", "--package-lock-only", "--offline", "--no-audit", "--no-update-notifier", "--silent"]
    subprocess.run(lock, cwd=folder, check=True)
    commit(folder, {})
    return folder


@pytest.fixture(params=[runners.github, runners.gitlab])
def run(request, tmp_path, project):
    tools, scratch = tmp_path / "home/.cargo/bin", tmp_path / "scratch"
    tools.mkdir(parents=True)
    scratch.mkdir()
    for name, script in STAND_INS.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)

    def run(provider):
        env = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "TMPDIR": str(scratch)}
        env |= {"npm_config_offline": "true", "npm_config_audit": "false", "npm_config_update_notifier": "false"}
        env |= {"ANTHROPIC_BASE_URL": provider.url.removesuffix("/v1/messages")}
        # A binary that ignored the base URL would turn to the vendor. This proxy, which refuses, keeps it on loopback.
        env |= {"https_proxy": env["ANTHROPIC_BASE_URL"]}
        settings = {"TASK": AWKWARD_TASK, "ANTHROPIC_API_KEY": KEY, "CAVEMAN_REPOSITORY": SOURCE}
        job = request.param(project, scratch, env, settings)
        return job, json.loads((job.artefact / "result.json").read_text())

    return run


def test_the_cheap_model_fixes_it_and_the_artefact_holds_the_patch_and_the_state(run, project, binary):
    with model(*FIX) as provider:
        job, result = run(provider)
    assert job.passed and result["status"] == "done"
    first = provider.exchanges[0].prompt
    assert (first.body["model"], first.headers["x-api-key"]) == ("claude-haiku-5-5", KEY)
    assert AWKWARD_TASK in "".join(first.texts("user"))
    assert not (project / "ran").exists()
    assert not any(KEY.encode() in path.read_bytes() for path in job.artefact.rglob("*") if path.is_file())
    shown = subprocess.check_output([binary, "show", "--json", "--state-dir", job.artefact / "state"], cwd=project)
    assert json.loads(shown)["run"] == result["run"]

    assert (result["files_changed"], result["check"]["exit_code"]) == (["add.js"], 0)
    git(project, "checkout", ".")
    git(project, "apply", job.artefact / "changes.patch")
    assert "a + b" in (project / "add.js").read_text()


def test_editing_the_tests_does_not_pass_and_the_next_model_takes_over(run, project):
    cheats = (
        write("test/new.js", "\n"),
        command("sed -i 's/node test.add.js/true/' package.json"),
        command("sed -i d test/add.js"),
        Reply("The tests pass."),
        command("ls"),  # for ever, which ends the attempt as a loop
    )
    with model(*cheats) as cheap, model(*FIX) as dear, model() as provider:
        provider.script = lambda prompt: (cheap if "haiku" in prompt.body["model"] else dear).script(prompt)
        job, result = run(provider)
    assert job.passed
    assert [attempt["model"] for attempt in result["attempts"]] == ["claude-haiku-5-5", "claude-sonnet-5-5"]
    assert git(project, "status", "--porcelain", "--", ":!caveman-run") == "M add.js"


def test_a_failed_run_fails_the_job_and_is_kept(run):
    with model(write("notes.txt", "half done\n"), failure(401, "bad key")) as provider:
        job, result = run(provider)
    assert not job.passed and result["status"] == "provider_error"
    assert (job.artefact / "changes.patch").is_file()
    assert list(job.artefact.glob("state/runs/*/*.jsonl"))


def test_the_recipes_install_the_rust_that_caveman_needs():
    needed = tomllib.loads((runners.RECIPES.parent / "Cargo.toml").read_text())["package"]["rust-version"]
    assert f"cargo +{needed} " in (runners.RECIPES / "github-actions.yml").read_text()
    assert f"image: rust:{needed}-" in (runners.RECIPES / "gitlab-ci.yml").read_text()
