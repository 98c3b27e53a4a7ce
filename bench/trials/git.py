"""Get trees from git, and patches from trees."""

import os
import subprocess
import tempfile
from pathlib import Path

# The user's hooks, signing, ignore rules and diff settings must change neither a tree nor a patch.
PLAIN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.devnull}


def _git(*args: str | Path, cwd: Path, **env: str) -> bytes:
    return subprocess.check_output(["git", *args], cwd=cwd, env=os.environ | PLAIN | env)


def fetch(url: str, commits: list[str], store: Path) -> None:
    _git("init", "-q", "--bare", cwd=store)
    # This alone takes the user's settings, which may hold a proxy or a login.
    subprocess.run(["git", "--git-dir", store, "fetch", "-q", "--depth=1", "--", url, *commits], check=True)


def export(store: Path, commit: str, into: Path, *files: str) -> None:
    into.mkdir(parents=True)
    subprocess.run(["tar", "-x"], cwd=into, input=_git("archive", commit, *files, cwd=store), check=True)


def commit_all(tree: Path) -> None:
    """Make the tree a repository of one commit, so that no history gives the fix away."""
    _git("init", "-q", "-b", "main", cwd=tree)
    _git("add", "--all", "--force", cwd=tree)
    _git("-c", "user.name=trial", "-c", "user.email=trial@example.com", "commit", "-qm", "base", cwd=tree)
    (tree / ".git/info").mkdir(exist_ok=True)
    (tree / ".git/info/exclude").write_text("node_modules\n__pycache__\n")


def patch(base: Path, tree: Path) -> bytes:
    """What differs from `base`, whatever the run did to the tree's own repository."""
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_DIR": str(base / ".git"), "GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": f"{scratch}/index"}
        _git("read-tree", "HEAD", cwd=tree, **env)
        # A real `add` would store this run's files in `base`, for later runs to find.
        _git("add", "--all", "--intent-to-add", cwd=tree, **env)
        return _git("diff", "--binary", "HEAD", cwd=tree, **env)
