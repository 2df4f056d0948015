"""A scripted Chat Completions server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "scripted-key-0123456789"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
# Each reply then costs $0.09.
PRICE = "[plugins.llm.config]\nprice = { input = 1000.0, output = 2000.0, cache_read = 500.0 }\n"


class Model(BaseHTTPRequestHandler):
    """Follows the server's script: a text is an answer, a pair a call of a tool, and a number an error.

    At None it says nothing, until its client goes.
    """

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append({**request, "key": self.headers["authorization"]})
        reply = self.server.script.pop(0) if self.server.script else 400
        if reply is None:
            self.rfile.read()
            return
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        if isinstance(reply, int):
            return
        delta = {"content": reply}
        if isinstance(reply, tuple):
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            delta = {"tool_calls": [{"index": 0, "id": "call", "function": function}]}
            delta["reasoning_content"] = "A scripted thought."
        usage = {
            "prompt_tokens": 100,
            "completion_tokens": 10,
            "prompt_tokens_details": {"cached_tokens": 60},
        }
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}], "usage": usage}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_):
        pass


def bash(command):
    return "bash", {"command": command}


def serve(test):
    """Starts a server for the length of a test. It has a `script`, `requests` and an `address`."""
    server = test.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Model))
    server.script, server.requests = [], []
    server.address = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    test.addCleanup(server.shutdown)
    return server
