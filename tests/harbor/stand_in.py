"""A stand-in for Harbor's container. It is no container: commands run on this machine, in a temp folder."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

# The container's folders that Harbor and the agent use. Each is moved into the temp folder.
FOLDERS = re.compile(r"(?<![\w./-])/(installed-agent|logs|tests|app)(?![\w.-])")


class StandIn(BaseEnvironment):
    """`root` stands for `/`. `calls.txt` there has each command and its variables, as `docker exec` would."""

    def __init__(self, *args, root, variables, **kwargs):
        super().__init__(*args, **kwargs)
        self.root = Path(root)
        self.variables = variables

    @staticmethod
    def type():
        return "stand-in"

    @property
    def capabilities(self):
        return EnvironmentCapabilities()

    def _validate_definition(self):
        pass

    def local(self, path):
        return self.root / str(path).lstrip("/")

    async def start(self, force_build):
        for folder in ("app", "home", "tmp", "logs/agent", "logs/verifier", "logs/artifacts"):
            self.local(folder).mkdir(parents=True, exist_ok=True)

    async def stop(self, delete):
        pass

    async def upload_file(self, source_path, target_path):
        # As with some real environments, the mode is lost.
        shutil.copyfile(source_path, self.local(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self.local(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self.local(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self.local(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        env = self._merge_env(env) or {}
        with self.local("calls.txt").open("a") as calls:
            print(env, command, file=calls)
        usual = {"PATH": os.environ["PATH"], "HOME": self.local("home"), "TMPDIR": self.local("tmp")}
        # As in a container, the command goes on if its caller is cancelled.
        done = await asyncio.to_thread(
            subprocess.run,
            ["bash", "-c", FOLDERS.sub(lambda found: str(self.local(found[0])), command)],
            cwd=self.local(cwd or "app"),
            env={**usual, **self.variables, **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout_sec or 120,
        )
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)
