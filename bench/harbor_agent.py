"""caveman as an agent for Harbor, which runs benchmarks such as SWE-bench and Terminal-Bench in containers."""

import asyncio
import json
import os
import shlex
from pathlib import Path
from typing import Any

from harbor.agents.agent_auth_resolution import ModelConnectionSpec, ProviderAccess
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.models.agent.context import AgentContext
from pydantic import Field

BINARY = "/installed-agent/caveman"
TASK = "/installed-agent/task.txt"
# The agent worked and gave up, or met a limit: the verifier judges. After any other exit the trial says nothing of it.
RESULTS = (0, 1, 3, 4)
DEFAULTS = {
    "CAVEMAN_SANDBOX": "off",  # the container is the boundary, and tasks install packages and edit /etc
    "CAVEMAN_MAX_TURNS": "100",  # benchmark tasks often take more than caveman's own 20
}
# By Harbor's name for the provider. For the rest, caveman tells the wire from the URL and the model.
WIRES = {"anthropic": "anthropic", "gemini": "gemini", "amazon-bedrock": "bedrock", "openai-responses": "responses"}
# These vendors' SDKs add the version to a base URL, where caveman expects to find it.
VERSIONS = {"anthropic": "/v1", "gemini": "/v1beta"}
STOP_SECONDS = 10


class Options(InstalledAgentOptions):
    binary: str = Field(
        default_factory=lambda: os.environ.get("CAVEMAN_BINARY", "dist/caveman"),
        description="The static binary on this machine, built for the containers' architecture.",
    )
    flags: str = Field(default="", description="Further flags for caveman, quoted as in a shell.")


class Caveman(BaseInstalledAgent):
    options_model = Options
    options: Options
    capabilities = AgentCapabilities(base_url=True, reasoning_effort=True)
    MODEL_CONNECTION = ModelConnectionSpec(
        agent_provider_access=ProviderAccess(["CAVEMAN_API_KEY"], ["CAVEMAN_API_URL"]),
        api_key_destination_names={"default": "CAVEMAN_API_KEY"},
        base_url_destination_names={"default": "CAVEMAN_API_URL"},
        inject_default_base_url=True,
    )

    @staticmethod
    def name() -> str:
        return "caveman"

    def get_version_command(self) -> str:
        return f"{BINARY} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("caveman ")

    async def install(self, environment: BaseEnvironment) -> None:
        if not Path(self.options.binary).is_file():
            raise RuntimeError(f"{self.options.binary} is missing; run scripts/static.sh, or pass --ak binary=PATH")
        await environment.upload_file(self.options.binary, BINARY)
        # Starting it here makes a binary for another architecture a fault of the set-up.
        await self.exec_as_root(environment, f"chmod 755 {BINARY} && {BINARY} --version")

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        env = DEFAULTS | self._model_variables() | {"CAVEMAN_STATE_DIR": str(self.environment_logs_dir / "state")}
        # In a file and on standard input, the task is never shell text or a flag.
        await self._upload_config_text(environment, content=instruction, remote_path=TASK, filename="task.txt")
        command = self._command()
        try:
            ran = await environment.exec(command, env=env)
        except asyncio.CancelledError:
            await self._stop(environment)
            raise
        result = _parse((await environment.exec(f"cat {self._log('result.json')}")).stdout or "")
        if result and ran.return_code in RESULTS:
            return
        # Harbor picks the error's class, and so whether to retry, by its words. The progress log has the model's too.
        cause = result.get("reason") or ran.stderr or "caveman gave no result; see progress.log"
        raise self._classify_exec_error(command, ExecResult(return_code=ran.return_code, stderr=cause))

    def populate_context_post_run(self, context: AgentContext) -> None:
        file = self.logs_dir / "result.json"
        result = _parse(file.read_text() if file.is_file() else "")
        if not result:
            return

        def tokens(*kinds: str) -> int:
            return sum(result[usage][kind] for usage in ("usage", "side_usage") for kind in kinds)

        context.n_input_tokens = tokens("fresh", "cache_read", "cache_write")
        context.n_cache_tokens = tokens("cache_read")
        context.n_output_tokens = tokens("output")
        context.cost_usd = result["cost_usd"]
        context.metadata = {name: result.get(name) for name in ("run", "status", "reason", "turns", "attempts")}

    def _model_variables(self) -> dict[str, str]:
        connection = self.model_connection
        provider, url = connection.provider or "", (connection.execution_base_url or "").rstrip("/")
        if not connection.model_id:
            raise ValueError("name the model, as in --model anthropic/claude-sonnet-5-5")
        # Left to itself, caveman would pick a vendor by the model's name, and send it this provider's key.
        if not url and provider not in WIRES:
            raise ValueError(f"no endpoint is known for {self.model_name}; set its provider's key, or pass --base-url")
        if url and provider in VERSIONS:
            url = url.removesuffix(VERSIONS[provider]) + VERSIONS[provider]
        variables = {
            "CAVEMAN_MODEL": connection.model_id,
            "CAVEMAN_API_KEY": connection.api_key,
            "CAVEMAN_API_URL": url,
            "CAVEMAN_PROVIDER": WIRES.get(provider),
            "CAVEMAN_EFFORT": self.options.reasoning_effort,
            "AWS_REGION": connection.env.get("AWS_REGION"),
        }
        return {name: value for name, value in variables.items() if value}

    def _log(self, name: str) -> str:
        return shlex.quote(str(self.environment_logs_dir / name))

    def _command(self) -> str:
        caveman = shlex.join([BINARY, "--json", "--allow", "*", *shlex.split(self.options.flags), "-"])
        noting_pid = f"""sh -c 'echo $$ > "$0" && exec "$@"' {self._log("pid")}"""
        return f"{noting_pid} {caveman} < {TASK} > {self._log('result.json')} 2> {self._log('progress.log')}"

    async def _stop(self, environment: BaseEnvironment) -> None:
        """Harbor's timeout only stops waiting. On SIGTERM caveman stops spending, and prints its bill so far."""
        printed = f"test -s {self._log('result.json')}"
        wait = f"for _ in $(seq {STOP_SECONDS}); do {printed} && break; sleep 1; done"
        await environment.exec(f'{printed} || {{ kill "$(cat {self._log("pid")})" && {wait}; }}')


def _parse(text: str) -> dict[str, Any]:
    """caveman's JSON, or nothing if it did not live to print it."""
    try:
        result: dict[str, Any] = json.loads(text)
    except ValueError:
        return {}
    return result
