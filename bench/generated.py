"""Generate a git repository of any number of source files, the same each time."""

import os
import random
import subprocess
import time
from pathlib import Path

VERBS = ("load", "save", "parse", "render", "merge", "validate", "send", "sort", "build", "count", "apply", "find")
NOUNS = ("invoice", "order", "customer", "report", "session", "ticket", "parcel", "ledger", "coupon", "tax", "stock")
LANGUAGES = {
    "py": "def {name}(items, limit):\n    kept = [x for x in items if x > {number}]\n    return kept[:limit]\n\n\n",
    "js": "export function {name}(items, limit) {{\n  return items.filter((x) => x > {number}).slice(0, limit);\n}}\n\n",
    "rs": "pub fn {name}(items: &[u32]) -> usize {{\n    items.iter().filter(|x| **x > {number}).count()\n}}\n\n",
}
DEFINITIONS = 16  # in a file, which makes about 2 kB
FOLDER_SIZE = 50

# The best match for the task. Its other words match definitions in most files, as common words do in a real project.
TARGET = "src/payments/refunds.py"
MATCHING_TASK = "Make prorate_invoice_refund round the tax of an invoice down when it builds the refund for an order"
UNMATCHED_TASK = "Greet me politely"


def repository(project: Path, files: int) -> None:
    chance = random.Random(0)
    for number in range(files - 1):
        folder = number // FOLDER_SIZE
        ending = chance.choice(list(LANGUAGES))
        names = ("_".join([chance.choice(VERBS), *chance.sample(NOUNS, 2)]) for _ in range(DEFINITIONS))
        text = "".join(LANGUAGES[ending].format(name=name, number=number) for name in names)
        _put(project / f"src/area{folder // FOLDER_SIZE}/part{folder}/unit{number}.{ending}", text)
    _put(project / TARGET, LANGUAGES["py"].format(name="prorate_invoice_refund", number=0))
    _put(project / "check.sh", 'echo "checked $1"\n')
    _put(project / "change.sh", f"echo '# changed' >> {TARGET}\n")
    git(project, "init", "-q")
    git(project, "add", "--all")
    # Packed as a clone is, and now, so that no packing goes on in the background of a measurement.
    identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.com")
    git(project, *identity, "-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "-qm", "Generate")
    git(project, "repack", "-adq", "--window=0")
    settle(project)


def settle(project: Path) -> None:
    """Git rereads each file that is as new as its index, so write the index again in a later second."""
    time.sleep(1.1)
    git(project, "update-index", "-q", "--refresh", "--force-write-index")


def git(project: Path, *args: str) -> None:
    # Without HOME, a file monitor in the user's settings cannot flatter `git status`.
    subprocess.run(["git", *args], cwd=project, env={"PATH": os.environ["PATH"]}, stdout=subprocess.DEVNULL, check=True)


def _put(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
