"""Measure what the size of a project costs caveman: at the start, for each command, in memory and on disk."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

import generated
from meter import peak_memory_kb
from provider import Raw
from speed import Timed
from wire import Call, Prompt

SMALL = 20  # files
LATER_COMMANDS = 5
POLL = 0.02  # seconds between readings of the peak memory


class Thinking(Timed):
    """Waits before each reply as a model would, which is time that caveman can use."""

    def __init__(self, calls: list[Call], seconds: float) -> None:
        super().__init__(calls)
        self.seconds = seconds
        self.pid = 0
        self.peaks_kb: list[int] = []

    def next_reply(self, prompt: Prompt) -> Raw:
        self.peaks_kb.append(peak_memory_kb(self.pid))
        time.sleep(self.seconds)
        return super().next_reply(prompt)


@dataclass
class Run:
    first_ms: float
    first_mb: float
    gaps_ms: list[float]
    peak_mb: float
    state_bytes: int
    files_changed: list[str]
    prompts: list[Prompt]


def run(binary: str, project: Path, task: str, calls: list[Call], think: float) -> Run:
    """Each run starts with an empty state directory."""
    with tempfile.TemporaryDirectory() as home, Thinking(calls, think) as provider, tempfile.TemporaryFile() as log:
        state = Path(home, "state")
        env = {"PATH": os.environ["PATH"], "HOME": home, "API_URL": provider.url, "MODEL": provider.cache.tariff.model}
        command = [binary, "--json", "--allow=sh", f"--state-dir={state}", task]
        # The lock holds a first request back until the provider knows whose memory to read.
        with provider.lock:
            started = time.monotonic()
            child = subprocess.Popen(command, cwd=project, env=env, stdout=subprocess.PIPE, stderr=log)
            provider.pid = child.pid
        peak_kb = 0
        while child.poll() is None:
            peak_kb = max(peak_kb, peak_memory_kb(child.pid))
            time.sleep(POLL)
        result = json.loads(child.communicate()[0])
        if child.returncode != 0:
            raise SystemExit(f"caveman exited {child.returncode}: {result['reason']}")
        return Run(
            first_ms=1000 * (provider.spans[0][0] - started),
            first_mb=provider.peaks_kb[0] / 1024,
            gaps_ms=[1000 * (after[0] - before[1]) for before, after in pairwise(provider.spans)],
            peak_mb=max(peak_kb, *provider.peaks_kb) / 1024,
            state_bytes=sum(path.stat().st_size for path in state.rglob("*") if path.is_file()),
            files_changed=result["files_changed"],
            prompts=[exchange.prompt for exchange in provider.exchanges],
        )


def work(binary: str, project: Path, think: float) -> Run:
    """Commands that change nothing, then one that changes a file. As scripts, none can be known to be harmless."""
    lines = [f"sh check.sh {number}" for number in range(1 + LATER_COMMANDS)] + ["sh change.sh"]
    target = project / generated.TARGET
    before = target.read_text()
    ran = run(binary, project, generated.MATCHING_TASK, [Call("run_command", {"command": x}) for x in lines], think)
    # A command that was refused would be timed as a fast one.
    checks = [result for result in ran.prompts[-1].texts("result") if "checked" in result]
    if len(checks) != 1 + LATER_COMMANDS or target.read_text() == before:
        raise SystemExit(f"a command did not run: {ran.prompts[-1].texts('result')}")
    target.write_text(before)
    generated.settle(project)
    return ran


def git_status_ms(project: Path) -> float:
    started = time.monotonic()
    generated.git(project, "status", "--porcelain")
    return 1000 * (time.monotonic() - started)


def measure(binary: str, project: Path, think: float) -> dict[str, float]:
    unmatched = run(binary, project, generated.UNMATCHED_TASK, [], think)
    status_ms = median(git_status_ms(project) for _ in range(5))
    worked = work(binary, project, think)
    return {
        "First request, no word matches (ms)": unmatched.first_ms,
        "Peak memory by then, no word matches (MB)": unmatched.first_mb,
        "First request, words match (ms)": worked.first_ms,
        "Peak memory by then, words match (MB)": worked.first_mb,
        "The outline names the right file (1 is yes)": generated.TARGET in "".join(worked.prompts[0].texts()),
        "`git status` (ms)": status_ms,
        "First command (ms)": worked.gaps_ms[0],
        "Later commands, median (ms)": median(worked.gaps_ms[1:-1]),
        "A command that changes one file (ms)": worked.gaps_ms[-1],
        "That file is in `files_changed` (1 is yes)": worked.files_changed == [generated.TARGET],
        "Peak memory of the run (MB)": worked.peak_mb,
        "Left in the state directory (bytes)": worked.state_bytes,
    }


def medians(binary: str, files: int, think: float, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as project:
        generated.repository(Path(project), files)
        measured = [measure(binary, Path(project), think) for _ in range(rounds)]
    return {name: median(figures[name] for figures in measured) for name in measured[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath, help="the caveman binary")
    parser.add_argument("--files", type=int, default=100_000, help="in the large project [%(default)s]")
    parser.add_argument("--think", type=float, default=2, metavar="SECONDS", help="before each reply [%(default)s]")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of these [%(default)s]")
    args = parser.parse_args()
    if args.files < 1 or args.rounds < 1 or args.think < 0:
        parser.error("--files and --rounds start at 1, and --think at 0")
    small, large = (medians(args.binary, files, args.think, args.rounds) for files in (SMALL, args.files))
    print(f"| | {SMALL} files | {args.files:,} files |\n|---|---:|---:|")
    for name in small:
        digits = 1 if name.endswith(("(ms)", "(MB)")) else 0
        print(f"| {name} | {small[name]:,.{digits}f} | {large[name]:,.{digits}f} |")


if __name__ == "__main__":
    main()
