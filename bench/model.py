"""A scripted model on loopback, which answers at once in the dialect of chat completions."""

import json
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@dataclass
class Exchange:
    """The times are `time.perf_counter`'s."""

    size: int
    arrived: float
    answered: float = 0


def stream(deltas: list[dict[str, object]], finish: str) -> bytes:
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": finish}]
    lines = [json.dumps({"choices": [{"index": 0, **choice}]}) for choice in choices]
    return "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]).encode()


def text(*pieces: str) -> bytes:
    return stream([{"content": piece} for piece in pieces], "stop")


def call(tool: str, **arguments: str) -> bytes:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return stream([{"tool_calls": [{"index": 0, "id": "c", "function": function}]}], "tool_calls")


class Model(ThreadingHTTPServer):
    """`script` gets each request's body, and its place among the `exchanges`."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script: Callable[[bytes, int], bytes] = lambda _body, _at: text("done")
        # If this is set, a reply trickles out.
        self.bytes_per_second: int | None = None
        self.exchanges: list[Exchange] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Model

    def do_POST(self) -> None:
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        body = self.rfile.read(int(self.headers["content-length"]))
        exchange = Exchange(len(body), time.perf_counter())
        self.server.exchanges.append(exchange)
        reply = self.server.script(body, len(self.server.exchanges) - 1)
        head = f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {len(reply)}\r\n\r\n"
        rest = head.encode() + reply
        if pace := self.server.bytes_per_second:
            rest = self.trickle(rest, pace // 100)
        exchange.answered = time.perf_counter()
        self.wfile.write(rest)

    def trickle(self, data: bytes, size: int) -> bytes:
        """Writes `size` bytes each hundredth of a second, and gives the last piece."""
        *pieces, last = (data[at : at + size] for at in range(0, len(data), size))
        for piece in pieces:
            self.wfile.write(piece)
            time.sleep(0.01)
        return last

    def log_message(self, format: str, *args: object) -> None:
        pass
