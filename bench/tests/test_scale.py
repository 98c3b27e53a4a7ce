"""bench/scale.py still runs. Its figures are a benchmark's, and no test judges them."""

import subprocess
import sys
from pathlib import Path


def test_every_figure_is_printed_for_both_projects(binary):
    script = Path(__file__).parents[1] / "scale.py"
    table = subprocess.check_output(
        [sys.executable, script, binary, "--files=60", "--think=0", "--rounds=1"], text=True
    )
    head, _, *rows = table.splitlines()
    assert head == "| | 20 files | 60 files |"
    assert rows and all(row.count(" | ") == 2 for row in rows)
