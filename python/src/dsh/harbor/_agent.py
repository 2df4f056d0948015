"""Installs dsh in Harbor's environment, runs it there, and collects what it leaves."""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, override

import certifi
from harbor.agents.agent_auth_resolution import (
    ModelConnectionSpec,
    ResolvedModelConnection,
    require_api_key_for_default_endpoint,
)
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, ModelNotFoundError, NonZeroAgentExitCodeError
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.models.agent.context import AgentContext
from pydantic import Field

from . import _models, _results
from ._arm import Arm

FOLDER = PurePosixPath("/installed-agent/dsh")
HOME = FOLDER / "home"
PID_FILE = FOLDER / "pid"
# The shell gives its process to dsh, so the id that it writes down is dsh's.
WITH_PID = f'echo $$ >{PID_FILE}; exec "$@"'
# TERM lets dsh end its commands and close the turn in the log. It gets 10 s for that.
STOP = (
    f'pid=$(cat {PID_FILE}) && kill "$pid" || exit 0; '
    'for _ in $(seq 100); do kill -0 "$pid" || exit 0; sleep 0.1; done; kill -KILL "$pid"'
)
CLEAN_UP_SECONDS = 60
# Some tasks ask for a server, which their tests then call.
STANDING_INSTRUCTIONS = (
    "Processes that you start end when you finish. "
    "Start one that must stay running as `setsid COMMAND >LOG 2>&1 &`.\n"
)


class DshOptions(InstalledAgentOptions):
    """What `--ak` sets."""

    arm: str | None = Field(default=None, description="A layer of dsh's config, as for `dsh eval --arm`.")
    binary: str | None = Field(
        default=None, description="The dsh to upload; by default DSH_BIN, or `dsh` on the PATH."
    )


class Dsh(BaseInstalledAgent):
    """Runs `dsh run` with full access in the task's container."""

    capabilities = AgentCapabilities(atif=True, base_url=True, native_web_tools=True, reasoning_effort=True)
    options_model = DshOptions
    options: DshOptions
    MODEL_CONNECTION = ModelConnectionSpec()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._arm = Arm(self.options.arm) if self.options.arm else None
        self._arm_flags: list[str] = []
        self._program = "dsh" if self.options.skip_install else str(FOLDER / "bin/dsh")
        self._sessions_seen: set[str] = set()

    @staticmethod
    @override
    def name() -> str:
        return "dsh"

    @classmethod
    @override
    def preflight(cls, kwargs: dict[str, Any] | None = None, env: Mapping[str, str] | None = None) -> None:
        options = cls.parse_options(kwargs, env)
        assert isinstance(options, DshOptions)
        if options.arm:
            Arm(options.arm)
        if not options.skip_install:
            _find_binary(options.binary)

    @classmethod
    @override
    def check_model_credentials(
        cls,
        connection: ResolvedModelConnection,
        *,
        kwargs: dict[str, Any],
        env: Mapping[str, str],
        explicit_env: Mapping[str, str] | None = None,
    ) -> None:
        # An arm may have the key, or a command for it.
        if not kwargs.get("arm"):
            require_api_key_for_default_endpoint(connection, cls.name())

    @override
    def get_version_command(self) -> str:
        return self._dsh("--version")

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("dsh ")

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        binary = _find_binary(self.options.binary)
        await self.exec_as_root(environment, f"mkdir -p {FOLDER}/bin")
        await environment.upload_file(binary, self._program)
        await self.exec_as_root(environment, f"chmod 755 {self._program}")

    @override
    async def configure(self, environment: BaseEnvironment) -> None:
        await self.exec_as_root(environment, f"mkdir -p {HOME}")
        # Many images have no certificates, and installing some would change the task.
        await environment.upload_file(certifi.where(), str(FOLDER / "certificates.pem"))
        if self._arm:
            await self._upload_arm(environment, self._arm)
        await self._hand_over(environment)

        result = await environment.exec(self._dsh("--dump-config", "--changed"))
        if result.return_code != 0:
            system = await environment.exec("uname -sm; ldd --version 2>&1 | head -n 1")
            raise RuntimeError(
                f"dsh cannot run in this environment: {_output(result)}\n"
                "Pass `--ak binary=FILE` with a release build for its processor and its glibc, or an older "
                f"glibc. It has: {' '.join(_output(system).split())}"
            )
        version = await self._detect_version(environment)
        if self.options.version not in (None, version):
            raise RuntimeError(f"this dsh has the version {version}, and not {self.options.version}")
        result = await environment.exec(self._dsh(*self._run_flags(), "--dump-config", "--changed"))
        if result.return_code != 0:
            raise RuntimeError(f"dsh refuses the arm in this environment: {_output(result)}")

    @override
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        result = None
        try:
            await self._upload_input(environment, self.render_instruction(instruction))
            # On stdin the instruction is only text: no flag, no `!command` and no `@file`.
            command = f"sh -c {shlex.quote(WITH_PID)} sh {self._dsh('run', *self._run_flags())}"
            files = f"<{FOLDER}/instruction.md >{self._log('answer.txt')} 2>{self._log('progress.txt')}"
            result = await environment.exec(f"{command} {files}")
        finally:
            # After a time-out, dsh is still at work in the container.
            trajectory = await self._finish(environment, must_stop=result is None)
            if trajectory:
                _results.save(trajectory, self.logs_dir)
                _results.fill(context, trajectory)

        outcome = _results.last_turn(trajectory or {}).get("outcome")
        # An agent that has reached one of its limits has had its attempt.
        if result.return_code == 0 or outcome == "limit":
            return
        if trajectory and outcome == "failed" and (failure := _results.provider_failure(trajectory)):
            raise failure
        said = await environment.exec(f"tail -c 2000 {self._log('progress.txt')}")
        message = f"dsh exited with {result.return_code}: {_output(said)}"
        if result.return_code == 2 and outcome is None:
            # Harbor has no type for a wrong setup. With this one, the trial gets no reward and no retry.
            raise ModelNotFoundError(f"the model or a plugin did not start; {message}")
        raise NonZeroAgentExitCodeError(message)

    async def _upload_arm(self, environment: BaseEnvironment, arm: Arm) -> None:
        await self.exec_as_root(environment, f"mkdir -p {FOLDER}/arm")
        with tempfile.TemporaryDirectory() as staged:
            layer = arm.copy_to(Path(staged))
            await environment.upload_dir(staged, str(FOLDER / "arm"))
        self._arm_flags = ["--patch", str(FOLDER / "arm" / layer)]
        # Otherwise a plugin that does not start is only a warning, and the score is that of another arm.
        for row in arm.mounted_rows():
            self._arm_flags += ["--set", f"plugins.{row}.required=true"]

    async def _upload_input(self, environment: BaseEnvironment, instruction: str) -> None:
        """Keys go in a file, since Harbor may put the variables of an `exec` on a command line."""
        variables = _models.variables(self.model_name, self.model_connection, self._arm, self._get_env)
        files = {
            HOME / ".env": _models.env_file(variables),
            HOME / "AGENTS.md": STANDING_INSTRUCTIONS,
            FOLDER / "instruction.md": instruction,
        }
        with tempfile.TemporaryDirectory() as staged:
            for target, text in files.items():
                file = Path(staged, target.name)
                file.touch(mode=0o600)
                file.write_bytes(text.encode(errors="replace"))
                await environment.upload_file(file, str(target))
        await self.exec_as_root(environment, f"echo SSL_CERT_FILE={FOLDER}/certificates.pem >>{HOME}/.env")
        await self._hand_over(environment)

    async def _hand_over(self, environment: BaseEnvironment) -> None:
        """Gives the uploads, which are root's, to the agent's user."""
        user = await self.exec_as_agent(environment, "id -u")
        await self.exec_as_root(environment, f"chown -R {int(user.stdout.split()[-1])} {FOLDER}")

    async def _finish(self, environment: BaseEnvironment, must_stop: bool) -> _results.Trajectory | None:
        """Ends the run, and gives its trajectory. It raises nothing, which would hide why the run ended."""
        try:
            try:
                if must_stop:
                    await environment.exec(STOP, timeout_sec=CLEAN_UP_SECONDS)
                return await self._export(environment)
            finally:
                await environment.exec(f"rm -f {HOME}/.env {PID_FILE}", timeout_sec=CLEAN_UP_SECONDS)
        except Exception as error:
            self.logger.error("cannot export dsh's trajectory: %s", error)
            return None

    async def _export(self, environment: BaseEnvironment) -> _results.Trajectory | None:
        session_command = self._dsh(*self._store_flags(), "session")
        listed = await self._fetch_json(environment, f"{session_command} list --json")
        # A task of several steps has a session for each.
        new = [
            each["id"] for each in listed if not each.get("parent") and each["id"] not in self._sessions_seen
        ]
        self._sessions_seen.update(new)
        if not new:
            return None
        export = f"{session_command} export {shlex.quote(new[-1])}"
        await environment.exec(f"{export} >{self._log('session.jsonl')}", timeout_sec=CLEAN_UP_SECONDS)
        trajectory: _results.Trajectory = await self._fetch_json(environment, f"{export} --format atif")
        return trajectory

    async def _fetch_json(self, environment: BaseEnvironment, command: str) -> Any:
        """What a command prints. It comes as a file, since an `exec` may cut it, or mix stderr into it."""
        remote = FOLDER / "output.json"
        result = await environment.exec(f"{command} >{remote}", timeout_sec=CLEAN_UP_SECONDS)
        if result.return_code != 0:
            # Of a damaged log, it has still printed what can be read.
            self.logger.warning("dsh exited with %s: %s", result.return_code, _output(result))
        with tempfile.TemporaryDirectory() as staged:
            local = Path(staged, remote.name)
            await environment.download_file(str(remote), local)
            return json.loads(local.read_bytes())

    def _run_flags(self) -> list[str]:
        # The container is the sandbox, and nobody is there to ask.
        flags = [*self._arm_flags, *self._store_flags(), "--sandbox=full-access", "--approval=never"]
        flags += _models.flags(self.model_name, self.model_connection)
        if self.options.reasoning_effort:
            flags.append(f"--effort={self.options.reasoning_effort}")
        if self.options.disable_web_search:
            flags += ["--set", "tool-web.enabled=false"]
        return flags

    def _store_flags(self) -> list[str]:
        """The logs are written where Harbor collects them, so they outlast any failure."""
        folder = self.environment_logs_dir / "sessions"
        return ["--set", "sessions.use=session-jsonl", "--set", f"sessions.path={folder}"]

    def _dsh(self, *arguments: str) -> str:
        return shlex.join(["env", f"DSH_HOME={HOME}", self._program, *arguments])

    def _log(self, name: str) -> str:
        return shlex.quote(str(self.environment_logs_dir / name))


def _find_binary(given: str | None) -> Path:
    name = os.path.expanduser(given or os.environ.get("DSH_BIN") or "dsh")
    # A download may have lost its executable bit, which the upload sets.
    is_path = name != "dsh" or given is not None
    found = name if is_path and os.path.isfile(name) else shutil.which(name)
    if found is None:
        raise ValueError(f"there is no `{name}` to upload: put dsh on the PATH, or pass `--ak binary=FILE`")
    return Path(found).resolve()


def _output(result: ExecResult) -> str:
    return f"{result.stdout or ''}{result.stderr or ''}".strip()
