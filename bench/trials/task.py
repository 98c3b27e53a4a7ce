"""Build a task's tree and tools, and grade a tree with its hidden tests."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trials import git

TEST_SECONDS = 600  # a patch can make the tests hang


class TrialError(Exception):
    """Says what went wrong and what to do."""


@dataclass
class Task:
    folder: Path
    spec: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def base(self) -> Path:
        return self.folder / "base"

    def variables(self) -> dict[str, str]:
        """What the project's tests need, on top of the user's environment."""
        wanted = {name: value.replace("$TASK", str(self.folder)) for name, value in self.spec["env"].items()}
        if prefix := wanted.pop("PATH_PREFIX", ""):
            wanted["PATH"] = prefix + os.pathsep + os.environ["PATH"]
        return wanted

    def check_out(self, tree: Path) -> None:
        shutil.copytree(self.base, tree, symlinks=True)
        self.equip(tree)

    def equip(self, tree: Path) -> None:
        if (modules := self.folder / "node_modules_store").exists():
            shutil.copytree(modules, tree / "node_modules", symlinks=True)

    def passes(self, tree: Path, log: Path) -> bool:
        """Run the hidden tests on a copy, so that the tree keeps the agent's own tests."""
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, "tree")
            shutil.copytree(tree, copy, symlinks=True)
            shutil.copytree(self.folder / "hidden", copy, dirs_exist_ok=True)
            return _succeeds(self.spec["test"], copy, os.environ | self.variables(), log)


def _succeeds(command: str, cwd: Path, env: dict[str, str], log: Path) -> bool:
    with log.open("w") as sink:
        child = subprocess.Popen(
            command, shell=True, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, process_group=0
        )
    try:
        return child.wait(TEST_SECONDS) == 0
    except subprocess.TimeoutExpired:
        return False
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def built(home: Path) -> dict[str, Task]:
    specs = sorted(home.glob("tasks/*/task.json"))
    return {path.parent.name: Task(path.parent, json.loads(path.read_text())) for path in specs}


def build(home: Path, file: Path, mirrors: Path | None) -> None:
    task = Task(home / "tasks" / file.stem, json.loads(file.read_text()))
    spec = task.spec
    url = (mirrors / spec["repo"].replace("/", "+") / "repo").as_uri() if mirrors else spec["url"]
    shutil.rmtree(task.folder, ignore_errors=True)
    # The fix is in this store alone, which is gone before any run.
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch)
        git.fetch(url, [spec["parent_commit"], spec["fix_commit"]], store)
        git.export(store, spec["parent_commit"], task.base)
        git.export(store, spec["fix_commit"], task.folder / "hidden", *spec["hidden_files"])
        git.commit_all(task.base)
        env = os.environ | {"TASK": str(task.folder)}
        subprocess.run(spec["setup"], shell=True, cwd=task.folder, env=env, check=True)
        _prove(task, store, "parent_commit", should_pass=False)
        _prove(task, store, "fix_commit", should_pass=True)
    # Last, since this is what makes the task count as built.
    shutil.copyfile(file, task.folder / "task.json")


def _prove(task: Task, store: Path, commit: str, should_pass: bool) -> None:
    tree, log = store / commit, task.folder / f"{commit}.log"
    git.export(store, task.spec[commit], tree)
    task.equip(tree)
    if task.passes(tree, log) != should_pass:
        verdict = "fail with the fix" if should_pass else "pass without the fix"
        raise TrialError(f"{task.name}: the hidden tests {verdict}; see {log}")
