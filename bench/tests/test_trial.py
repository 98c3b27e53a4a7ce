"""bench/trial.py, on a tiny repository with a scripted model."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from provider import failure
from scene import AWKWARD_TASK, command, commit, git, model, write
from wire import Reply

BENCH = Path(__file__).parents[1]
FIX = (command("sed -i s/-/+/ add.sh"), write("notes/new.txt", "fixed\n"), Reply("Fixed."))
CHEAT = (command("echo true > test.sh"), Reply("The tests pass."))


class Trials:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "trials home"
        self.upstream = folder / "mirrors/owner+tiny/repo"
        parent = commit(self.upstream, {"add.sh": "echo $(($1 - $2))\n", "test.sh": "same $(sh add.sh 2 0) 2\n"})
        fix = commit(self.upstream, {"add.sh": "echo $(($1 + $2))\n", "test.sh": "same $(sh add.sh 2 3) 5\n"})
        commit(self.upstream, {"later.txt": "neither commit is a branch's tip\n"})
        self.spec = {
            "repo": "owner/tiny",
            "url": self.upstream.as_uri(),
            "parent_commit": parent,
            "fix_commit": fix,
            "env": {"PATH_PREFIX": "$TASK/bin"},
            "setup": """mkdir bin node_modules_store && touch node_modules_store/lib.js &&
                printf '#!/bin/sh\\ntest "$1" = "$2"' > bin/same && chmod +x bin/same""",
            "hidden_files": ["test.sh"],
            "test": "test -f node_modules/lib.js && sh test.sh",
            "task": AWKWARD_TASK,
        }

    def __call__(self, *args, code=0, **env):
        argv = [sys.executable, BENCH / "trial.py", "--home", self.home, *args]
        ran = subprocess.run(argv, env=os.environ | env, capture_output=True, text=True, check=False)
        assert ran.returncode == code, ran.stderr
        assert "Traceback" not in ran.stderr
        return ran

    def build(self, *args, name="tiny", code=0, **changes):
        (self.folder / f"{name}.json").write_text(json.dumps(self.spec | changes))
        return self("build", "--tasks", self.folder, "--only", name, *args, code=code)

    def run(self, label, replies, *args, code=0, name="claude-sonnet-5-5"):
        with model(*replies) as provider:
            self("run", label, *args, code=code, API_URL=provider.url, MODEL=name)
        return provider

    def report(self, *args):
        return {(row["label"], row["task"]): row for row in json.loads(self("report", "--json", *args).stdout)}


@pytest.fixture
def trials(tmp_path):
    return Trials(tmp_path)


def test_a_fix_is_solved_and_priced_as_the_provider_billed_it(trials):
    trials.build(task=AWKWARD_TASK + " Long enough to be cached." * 200)
    provider = trials.run("fix", FIX)
    assert AWKWARD_TASK in "".join(provider.exchanges[0].prompt.texts("user"))
    tariff, usages = provider.cache.tariff, [exchange.usage for exchange in provider.exchanges]
    assert any(usage.read for usage in usages)
    units = sum(tariff.input_cost(usage) + tariff.output * usage.output for usage in usages)
    row = trials.report()["fix", "tiny"]
    assert (row["status"], row["solved"], row["turns"]) == ("done", 1, 3)
    assert row["units"] == pytest.approx(units, abs=1)
    assert row["cost_usd"] == pytest.approx(units * 2e-6, abs=2e-6)
    assert trials.report("--input-price", "4")["fix", "tiny"]["units"] == pytest.approx(units / 2, abs=1)
    assert f"| fix | total |  | 1/1 | 3 | {row['cost_usd']:.4f} | {row['units']:,} |" in trials("report").stdout


def test_the_run_sees_neither_the_fix_nor_the_hidden_tests_and_cannot_pass_by_editing_them(trials):
    trials.build()
    look = command("cat test.sh; git log --all --format=%s")
    results = trials.run("cheat", (look, *CHEAT)).exchanges[-1].prompt.texts("result")
    assert "add.sh 2 0" in results[0] and "A commit" not in results[0]
    assert (trials.home / "runs/cheat/tiny/tree/test.sh").read_text() == "true\n"
    assert trials.report()["cheat", "tiny"]["solved"] == 0


def test_flags_reach_caveman_and_a_run_at_its_limit_is_graded(trials):
    trials.build()
    trials.run("short", FIX, "--", "--max-turns", "1")
    row = trials.report()["short", "tiny"]
    assert (row["status"], row["solved"]) == ("turn_limit", 1)


def test_a_provider_error_is_no_result_and_a_finished_task_is_not_paid_for_again(trials):
    trials.build()
    trials.run("fix", [failure(401, "bad key")], code=1)
    assert "no finished run" in trials("report", code=1).stderr
    trials.run("fix", FIX)
    assert not trials.run("fix", FIX).exchanges


def test_a_total_sums_its_tasks_and_is_unknown_if_one_price_is(trials):
    trials.build()
    trials.build(name="twin")
    trials.run("both", FIX)
    trials.run("mixed", FIX, "--only", "tiny")
    trials.run("mixed", FIX, name="unpriced")
    rows = trials.report()
    total = rows["both", "total"]
    assert (total["runs"], total["solved"], total["turns"]) == (2, 1, 4)
    assert total["cost_usd"] == pytest.approx(rows["both", "tiny"]["cost_usd"] + rows["both", "twin"]["cost_usd"])
    assert rows["mixed", "tiny"]["units"] and rows["mixed", "total"]["units"] is None
    assert "| mixed | total |  | 2/2 | 6 | unknown | unknown |" in trials("report").stdout


def test_pairs_name_no_label_and_the_key_tells_them_apart(trials):
    trials.build()
    committed = command("git add -A && git -c user.name=a -c user.email=a@example.com commit -qm mine")
    trials.run("label-one", (*FIX[:-1], committed, FIX[-1]), "--", "--allow", "git")
    assert git(trials.home / "runs/label-one/tiny/tree", "log", "-1", "--format=%s") == "mine"
    trials.run("label-two", CHEAT)
    key = json.loads(trials("pairs", "label-one", "label-two", trials.folder / "review").stdout)["tiny"]
    pair = trials.folder / "review/tiny"
    assert not any(b"label-" in path.read_bytes() for path in pair.rglob("*") if path.is_file())
    changed = {label: git(pair / "base", "apply", "--numstat", f"../{side}.diff") for side, label in key.items()}
    assert changed == {"label-one": "1\t1\tadd.sh\n1\t0\tnotes/new.txt", "label-two": "1\t1\ttest.sh"}
    git(pair / "base", "apply", "../A.diff", "../B.diff")
    assert "exists" in trials("pairs", "label-one", "label-two", trials.folder / "review", code=1).stderr


def test_a_mirror_stands_in_for_the_url(trials):
    missing = (trials.folder / "missing").as_uri()
    trials.build(url=missing, code=1)
    trials.build("--mirrors", trials.folder / "mirrors", url=missing)


@pytest.mark.parametrize(("test", "fault"), [("true", "pass without the fix"), ("false", "fail with the fix")])
def test_a_task_whose_tests_prove_nothing_is_not_built(trials, test, fault):
    assert fault in trials.build(test=test, code=1).stderr
    assert "run `build` first" in trials("run", "any", code=1).stderr


def test_bad_arguments_are_explained(trials):
    trials.build()
    assert "not one of tiny" in trials("run", "any", "--only", "other", code=1).stderr
    assert "--binary" in trials("run", "any", "--binary", "/missing", code=1).stderr
    assert "two different labels" in trials("pairs", "a", "b", trials.folder / "review", code=1).stderr
    trials("run", "../up", code=2)
    trials("report", "--input-price", "0", code=2)


def test_each_shipped_task_names_its_source_and_licence(trials):
    specs = [json.loads(path.read_text()) for path in BENCH.glob("trials/tasks/*.json")]
    assert len(specs) == 8
    for spec in specs:
        assert spec.keys() >= {*trials.spec, "licence"}
        assert spec["repo"] in spec["url"]
        assert re.fullmatch("[0-9a-f]{80}", spec["parent_commit"] + spec["fix_commit"])
