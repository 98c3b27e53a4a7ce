"""Give an agent scripted work through a loopback provider, and report what it would be billed."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

import agents
import recorded
from billing import TARIFFS, Tariff, cacheable
from provider import Provider
from tasks import SMALL, Task
from wire import Prompt, Reply

USAGE = {"fresh": "fresh", "cache_read": "read", "cache_write": "written", "output": "output"}
DEADLINE = 300  # seconds for one run
# Side requests get this: as long as a real summary, and of no use to any later step.
SIDE_REPLY = "\n".join(
    f"{heading}:\n" + "- Looked through the project, changed the relevant code and ran the checks again.\n" * 6
    for heading in ("Done", "File state", "To do")
)


@dataclass
class Result:
    task: str
    ok: bool
    requests: int
    tokens: int  # input tokens, cached or not
    cached: int
    context_bill: float  # all input, and the output of side requests
    output_bill: float  # the scripted replies
    needs: int
    missed: list[str]
    first_tokens: int
    startup_ms: float
    rss_mb: float
    cacheable: int  # the most that these requests could have read from the cache
    usage: dict[str, int]  # the provider's counts for the turns
    claimed: dict[str, int] | None  # caveman's own, when it is run with --json
    problem: str = ""


@dataclass
class Model:
    """Plays the task's steps in order, and notes what each needed and could not see."""

    agent: str
    task: Task
    project: Path
    position: int = 0
    missed: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def __call__(self, prompt: Prompt) -> Reply:
        if prompt.purpose != "turn":
            return Reply("A title" if self.agent == "opencode" else SIDE_REPLY)
        visible = "\n".join(prompt.texts())
        self.faults += [f"{self.position}: {fault}" for fault in self._faults(prompt, visible)]
        self.position += 1
        if self.position > len(self.task.steps):
            return agents.answer(self.agent, self.task.answer)
        step = self.task.steps[self.position - 1]
        for need, lines in sorted(step.needs.items()):
            if not any(_shows(visible, line) for line in lines):
                self.missed.append(f"{self.position}: {need}")
        step.stage(self.project)
        return Reply(step.text, [agents.call(self.agent, step, self.project, prompt)])

    def _faults(self, prompt: Prompt, visible: str) -> Iterator[str]:
        """Savings that would leave a real model unable to work."""
        recent = self.task.steps[: self.position][-3:]
        if not prompt.texts("tool"):
            yield "no tools"
        if not all(_shows(visible, word) for word in self.task.request.split()):
            yield "task dropped"
        if not all(_shows(visible, step.text.strip()) for step in recent):
            yield "the model's own words dropped"
        if any(call.endswith(" {}") for call in prompt.texts("call")):
            yield "arguments dropped"
        if recent and not recent[-1].happened(self.project):
            yield "the step did not happen"
        if recent and not _shows(visible, recent[-1].verdict):
            yield "the output's last line dropped"


def _shows(prompt: str, need: str) -> bool:
    escaped = json.dumps(need)[1:-1]  # some agents wrap tool output in JSON
    html_safe = escaped.translate({ord(c): f"\\u{ord(c):04x}" for c in "<>&'"})
    return need in prompt or escaped in prompt or html_safe in prompt


def measure(agent: str, tariff: Tariff, task: Task) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        project, home, log = Path(scratch, "project"), Path(scratch, "home"), Path(scratch, "log")
        project.mkdir()
        home.mkdir()
        task.setup(project)
        subprocess.run(["git", "init", "-q"], cwd=project, check=True)
        model = Model(agent, task, project)
        with Provider(tariff, model) as provider, log.open("w") as sink:
            argv, env = agents.command(agent, task, provider, home)
            started = time.monotonic()
            child = subprocess.Popen(
                argv, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, start_new_session=True
            )
            watchdog = threading.Timer(DEADLINE, os.killpg, (child.pid, signal.SIGKILL))
            watchdog.start()
            peak_kb = 0
            while child.poll() is None:
                peak_kb = max(peak_kb, peak_memory_kb(child.pid))
                time.sleep(0.005)
            watchdog.cancel()
        finished = model.position == len(task.steps) + 1
        faults = provider.rejected + model.faults
        ok = finished and child.returncode == 0 and not faults and task.check(project)
        problem = f"exit {child.returncode} after {model.position} turns {faults[:4]} {log.read_text()[-300:]}"
        reports = [json.loads(line) for line in log.read_text().splitlines() if line.startswith('{"run":')]
    every = provider.exchanges
    turns = [exchange for exchange in every if exchange.prompt.purpose == "turn"]
    scripted = sum(exchange.usage.output for exchange in turns)
    side = sum(exchange.usage.output for exchange in every) - scripted
    return Result(
        task=task.name,
        ok=ok,
        requests=len(every),
        tokens=sum(exchange.usage.input for exchange in every),
        cached=sum(exchange.usage.read for exchange in every),
        context_bill=sum(tariff.input_cost(exchange.usage) for exchange in every) + side * tariff.output,
        output_bill=scripted * tariff.output,
        needs=sum(len(step.needs) for step in task.steps),
        missed=model.missed,
        first_tokens=turns[0].usage.input if turns else 0,
        startup_ms=1000 * (turns[0].arrived - started) if turns else 0,
        rss_mb=peak_kb / 1024,
        cacheable=cacheable(tariff, [exchange.prompt for exchange in every]),
        usage={name: sum(getattr(turn.usage, part) for turn in turns) for name, part in USAGE.items()},
        claimed={name: reports[0]["usage"][name] for name in USAGE} if reports else None,
        problem="" if ok else problem,
    )


def peak_memory_kb(pid: int) -> int:
    """Peak memory of the agent itself, without the commands that it runs."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def total(results: list[Result]) -> dict[str, float]:
    tokens = sum(r.tokens for r in results)
    return {
        "runs": len(results),
        "ok": sum(r.ok for r in results),
        "tokens": tokens,
        "context_bill": round(sum(r.context_bill for r in results)),
        "output_bill": round(sum(r.output_bill for r in results)),
        "cache_hit": round(sum(r.cached for r in results) / max(tokens, 1), 4),
        "cache_use": round(sum(r.cached for r in results) / max(sum(r.cacheable for r in results), 1), 4),
        "true_usage": sum(r.claimed == r.usage for r in results),
        "recall": round(1 - sum(len(r.missed) for r in results) / max(sum(r.needs for r in results), 1), 4),
        "first_tokens": median(r.first_tokens for r in results),
        "startup_ms": round(median(r.startup_ms for r in results), 1),
        "rss_mb": round(max(r.rss_mb for r in results), 1),
    }


def suite(name: str) -> list[Task]:
    if name == "small":
        return SMALL
    place = Path(name)
    if not place.exists():
        sys.exit(f"--suite must be `small`, or a file or folder of recorded runs; {name} does not exist")
    return [recorded.load(path) for path in (sorted(place.glob("*.json")) if place.is_dir() else [place])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", help=f"the caveman binary, with any flags, or one of: {', '.join(agents.PEERS)}")
    parser.add_argument("--suite", default="small", help="small, or a file or folder of recorded runs")
    parser.add_argument("--tariff", default="anthropic", choices=TARIFFS)
    parser.add_argument("--json", action="store_true", help="print every run's result, misses included")
    args = parser.parse_args()
    if args.agent in agents.PEERS and "METER_ISOLATED" not in os.environ:
        isolated = 'ip link set lo up && METER_ISOLATED=1 exec "$@"'  # peers get loopback and nothing else
        os.execvp("unshare", ["unshare", "-n", "sh", "-c", isolated, "sh", sys.executable, *sys.argv])
    socket.setdefaulttimeout(DEADLINE)
    results = []
    for task in suite(args.suite):
        results.append(r := measure(args.agent, TARIFFS[args.tariff], task))
        figures = f"{r.requests:3} requests {r.tokens:9,} tokens {r.context_bill:9,.0f} bill {len(r.missed):3} missed"
        print(f"{r.task:44.44}{figures} {r.problem}", file=sys.stderr)
    print(json.dumps({"total": total(results)} | ({"runs": list(map(asdict, results))} if args.json else {})))
    sys.exit(0 if all(r.ok for r in results) else 1)


if __name__ == "__main__":
    main()
