"""What ten times the usual size costs."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from .model import call, text
from .rig import Call, Figures, Rig, expect, milliseconds, rig

Event = dict[str, Any]
STORES = ("session-jsonl", "session-sqlite")


def measure(build: Path) -> Figures:
    with rig(build) as dsh:
        dsh.model.script = lambda _body, at: text("done") if at else call("bash", command="seq 100")
        dsh.run("run", "count to a hundred")
        [log] = (dsh.home / "sessions").glob("*.jsonl")
        sample = [json.loads(line) for line in log.read_text().splitlines()]
        booted = [boot(dsh, rows) for rows in (30, 300)]
    yield "Booting and stopping 30 and 300 rows", compare(booted)
    for store in STORES:
        resumed = [resume(build, store, sample, events) for events in (10_000, 100_000)]
        yield f"Resuming 10,000 and 100,000 events, `{store}`", compare(resumed)
        listed, searched = zip(*(browse(build, store, sample, size) for size in (1000, 10_000)), strict=True)
        yield f"Listing 1,000 and 10,000 sessions, `{store}`", compare(list(listed))
        yield f"Searching them all, `{store}`", compare(list(searched))


def compare(times: list[float]) -> str:
    return f"{times[0]:,.0f} and {times[1]:,.0f} ms ({times[1] / times[0]:.1f} times)"


def boot(dsh: Rig, rows: int) -> float:
    profile = "".join(f"plugins.row{row}.use = '{dsh.fixture}#idle'\n" for row in range(rows))

    def once() -> None:
        with dsh.remote(profile) as ask:
            states = [row["state"] for row in ask("host", "inspect", {})["rows"]]
            expect(states.count("active") == rows + 1, "every row to be active")

    return milliseconds(once, rounds=9)


def session(sample: list[Event], name: str, size: int) -> list[Event]:
    """The sample's one turn, again and again, until there are `size` events."""
    start, *turn = sample
    events, number = [{**start, "data": {**start["data"], "id": name}}], 0
    while len(events) < size:
        number, places = number + 1, {}
        for event in (it for it in turn if number == 1 or it["type"] != "context.setup"):
            places[event["seq"]] = len(events)
            nested = {"parent": places[event["parent"]]} if "parent" in event else {}
            events.append({**event, "seq": len(events), "turn": number, **nested})
    return events


def keep(ask: Call, events: list[Event]) -> None:
    name = events[0]["data"]["id"]
    ask("sessions", "open", {"session": name, "create": True})
    for at in range(0, len(events), 5000):
        ask("sessions", "append", {"session": name, "from": at, "events": events[at : at + 5000]})
    ask("sessions", "close", {"session": name})


def resume(build: Path, store: str, sample: list[Event], size: int) -> float:
    with rig(build) as dsh, dsh.remote(f"include = ['default']\nplugins.sessions.use = '{store}'") as ask:
        keep(ask, session(sample, "long", size))

        def once() -> None:
            expect(ask("agents", "resume", {"session": "long"})["events"] >= size, "every event")
            ask("agents", "close", {"session": "long"})

        return milliseconds(once)


def browse(build: Path, store: str, sample: list[Event], size: int) -> tuple[float, float]:
    """The whole commands, on sessions of three turns. The search finds nothing, so it reads all."""
    with rig(build) as dsh:
        with dsh.remote(f"plugins.sessions.use = '{store}'") as ask:
            for number in range(size):
                keep(ask, session(sample, f"s{number}", 2 * len(sample)))
        command = partial(dsh.run, "--set", f"sessions.use={store}", "session")
        expect(command("list").count("count to a hundred") == size, "every session")
        expect("hundred" in command("search", "hundred"), "a hit")
        return milliseconds(partial(command, "list")), milliseconds(partial(command, "search", "walrus"))
