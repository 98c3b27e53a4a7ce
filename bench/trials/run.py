"""Run caveman on one task, and keep its result, its patch and its grade."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from trials import git
from trials.task import Task, TrialError

# Any other exit is a fault of the settings or the provider, and says nothing of the agent.
RESULTS = (0, 1, 3, 4)


@dataclass
class Run:
    folder: Path
    solved: bool
    status: str
    turns: int
    cost_usd: float | None


def graded(home: Path) -> dict[str, dict[str, Run]]:
    """Every finished run, by label and task."""
    labels: dict[str, dict[str, Run]] = {}
    for grade in sorted(home.glob("runs/*/*/grade.json")):
        folder = grade.parent
        result = json.loads((folder / "result.json").read_text())
        solved = json.loads(grade.read_text())["solved"]
        run = Run(folder, solved, result["status"], result["turns"], result["cost_usd"])
        labels.setdefault(folder.parent.name, {})[folder.name] = run
    return labels


def attempt(home: Path, label: str, task: Task, command: list[str]) -> bool:
    """Whether the run solved the task."""
    folder = home / "runs" / label / task.name
    tree, log = folder / "tree", folder / "progress.log"
    shutil.rmtree(folder, ignore_errors=True)
    task.check_out(tree)
    # Each run has its own state, so that none gets another's stored rewrites for free.
    env = os.environ | task.variables() | {"CAVEMAN_STATE_DIR": str(folder / "state")}
    with (folder / "result.json").open("w") as result, log.open("w") as progress:
        argv, text = [*command, "--json", "-"], task.spec["task"].encode()
        ran = subprocess.run(argv, input=text, cwd=tree, env=env, stdout=result, stderr=progress, check=False)
    if ran.returncode not in RESULTS or (folder / "result.json").stat().st_size == 0:
        ending = "\n".join(log.read_text().splitlines()[-5:])
        raise TrialError(f"{ending}\n{task.name}: caveman exited {ran.returncode}; run again to go on from this task")
    (folder / "patch.diff").write_bytes(git.patch(task.base, tree))
    solved = task.passes(tree, folder / "tests.log")
    (folder / "grade.json").write_text(json.dumps({"solved": solved}))
    return solved
