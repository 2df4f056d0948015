"""The web app in Chromium. A case is a function in `CASES`, with a dsh of its own."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from .browser import Browser, Sight, browser
from .growth import keep, session
from .model import call, text
from .rig import Figures, Rig, expect, rig

TURNS = 2000
ROUNDS = 5
CHANGED_FILES = (500, 5000)
CODE = """pub fn parse(line: &str) -> Option<u32> {
    // The header is "v1".
    line.trim().parse().ok()
}
"""
REPLY = f"""## What changed

The parser now **skips blank lines**, and `parse` gives `None` for a bad one.
See https://example.com/docs for the format,
which is *not* the same as that of [the older tool](https://example.com/old).

1. Read the header first.
2. Check each line:
   - numbers are parsed
   - anything else is reported

```rust
{CODE * 2}```

| Case | Before | After |
|---|--:|--:|
| Blank line | panic | skipped |
| `v2` header | wrong | error |

"""
# The start of a reply, and what is repeated after it.
SHAPES = {
    "mixed Markdown": ("", REPLY),
    "one code block": ("```rust\n", CODE),
    "one paragraph": ("", "The parser now **skips blank lines**, and gives `None` for a bad one. "),
    "one list": ("", "- The parser now **skips blank lines**, and gives `None` for a bad one.\n"),
    "one table": (
        "| Case | Before | After |\n|---|---|---|\n",
        "| A blank line in the file | `panic` | skipped |\n",
    ),
}
PIECE_CHARS = 500
# Hundreds of times as fast as a model, and slow enough for the page to draw many states.
STREAM_BYTES_PER_SECOND = 100_000


def measure(build: Path) -> Figures:
    for case in CASES:
        with rig(build) as dsh:
            yield from case(dsh)


def long_chat(dsh: Rig) -> Figures:
    megabytes = store_long_chat(dsh)
    # A turn's footer is shown only once its reply is drawn.
    end = Sight(".ending", f"Turn {TURNS} ")
    link = "a[href='/sessions/long']"
    with browser(dsh) as chromium:

        def close() -> None:
            chromium.open("/", Sight(link))
            chromium.web.post("sessions/long/resume")
            chromium.web.post("sessions/long/close")

        cold, clicked, already_open = [], [], []
        for _ in range(ROUNDS):
            close()
            cold.append(chromium.open("/sessions/long", end))
            close()
            clicked.append(chromium.click(link, end))
            chromium.web.post("sessions/long/resume")
            already_open.append(chromium.open("/sessions/long", end))
            expect_rendered(chromium)
    chat = f"A closed chat of {TURNS:,} turns ({megabytes:.0f} MB)"
    yield f"{chat}, from a cold page to its last reply", f"{median(cold):,.0f} ms"
    yield "The same from a click in the sidebar", f"{median(clicked):,.0f} ms"
    yield "The same from a cold page, if dsh has it open", f"{median(already_open):,.0f} ms"


def store_long_chat(dsh: Rig) -> float:
    """Repeats a real turn that runs a command, writes a file and replies. Gives the log's megabytes."""
    replies = [
        call("bash", command="seq 100"),
        call("write", file_path="parse.rs", content=CODE),
        text(REPLY),
    ]
    dsh.model.script = lambda _body, at: replies[at]
    dsh.run("run", "make the parser skip blank lines")
    [log] = (dsh.home / "sessions").glob("*.jsonl")
    sample = [json.loads(line) for line in log.read_text().splitlines()]
    events = [
        event for event in session(sample, "long", TURNS * len(sample)) if event.get("turn", 0) <= TURNS
    ]
    with dsh.remote("plugins.sessions.use = 'session-jsonl'") as ask:
        keep(ask, events)
    return len(json.dumps(events)) / 1e6


def large_diff(dsh: Rig) -> Figures:
    summary = "[data-slot=changes-summary] button"
    with browser(dsh) as chromium:
        for files in CHANGED_FILES:
            folder = dsh.work / f"part{files}"
            folder.mkdir()
            for number in range(files):
                (folder / f"{number}.rs").write_text(f"// File {number}.\n{CODE * 20}")
            change = call("bash", command=f"sed -i 's/u32/u64/' {folder.name}/*.rs")
            dsh.model.script = in_turn(change, text("Done."))
            session = chromium.web.post("sessions")["id"]
            chromium.web.turn(session, "go")
            times = []
            for _ in range(ROUNDS):
                chromium.web.post(f"sessions/{session}/close")
                page = chromium.open(f"/sessions/{session}", Sight(summary, "files changed"))
                pane = chromium.click(summary, Sight(".changes-list[aria-busy=false] .diff-lines", "u64"))
                expect(chromium.count(".change") == files, "each file in the pane")
                times.append((page, pane))
            page, pane = (median(column) for column in zip(*times, strict=True))
            yield (
                f"A change of {files:,} files: from a cold page to their count; from a click to the diff",
                f"{page:,.0f} ms; {pane:,.0f} ms",
            )


def in_turn(*replies: bytes) -> Callable[[bytes, int], bytes]:
    return lambda _body, at: replies[at % len(replies)]


def streaming(dsh: Rig) -> Figures:
    dsh.model.bytes_per_second = STREAM_BYTES_PER_SECOND
    with browser(dsh) as chromium:
        for shape, (opening, unit) in SHAPES.items():
            for name, size in (("100 kB", 100_000), ("1 MB", 1_000_000)):
                reply = opening + unit * (size // len(unit))
                stream = text(*(reply[at : at + PIECE_CHARS] for at in range(0, len(reply), PIECE_CHARS)))
                dsh.model.script = always(stream)
                chromium.open("/", Sight("#message"))
                busy, sent = chromium.send("go", Sight(".ending", "Turn 1 "))
                lag = (time.perf_counter() - dsh.model.exchanges[-1].answered) * 1e3
                expect_rendered(chromium)
                yield (
                    f"Streaming {name} of {shape}: the page's work; bytes rendered; drawn after the end",
                    f"{busy:,.0f} ms; {sent / 1e6:.1f} MB; {lag:,.0f} ms",
                )


def expect_rendered(chromium: Browser) -> None:
    expect(chromium.count(".markdown > *") and not chromium.count(".verbatim"), "Markdown, not plain text")


def always(reply: bytes) -> Callable[[bytes, int], bytes]:
    return lambda _body, _at: reply


CASES = [long_chat, large_diff, streaming]
