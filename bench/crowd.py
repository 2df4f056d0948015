"""A hundred agents at once in one `dsh web`."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from typing import Any
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from .model import call, text
from .rig import Figures, expect, megabytes, milliseconds, rig

AGENTS = 100


class Web:
    def __init__(self, link: str) -> None:
        self.address = urlsplit(link.strip())
        self.authorization = f"Bearer {self.address.fragment.removeprefix('token=')}"
        self.opener = build_opener(ProxyHandler({}))

    def post(self, route: str, **body: object) -> Any:
        headers = {"authorization": self.authorization, "content-type": "application/json"}
        request = Request(f"http://{self.address.netloc}/api/{route}", json.dumps(body).encode(), headers)
        with self.opener.open(request) as response:
            return json.loads(response.read() or "null")

    def turn(self, session: str, words: str) -> None:
        ended = self.post(f"sessions/{session}/messages", text=words, wait=True)
        expect(ended["outcome"] == "done", f"the turn to end well, not as {ended}")

    def stall(self, session: str) -> socket.socket:
        """Subscribes to a session's events, and never reads."""
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect((self.address.hostname, self.address.port))
        head = f"host: {self.address.netloc}\r\nauthorization: {self.authorization}"
        client.sendall(f"GET /api/sessions/{session}/events HTTP/1.1\r\n{head}\r\n\r\n".encode())
        return client


def measure(build: Path) -> Figures:
    with rig(build) as dsh, dsh.start("web", "--no-open", "--port", "0") as process:
        weights: list[float] = []
        together = Barrier(AGENTS, lambda: weights.append(megabytes(process.pid, "VmRSS")))

        def script(body: bytes, _at: int) -> bytes:
            last = json.loads(body)["messages"][-1]
            if last["content"] == "meet":
                together.wait(120)
            replies = {
                "work": call("read", file_path="notes.txt"),
                "slow": call("bash", command="touch begun; sleep 600"),
            }
            if last["content"] == "flood":
                return text(*["word " * 200] * 8000)  # just within the limit on a reply
            return replies.get(last["content"], text("done"))

        try:
            assert process.stdout
            web, dsh.model.script = Web(process.stdout.readline().decode()), script
            (dsh.work / "notes.txt").write_text("a line of notes\n" * 100)
            web.turn(web.post("sessions")["id"], "work")
            alone = megabytes(process.pid, "VmRSS")
            sessions = [web.post("sessions")["id"] for _ in range(AGENTS)]
            with ThreadPoolExecutor(AGENTS) as pool:

                def everyone(words: str) -> None:
                    list(pool.map(lambda session: web.turn(session, words), sessions))

                everyone("work")
                everyone("meet")
                yield (
                    f"Memory for each of {AGENTS} agents in a request",
                    f"{(weights[0] - alone) / AGENTS:.2f} MB",
                )
                yield "All take a turn that reads a file", f"{milliseconds(lambda: everyone('work')):.0f} ms"

                flooded, slow = (web.post("sessions")["id"] for _ in range(2))
                with web.stall(flooded):
                    web.turn(flooded, "flood")
                    web.post(f"sessions/{slow}/messages", text="slow")
                    while not (dsh.work / "begun").exists():
                        time.sleep(0.01)
                    hindered = milliseconds(lambda: everyone("work"))
                yield (
                    "The same beside a client that is 8 MB behind, and a command that hangs",
                    f"{hindered:.0f} ms",
                )
        finally:
            process.terminate()
