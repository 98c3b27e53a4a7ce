"""Run caveman on real tasks with your own key, grade the runs with hidden tests, and price them."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from trials import bill, review
from trials.run import attempt, graded
from trials.task import TrialError, build, built

# Not under ~/.cache, where the sandbox lets a run's commands write, and so change the hidden tests.
HOME = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "caveman-trials"
TASKS = Path(__file__).parent / "trials/tasks"
INPUT_PRICE = 2.0  # claude-sonnet-5-5's, as on the meter's Claude tariff


def chosen(wanted: list[str] | None, known: list[str], cure: str) -> list[str]:
    if not known:
        raise TrialError(f"there are no tasks; {cure}")
    for name in wanted or []:
        if name not in known:
            raise TrialError(f"`{name}` is not one of {', '.join(known)}; {cure}")
    return wanted or known


def build_tasks(args: argparse.Namespace) -> None:
    known = sorted(path.stem for path in args.tasks.glob("*.json"))
    for name in chosen(args.only, known, f"see the files in {args.tasks}"):
        build(args.home, args.tasks / f"{name}.json", args.mirrors)
        print(f"{name}: built; its hidden tests fail without the fix and pass with it", flush=True)


def run_tasks(args: argparse.Namespace) -> None:
    binary = shutil.which(args.binary)
    if binary is None:
        raise TrialError(f"{args.binary} is not a program; give caveman's path with --binary")
    tasks, finished = built(args.home), graded(args.home).get(args.label, {})
    for name in chosen(args.only, list(tasks), "run `build` first"):
        if name in finished:
            print(f"{name}: already run as {args.label}", flush=True)
            continue
        solved = attempt(args.home, args.label, tasks[name], [os.path.abspath(binary), *args.flags])
        print(f"{name}: {'solved' if solved else 'not solved'}", flush=True)


def report(args: argparse.Namespace) -> None:
    rows = bill.rows(graded(args.home), args.input_price)
    if not rows:
        raise TrialError(f"{args.home} holds no finished run; use `run` first")
    if args.json:
        print(json.dumps([asdict(row) for row in rows]))
    else:
        print(f"{bill.table(rows)}\n\nA unit is one uncached input token at ${args.input_price:g} a million.")


def pairs(args: argparse.Namespace) -> None:
    labels = graded(args.home)
    first, second = labels.get(args.first, {}), labels.get(args.second, {})
    shared = [task for name, task in built(args.home).items() if name in first and name in second]
    if args.first == args.second or not shared:
        raise TrialError("name two different labels that have run the same task; `report` lists them")
    if args.folder.exists():
        raise TrialError(f"{args.folder} exists; name a new folder")
    key = {}
    for task in shared:
        runs = {args.first: first[task.name], args.second: second[task.name]}
        key[task.name] = review.write_pair(task, runs, args.folder / task.name)
    print(json.dumps(key, indent=2))


def absolute(text: str) -> Path:
    return Path(text).resolve()


def label(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text):
        raise argparse.ArgumentTypeError("use letters, digits, dots and dashes, and start with a letter or a digit")
    return text


def price(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(description=__doc__)
    top.add_argument("--home", type=absolute, default=HOME, help="holds the built tasks and the runs [%(default)s]")
    commands = top.add_subparsers(required=True)

    command = commands.add_parser("build", help="fetch each task, install its tools and prove its hidden tests")
    command.add_argument("--only", action="append", metavar="TASK", help="repeatable")
    command.add_argument("--tasks", type=absolute, default=TASKS, metavar="DIR", help="another folder of task files")
    command.add_argument("--mirrors", type=absolute, metavar="DIR", help="fetch from DIR/OWNER+NAME/repo")
    command.set_defaults(do=build_tasks)

    command = commands.add_parser("run", help="run and grade each built task; flags after -- go to caveman")
    command.add_argument("label", type=label, help="a name for this set of runs")
    command.add_argument("--only", action="append", metavar="TASK", help="repeatable")
    command.add_argument("--binary", default=os.environ.get("CAVEMAN_BINARY", "dist/caveman"), help="[%(default)s]")
    command.set_defaults(do=run_tasks)

    command = commands.add_parser("report", help="print each run's grade and bill, and each label's total")
    unit = "for a million uncached input tokens, which sets the unit [%(default)s]"
    command.add_argument("--input-price", type=price, default=INPUT_PRICE, metavar="DOLLARS", help=unit)
    command.add_argument("--json", action="store_true")
    command.set_defaults(do=report)

    command = commands.add_parser("pairs", help="write two labels' patches side by side, unnamed, and print the key")
    command.add_argument("first", type=label)
    command.add_argument("second", type=label)
    command.add_argument("folder", type=absolute)
    command.set_defaults(do=pairs)
    return top


def main() -> None:
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    args = parser().parse_args(words[:end])
    args.flags = words[end + 1 :]
    try:
        args.do(args)
    except (TrialError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
