import os
from pathlib import Path

import pytest

# Harbor imports litellm, which would otherwise download a price list.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["HARBOR_TELEMETRY"] = "0"


@pytest.fixture(scope="session")
def binary():
    path = Path(os.environ.get("CAVEMAN_BINARY") or Path(__file__).parents[2] / "dist/caveman").resolve()
    assert path.is_file(), f"{path} is missing; run scripts/static.sh, or set CAVEMAN_BINARY"
    return path


@pytest.fixture(autouse=True)
def bare_environment(binary, monkeypatch, tmp_path):
    """No test sees the keys, endpoints or settings of whoever runs it."""
    for name in set(os.environ) - {"PATH", "LITELLM_LOCAL_MODEL_COST_MAP", "HARBOR_TELEMETRY"}:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CAVEMAN_BINARY", str(binary))
