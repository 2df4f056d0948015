"""What the sandbox adds to a command, in small and large workspaces."""

import subprocess
from pathlib import Path

from .rig import Call, Figures, expect, milliseconds, rig

COMMAND = ["bash", "-c", ":"]
ROUNDS = 300


def run(call: Call) -> None:
    ended = call("processes", "run", {"program": COMMAND[0], "args": COMMAND[1:], "timeout_ms": 60_000})
    expect(ended["code"] == 0, "the command to succeed")


def measure(build: Path) -> Figures:
    with rig(build) as dsh:
        alone = milliseconds(lambda: subprocess.run(COMMAND, env=dsh.variables, check=True), ROUNDS)
        yield "`bash -c :` without dsh", f"{alone:.1f} ms"
        subprocess.run(["git", "init", "-q"], cwd=dsh.work, check=True)
        for folders in (30, 3_000, 30_000):
            for number in range(folders):
                folder = dsh.work / str(number % 30) / str(number)
                folder.mkdir(parents=True, exist_ok=True)
                (folder / "file").touch()
            for backend in ("bubblewrap", "landlock"):
                profile = f"[plugins.sandbox]\nuse = 'sandbox'\nconfig.backend = '{backend}'"
                with dsh.remote(profile) as call:
                    first = milliseconds(lambda: run(call), 1)
                    later = milliseconds(lambda: run(call), ROUNDS)
                yield f"{folders:,} folders, {backend}: the first; later ones", f"{first:.1f}; {later:.1f} ms"
