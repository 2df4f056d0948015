"""What dsh itself adds to a task, with the default profile."""

import subprocess
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .model import Exchange, call, text
from .rig import Figures, Rig, expect, finish, megabytes, rig


class Task(NamedTuple):
    began: float
    exchanges: list[Exchange]
    ended: float
    peak: float


def task(dsh: Rig, replies: list[bytes], weigh: bool = False) -> Task:
    """With `weigh`, the last reply waits while the memory is read."""
    peaks = [0.0]

    def script(_body: bytes, at: int) -> bytes:
        if weigh and at == len(replies) - 1:
            peaks.append(megabytes(process.pid))
        return replies[at]

    dsh.model.script, dsh.model.exchanges = script, []
    began = time.perf_counter()
    process = dsh.start("run", "go", stderr=subprocess.DEVNULL)
    answer, ended = finish(process), time.perf_counter()
    expect("done" in answer and len(dsh.model.exchanges) == len(replies), "every reply to be asked for")
    return Task(began, dsh.model.exchanges, ended, peaks[-1])


def measure(build: Path) -> Figures:
    with rig(build) as dsh:
        shots = [task(dsh, [text("done")]) for _ in range(21)]
        launch = median(shot.exchanges[0].arrived - shot.began for shot in shots)
        yield "From the launch to the first request", f"{launch * 1e3:.1f} ms"
        yield "A task of one request", f"{median(shot.ended - shot.began for shot in shots) * 1e3:.1f} ms"
        yield "Its peak memory", f"{task(dsh, [text('done')], weigh=True).peak:.0f} MB"
        yield "The first request", f"{shots[0].exchanges[0].size / 1e3:.1f} kB"

        steps = [call("bash", command=f"printf 'step {step} %04000d' 7") for step in range(300)]
        long = task(dsh, [*steps, text("done")], weigh=True)
        expect(long.exchanges[-1].size > 1_200_000, "the commands' output in the last request")
        gaps = [(after.arrived - before.answered) * 1e3 for before, after in pairwise(long.exchanges)]
        yield "A shell step, with a short history", f"{median(gaps[5:30]):.1f} ms"
        yield "A shell step, with 1.2 MB of history", f"{median(gaps[-25:]):.1f} ms"
        yield "Peak memory over 300 steps", f"{long.peak:.0f} MB"

        floods = [task(dsh, [text(*["word "] * 20_000, "done")]) for _ in range(5)]
        drained = median(flood.ended - flood.exchanges[0].answered for flood in floods)
        yield "A reply of 20,000 deltas, to the exit", f"{drained * 1e3:.0f} ms"
