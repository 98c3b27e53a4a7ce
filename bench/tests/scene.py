"""What the tests share: a scripted model, and small git repositories."""

import subprocess
from pathlib import Path

from billing import TARIFFS
from provider import Provider, Raw
from wire import Call, Reply

# It must arrive as it is: not run by a shell, and not read as a flag.
AWKWARD_TASK = "--help 'it' \"so\" $(touch ran) `touch ran`; touch ran\nand $HOME, %s and \\n too: é"


def model(*replies: Reply | Raw, tariff: str = "anthropic") -> Provider:
    """Gives these replies in order, and then the last one for ever."""
    waiting = list(replies)
    return Provider(TARIFFS[tariff], lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0])


def command(line: str) -> Reply:
    return Reply(calls=[Call("run_command", {"command": line})])


def write(path: str, content: str) -> Reply:
    return Reply(calls=[Call("write_file", {"path": path, "content": content})])


def git(folder: Path, *args: str) -> str:
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *args], cwd=folder, text=True).strip()


def commit(folder: Path, files: dict[str, str]) -> str:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q")
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", "A commit")
    return git(folder, "rev-parse", "HEAD")
