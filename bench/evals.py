"""dsh's own cost for a run of `dsh eval`: the scripted model answers at once, and the tests take no time."""

import json
import os
import subprocess
import time
from pathlib import Path
from threading import Event, Thread

from .model import call, text
from .rig import Figures, Rig, expect, finish, megabytes, milliseconds, rig

TASKS = 50
ARMS = {"plain": "", "serial": "plugins.loop.config.max_parallel_tools = 1\n"}
# Looking at every process is work too, so it is done seldom.
SAMPLE_SECONDS = 0.2


def script(body: bytes, _at: int) -> bytes:
    has_worked = json.loads(body)["messages"][-1]["role"] == "tool"
    return text("done") if has_worked else call("bash", command="echo done > answer.txt")


def write_tasks(folder: Path) -> None:
    files = {
        "instruction.md": "Write the answer.\n",
        "workspace/notes.txt": "a line of notes\n",
        "tests/test.sh": "test -s answer.txt\n",
    }
    for number in range(TASKS):
        for name, content in files.items():
            file = folder / f"task-{number}" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content)


def childrens_cpu_seconds() -> float:
    """Of the processes that have ended, and theirs. The scripted model is not among them."""
    times = os.times()
    return times.children_user + times.children_system


def evaluate(dsh: Rig, runs: int) -> Figures:
    arms = [f"--arm={name}.toml" for name in ARMS]
    repeat = runs // TASKS // len(ARMS)
    shell_ms = milliseconds(lambda: subprocess.run(["bash", "-c", ":"], env=dsh.variables, check=True), 100)
    dsh.model.exchanges.clear()
    cpu_before = childrens_cpu_seconds()
    began = time.perf_counter()
    process = dsh.start(
        "eval", "tasks", *arms, f"--repeat={repeat}", "--fresh", "--json", stderr=subprocess.PIPE
    )
    samples = [0.0]
    ended = Event()

    def sample() -> None:
        while not ended.wait(SAMPLE_SECONDS):
            samples.append(megabytes(process.pid))

    Thread(target=sample, daemon=True).start()
    try:
        report = json.loads(finish(process))
    finally:
        ended.set()
    elapsed = time.perf_counter() - began
    expect(sum(arm["passed"] for arm in report["arms"]) == runs, f"{runs} runs to pass")
    cpu = childrens_cpu_seconds() - cpu_before
    yield f"Each of {runs:,} runs with a command and a test, one at a time", f"{elapsed * 1e3 / runs:.1f} ms"
    model_seconds = sum(exchange.answered - exchange.arrived for exchange in dsh.model.exchanges)
    own_ms = (elapsed - model_seconds) * 1e3 / runs - 2 * shell_ms
    yield "The same without the time of the model and of two bare shells", f"{own_ms:.1f} ms"
    yield f"CPU time of each of {runs:,} runs, with its two shells", f"{cpu * 1e3 / runs:.1f} ms"
    yield f"Peak memory of all processes in {runs:,} runs", f"{max(samples):.0f} MB"


def measure(build: Path) -> Figures:
    with rig(build) as dsh:
        dsh.model.script = script
        write_tasks(dsh.work / "tasks")
        for name, layer in ARMS.items():
            (dsh.work / f"{name}.toml").write_text(layer)
        for runs in (100, 1000):
            yield from evaluate(dsh, runs)
