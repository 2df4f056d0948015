"""Calls between plugins, and a live reload."""

from itertools import count
from pathlib import Path
from statistics import median

from .rig import Figures, expect, milliseconds, rig

ROUND_TRIPS = 20_000


def measure(build: Path) -> Figures:
    with rig(build) as dsh:
        library, original = dsh.home / "libpong.so", dsh.fixture.read_bytes()
        library.write_bytes(original)
        rows = f"plugins.ping.use = '{dsh.fixture}#ping'\nplugins.pong.use = '{library}#pong'\n"
        with dsh.remote(rows) as call:
            # In turns, since where the system puts two threads decides much of either figure.
            pairs = [[call("ping", kind, ROUND_TRIPS) for kind in ("bare", "calls")] for _ in range(9)]
            bare, within = (median(times) for times in zip(*pairs, strict=True))
            yield "A round trip over bare channels between two threads", f"{bare:.1f} µs"
            yield "A call between two plugins", f"{within:.1f} µs ({within / bare:.1f} times)"

            builds = count(1)

            def reload() -> None:
                mark = f"bench-build-{next(builds):08}"
                library.write_bytes(original.replace(b"bench-build-00000000", mark.encode()))
                call("host", "wait", call("host", "reload", {}))
                expect(call("pong", "build", None) == mark, "the new build to answer")

            reloaded = milliseconds(reload, rounds=21)
        with dsh.remote(rows + "plugins.pong.isolation = 'process'") as call:
            apart = median(call("ping", "calls", ROUND_TRIPS) for _ in range(5))
        yield "The same call to a child process", f"{apart:.1f} µs"
        yield "From writing a new build, through a reload, to its first answer", f"{reloaded:.1f} ms"
