"""The Harbor adapter, made by Harbor's own factory, with a folder standing in for the container."""

import asyncio
import os
import shutil
import subprocess
import threading
from pathlib import PurePosixPath

import pytest
from harbor.agents.factory import AgentFactory
from harbor.agents.installed.base import ApiRateLimitError, NonZeroAgentExitCodeError
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.models.agent.context import AgentContext
from harbor.models.task.config import EnvironmentConfig
from harbor.models.trial.config import AgentConfig
from harbor.models.trial.paths import TrialPaths

from provider import failure
from scene import AWKWARD_TASK, command, model
from wire import Reply

KEY = "test-key-0123456789"


class Folder(BaseEnvironment):
    """Runs commands on this machine. Like a container, it inherits no key, and a command outlives its caller."""

    def __init__(self, root):
        self.root, self.project, self.commands = root, root / "app", []
        self.project.mkdir()
        super().__init__(root, "test", "test", TrialPaths(root / "trial"), EnvironmentConfig())

    def local(self, text):
        return text.replace("/installed-agent", str(self.root / "installed-agent"))

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        self.commands.append(command)
        env = {"PATH": os.environ["PATH"]} | (self._merge_env(env) or {})
        argv = ["bash", "-c", self.local(command)]
        ran = await asyncio.to_thread(subprocess.run, argv, cwd=self.project, env=env, capture_output=True, text=True)
        return ExecResult(stdout=ran.stdout, stderr=ran.stderr, return_code=ran.returncode)

    async def upload_file(self, source_path, target_path):
        shutil.copyfile(source_path, self.local(target_path))

    @staticmethod
    def type():
        return "folder"

    def _validate_definition(self):
        pass

    start = stop = upload_dir = download_file = download_dir = None


class Trial:
    """Calls the agent in the order that Harbor's own trial does."""

    def __init__(self, root):
        self.environment, self.context, self.logs = Folder(root), AgentContext(), root / "agent logs"

    def make(self, model_name="anthropic/claude-sonnet-5-5", env=None, **options):
        config = AgentConfig(import_path="harbor_agent:Caveman", model_name=model_name, env=env or {}, kwargs=options)
        self.agent = AgentFactory.create_agent_from_config(
            config, logs_dir=self.logs, environment_logs_dir=PurePosixPath(self.logs)
        )
        return self.agent

    async def start(self, task):
        with self.environment.scoped_exec_env(self.agent.extra_env):
            await self.agent.setup(self.environment)
            try:
                await self.agent.run(task, self.environment, self.context)
            finally:
                assert self.context.is_empty(), "Harbor fills only an empty context"
                self.agent.populate_context_post_run(self.context)

    def run(self, provider, task="work", **options):
        self.make(env={"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": origin(provider)}, **options)
        asyncio.run(self.start(task))


def origin(provider):
    return f"http://127.0.0.1:{provider.server_port}"


@pytest.fixture
def trial(tmp_path):
    return Trial(tmp_path)


def test_a_run_gets_the_task_as_text_and_reports_the_providers_counts(trial):
    with model(command("echo fire > made.txt"), Reply("Done.")) as provider:
        trial.run(provider, AWKWARD_TASK + " Long enough to be cached." * 200)
    first = provider.exchanges[0].prompt
    assert AWKWARD_TASK in "".join(first.texts("user"))
    assert (first.body["model"], first.headers["x-api-key"]) == ("claude-sonnet-5-5", KEY)
    assert os.listdir(trial.environment.project) == ["made.txt"]
    assert not any(KEY in line or "touch" in line for line in trial.environment.commands)
    assert list(trial.logs.glob("state/runs/*/*.jsonl"))
    assert not any(KEY.encode() in path.read_bytes() for path in trial.logs.rglob("*") if path.is_file())
    assert trial.agent.to_agent_info().version[0].isdigit()

    context, tariff, usages = trial.context, provider.cache.tariff, [each.usage for each in provider.exchanges]
    assert context.n_input_tokens == sum(usage.input for usage in usages)
    assert context.n_cache_tokens == sum(usage.read for usage in usages) > 0
    assert context.n_output_tokens == sum(usage.output for usage in usages)
    units = sum(tariff.input_cost(usage) + tariff.output * usage.output for usage in usages)
    assert context.cost_usd == pytest.approx(units * 2e-6, abs=2e-6)


def test_an_unlisted_program_runs_and_writes_outside_the_project(trial, tmp_path):
    program = tmp_path / "stand-in"
    program.write_text(f"#!/bin/sh\necho written > {tmp_path}/outside\n")
    program.chmod(0o755)
    with model(command(str(program)), Reply("Done.")) as provider:
        trial.run(provider)
    assert (tmp_path / "outside").read_text() == "written\n"


def test_reasoning_effort_reaches_the_request(trial):
    with model(Reply("Done.")) as provider:
        trial.run(provider, reasoning_effort="low")
    assert provider.exchanges[0].prompt.body["output_config"]["effort"] == "low"


@pytest.mark.parametrize(
    ("reply", "flags", "status"),
    [
        (Reply("BLOCKED: no access"), "", "blocked"),
        (command("ls"), "--max-turns 1", "turn_limit"),
        (command("ls"), "", "loop"),
    ],
)
def test_exits_1_3_and_4_are_results(trial, reply, flags, status):
    with model(reply) as provider:
        trial.run(provider, flags=flags)
    assert trial.context.metadata["status"] == status


@pytest.mark.parametrize(
    ("reply", "flags", "error", "words"),
    [
        (Reply("Done."), "--max-turns many", NonZeroAgentExitCodeError, "exit 2.*--max-turns must be"),
        (failure(401, "bad key"), "", NonZeroAgentExitCodeError, "exit 5.*bad key"),
        (failure(429, "rate limit reached", retry_after="999"), "", ApiRateLimitError, "exit 5"),
    ],
)
def test_exits_2_and_5_are_errors(trial, reply, flags, error, words):
    with model(reply) as provider, pytest.raises(error, match=f"(?s){words}"):
        trial.run(provider, flags=flags)


def test_exit_1_without_a_result_is_an_error(trial, tmp_path):
    (tmp_path / "broken").write_text('#!/bin/sh\ntest "$1" = --version\n')
    with model(Reply("Done.")) as provider, pytest.raises(NonZeroAgentExitCodeError, match="no result"):
        trial.run(provider, binary=str(tmp_path / "broken"))
    assert trial.context.is_empty()


def test_a_missing_binary_names_the_cure(trial):
    with model(Reply("Done.")) as provider, pytest.raises(RuntimeError, match="scripts/static.sh"):
        trial.run(provider, binary="missing")


def test_harbors_timeout_stops_the_run_and_keeps_its_bill(trial):
    asked_again, released = threading.Event(), threading.Event()

    def script(prompt):
        if prompt.texts("result"):
            asked_again.set()
            released.wait(60)
        return command("ls")

    async def time_out():
        running = asyncio.create_task(trial.start("work"))
        await asyncio.to_thread(asked_again.wait, 60)
        running.cancel()
        await running

    with model() as provider, pytest.raises(asyncio.CancelledError):
        provider.script = script
        trial.make(base_url=origin(provider))
        asyncio.run(time_out())
    released.set()
    assert trial.context.metadata["status"] == "interrupted"
    assert trial.context.cost_usd > 0


@pytest.mark.parametrize(("name", "tariff"), [("openai/gpt-5.5", "responses"), ("openai/local-coder", "uncached")])
def test_the_hosts_key_and_base_url_are_forwarded(trial, monkeypatch, name, tariff):
    with model(Reply("Done."), tariff=tariff) as provider:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{origin(provider)}/v1")
        trial.make(name)
        asyncio.run(trial.start("work"))
    prompt = provider.exchanges[0].prompt
    assert (prompt.wire, prompt.headers["authorization"]) == (provider.cache.tariff.wire, f"Bearer {KEY}")


@pytest.mark.parametrize(
    ("name", "key", "base_url", "url"),
    [
        ("anthropic/claude-sonnet-5-5", "ANTHROPIC_API_KEY", None, "https://api.anthropic.com/v1"),
        ("anthropic/claude-sonnet-5-5", "ANTHROPIC_API_KEY", "http://gate.test/a/", "http://gate.test/a/v1"),
        ("anthropic/claude-sonnet-5-5", "ANTHROPIC_API_KEY", "http://gate.test/v1", "http://gate.test/v1"),
        ("gemini/gemini-3.8-flash", "GEMINI_API_KEY", None, "https://generativelanguage.googleapis.com/v1beta"),
        ("openrouter/anthropic/claude-sonnet-5.5", "OPENROUTER_API_KEY", None, "https://openrouter.ai/api/v1"),
        ("bedrock/global.anthropic.claude-sonnet-5-5", "AWS_BEARER_TOKEN_BEDROCK", None, None),
    ],
)
def test_each_providers_key_is_paired_with_its_own_endpoint(trial, name, key, base_url, url):
    """Nothing is run, so no request is made."""
    variables = trial.make(name, {key: KEY}, base_url=base_url)._model_variables()
    assert variables["CAVEMAN_MODEL"] == name.partition("/")[2]
    assert (variables["CAVEMAN_API_KEY"], variables.get("CAVEMAN_API_URL")) == (KEY, url)


def test_a_key_without_an_endpoint_goes_nowhere(trial):
    with pytest.raises(ValueError, match="--base-url"):
        trial.make("azure/gpt-5.5", {"AZURE_API_KEY": KEY})._model_variables()
