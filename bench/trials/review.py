"""Lay out two labels' patches for a reader who must not know whose they are."""

import random
import shlex
from pathlib import Path

from trials.run import Run
from trials.task import Task


def write_pair(task: Task, runs: dict[str, Run], folder: Path) -> dict[str, str]:
    """Takes two runs by label, and returns the key: the label of each side."""
    folder.mkdir(parents=True)
    (folder / "task.txt").write_text(task.spec["task"])
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in task.variables().items())
    (folder / "env.sh").write_text("".join(exports))
    task.check_out(folder / "base")
    key = dict(zip("AB", random.sample(list(runs), 2), strict=True))
    for side, label in key.items():
        # Written anew, since a copy's time would tell which run came first.
        (folder / f"{side}.diff").write_bytes((runs[label].folder / "patch.diff").read_bytes())
    return key
