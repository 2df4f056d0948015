"""Chromium on the page of a `dsh web`."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .crowd import Web
from .rig import Rig, expect


@dataclass
class Sight:
    """What ends a step: the last element that matches `selector` is painted, and has `text` in it."""

    selector: str
    text: str = ""


class Browser:
    def __init__(self, driver: subprocess.Popen[bytes], web: Web) -> None:
        self.driver, self.web = driver, web

    def open(self, path: str, until: Sight) -> float:
        """Loads the page in a new tab, and gives the milliseconds that this took."""
        return float(self.step("open", until=asdict(until), url=f"http://{self.web.address.netloc}{path}"))

    def click(self, selector: str, until: Sight) -> float:
        """Gives the milliseconds from the click on."""
        return float(self.step("click", until=asdict(until), selector=selector))

    def send(self, text: str, until: Sight) -> tuple[float, int]:
        """Sends a message. Gives the page's processor time in ms, and the bytes of `/api/render`."""
        cost = self.step("send", until=asdict(until), text=text)
        return cost["busy_ms"], cost["bytes"]

    def count(self, selector: str) -> int:
        return int(self.step("count", selector=selector))

    def step(self, name: str, **details: object) -> Any:
        assert self.driver.stdin and self.driver.stdout
        self.driver.stdin.write(json.dumps({"step": name, **details}).encode() + b"\n")
        self.driver.stdin.flush()
        answer = self.driver.stdout.readline()
        expect(answer, f"the browser to {name} with {details}")
        return json.loads(answer)


@contextmanager
def browser(dsh: Rig) -> Iterator[Browser]:
    """Starts `dsh web`, and a browser that is signed in to it."""
    command = ["node", str(Path(__file__).with_suffix(".mjs"))]
    with dsh.start("web", "--no-open", "--port", "0") as server:
        try:
            assert server.stdout
            web = Web(server.stdout.readline().decode())
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:
                chromium = Browser(driver, web)
                chromium.open(f"/#{web.address.fragment}", Sight("#message"))
                yield chromium
        finally:
            server.terminate()
