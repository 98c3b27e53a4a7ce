"""bench/speed.py still runs. Its figures are a benchmark's, and no test judges them."""

import subprocess
import sys
from pathlib import Path


def test_every_figure_is_printed(binary):
    script = Path(__file__).parents[1] / "speed.py"
    lines = subprocess.check_output([sys.executable, script, binary, "--rounds=1"], text=True).splitlines()
    assert len(lines) == 8
    assert all(" ms" in line for line in lines)
