"""Time caveman's own work: between turns, as runs and outputs grow, and with the sandbox on and off."""

import argparse
import os
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from billing import TARIFFS
from provider import Provider, Raw
from wire import Call, Prompt, Reply, Usage, encode


class Timed(Provider):
    """Notes the time from the end of each reply to the arrival of the next request, which leaves the meter's out."""

    def __init__(self, calls: list[Call]) -> None:
        super().__init__(TARIFFS["anthropic"], self.next_reply)
        self.calls = iter(calls)
        self.spans: list[tuple[float, float]] = []

    def next_reply(self, prompt: Prompt) -> Raw:
        call = next(self.calls, None)
        reply = Reply(calls=[call]) if call else Reply("Done.")
        # Counting tokens would take longer than all that is timed here.
        usage = Usage(read=sum(map(len, prompt.texts())) // 4, output=20)
        return Raw(200, [b"".join(encode(prompt, reply, usage, len(self.spans))[1])])

    def answer(self, path: str, body: bytes, headers: dict[str, str]) -> Raw:
        arrived = time.monotonic()
        raw = super().answer(path, body, headers)
        self.spans.append((arrived, time.monotonic()))
        return raw


def gaps(binary: str, calls: list[Call], files: dict[str, str], *flags: str) -> list[float]:
    """Milliseconds that one run spent between its turns."""
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as home, Timed(calls) as provider:
        for name, text in files.items():
            Path(project, name).write_text(text)
        env = {"PATH": os.environ["PATH"], "HOME": home, "API_URL": provider.url, "MODEL": provider.cache.tariff.model}
        # Turns to spare, since an answer on the last one is taken for a summary of unfinished work.
        command = [binary, f"--max-turns={len(calls) + 5}", "--allow=sh", *flags, "work"]
        ran = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, check=True)
    # A call that failed would be timed as a fast one.
    if "\n-> " in ran.stderr:
        raise SystemExit(ran.stderr)
    return [1000 * (after[0] - before[1]) for before, after in pairwise(provider.spans)]


def reads(binary: str, turns: int) -> list[float]:
    files = {f"f{n}.js": "".join(f"const value{n}_{k} = compute({k});\n" for k in range(60)) for n in range(turns)}
    return gaps(binary, [Call("read_file", {"path": name}) for name in files], files)


def output(binary: str, megabytes: float) -> float:
    line = "test suite::case_{0:07} ... ok\nstep {0:07} of the report\n"
    log = "".join(map(line.format, range(int(megabytes * 1e6) // len(line.format(0)))))
    files = {"log": log, "report.sh": "cat log; echo 'error: the end'"}
    return gaps(binary, [Call("run_command", {"command": "sh report.sh"})], files)[0]


def command(binary: str, sandbox: str) -> float:
    calls = [Call("run_command", {"command": f"echo {n}"}) for n in range(50)]
    return median(gaps(binary, calls, {}, f"--sandbox={sandbox}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath, help="the caveman binary")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is the median of these [%(default)s]")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds starts at 1")
    binary, rounds = args.binary, range(args.rounds)
    for turns in (20, 200):
        runs = [reads(binary, turns) for _ in rounds]
        print(
            f"{turns} reads of 2 kB: {median(map(median, runs)):.2f} ms a turn, {median(map(sum, runs)):.0f} ms in all"
        )
    for megabytes in (0.05, 0.5, 5, 50):
        print(f"a command that prints {megabytes} MB: {median(output(binary, megabytes) for _ in rounds):.0f} ms")
    for sandbox in ("off", "require"):
        print(f"`echo` with --sandbox {sandbox}: {median(command(binary, sandbox) for _ in rounds):.2f} ms a turn")


if __name__ == "__main__":
    main()
