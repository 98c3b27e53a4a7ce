"""Run a recipe's own shell steps as its CI service would, and collect what it would keep."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

RECIPES = Path(__file__).parents[2] / "recipes"


@dataclass
class Job:
    passed: bool
    artefact: Path


def _shell(script: str, cwd: Path, env: dict[str, str], *options: str) -> bool:
    return subprocess.call(["bash", *options, "-c", script], cwd=cwd, env=env, stdin=subprocess.DEVNULL) == 0


def github(project: Path, scratch: Path, env: dict[str, str], settings: dict[str, str]) -> Job:
    """`settings` holds what the user gives the service, which a step gets only by asking."""
    context = {
        "runner.temp": str(scratch),
        "inputs.task": settings["TASK"],
        "vars.CAVEMAN_REPOSITORY": settings["CAVEMAN_REPOSITORY"],
        "secrets.ANTHROPIC_API_KEY": settings["ANTHROPIC_API_KEY"],
    }

    def expand(text: str) -> str:
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context[match[1]], text)

    carried, kept, passed = scratch / "github-env", scratch / "kept", True
    carried.touch()
    env = env | {"RUNNER_TEMP": str(scratch), "GITHUB_ENV": str(carried)}
    for step in yaml.safe_load((RECIPES / "github-actions.yml").read_text())["jobs"]["caveman"]["steps"]:
        if not passed and step.get("if") != "always()":
            continue
        if "run" in step:
            env |= dict(line.split("=", 1) for line in carried.read_text().splitlines())
            own = {name: expand(value) for name, value in step.get("env", {}).items()}
            passed &= _shell(expand(step["run"]), project, env | own, "-e")
        elif step["uses"].startswith("actions/upload-artifact@"):
            shutil.copytree(expand(step["with"]["path"]), kept)
    return Job(passed, kept)


def gitlab(project: Path, scratch: Path, env: dict[str, str], settings: dict[str, str]) -> Job:
    recipe = yaml.safe_load((RECIPES / "gitlab-ci.yml").read_text())

    def run(name: str, folder: Path, into: Path) -> bool:
        job = recipe[name]
        script = "\n".join(job["before_script"] + job["script"])
        passed = _shell(script, folder, env | job.get("variables", {}) | settings, "-eo", "pipefail")
        if passed or job["artifacts"].get("when") == "always":
            for path in job["artifacts"]["paths"]:
                shutil.copytree(folder / path, into / path)
        return passed

    for name in recipe["caveman"]["needs"]:
        (scratch / name).mkdir()
        assert run(name, scratch / name, into=project)
    return Job(run("caveman", project, into=scratch), scratch / "caveman-run")
