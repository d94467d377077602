"""A chat server on loopback, whose replies a test writes."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen = {"path": self.path, "key": self.headers["Authorization"], "at": time.monotonic()}
        self.server.requests.append(request | seen)
        reply = self.server.reply(request["messages"][-1]["content"])
        if isinstance(reply, str):
            choice = {"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
            reply = 200, {"choices": [choice]}
        self.send_response(reply[0])
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(json.dumps(reply[1]).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def no_account(monkeypatch):
    """So that no test can use a developer's own key or server."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "WEBGPT_REMOTE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def server(no_account, monkeypatch):
    """Set `reply` to a function from the prompt to a text, or to a status and a body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.retry_after = [], "0.01"
        http.handle_error = lambda *_: None  # a client that timed out has hung up
        http.url = f"http://127.0.0.1:{http.server_port}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", http.url)
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()
