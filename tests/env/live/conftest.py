"""Sites and search services of our own, on loopback. No test here can reach anything else."""

import json
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from webgpt.env import create_live_web, open_web
from webgpt.env.live import searcher


@dataclass
class Asked:
    method: str
    target: str
    path: str
    query: dict
    headers: object
    body: object


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        query = dict(parse_qsl(url.query))
        self.asked = Asked(self.command, self.path, url.path, query, self.headers, body)
        site.log.append(self.asked)
        reply = site.routes.get(url.path, (404, ""))
        if isinstance(reply, list):  # one after another, and then the last for ever
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if callable(reply) and (reply := reply(self)) is None:
            return
        status, content, *headers = reply if isinstance(reply, tuple) else (200, reply)
        content = json.dumps(content) if isinstance(content, dict) else content
        self.send_response(status)
        for name, value in ({"Content-Type": "text/html"} | dict(*headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content.encode() if isinstance(content, str) else content)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    """`routes` maps a path to a body, `(status, body[, headers])`, a function or a list of them."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url, self.routes, self.log, self.connections = f"http://{self.host}", {}, [], 0

    def verify_request(self, *arguments):
        self.connections += 1
        return True

    def handle_error(self, *arguments):
        pass  # the client hangs up on purpose

    def asked(self, path):
        return [each for each in self.log if each.path == path]

    def listing(self, *paths, silent=()):
        """A SearXNG's reply."""
        results = [{"url": self.url + path, "title": path, "content": "Words."} for path in paths]
        return {"results": results, "unresponsive_engines": [[name, "CAPTCHA"] for name in silent]}


@pytest.fixture
def new_site(monkeypatch, tmp_path):
    sites, connect = [], socket.socket.connect

    def connect_to_ours(self, address):
        assert address[:2] in [each.server_address for each in sites], address
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", connect_to_ours)
    monkeypatch.setattr(searcher, "FIRST_BACKOFF", 0.001)
    monkeypatch.setenv("WEBGPT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WEBGPT_CONTACT", "ada@example.org")
    monkeypatch.delenv("WEBGPT_OFFLINE", raising=False)
    for name in ("BRAVE_API_KEY", "SERPER_API_KEY"):
        monkeypatch.setenv(name, "s3cret-key")

    def make():
        sites.append(Site())
        threading.Thread(target=sites[-1].serve_forever, args=(0.005,), daemon=True).start()
        return sites[-1]

    yield make
    for each in sites:
        each.shutdown()
        each.server_close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def live(site, tmp_path):
    """Opens one live web on `site` afresh, as another process would, after changing settings."""

    def open_live(*overrides, search="searxng"):
        fast = ["pages_per_second=1e6", "searches_per_second=1e6", f"allow_private={site.host}"]
        folder = create_live_web(f"{search}={site.url}", tmp_path / search, [*fast, *overrides])
        return open_web(folder)

    return open_live


@pytest.fixture
def dns(monkeypatch):
    """Names answer from this table, each lookup taking the next answer. Numbers still parse."""
    table, real = {}, socket.getaddrinfo

    def lookup(host, port, family=0, type=0, *rest, **named):
        answers = table.get(host, [[host]])
        found = answers.pop(0) if len(answers) > 1 else answers[0]
        return [
            row for each in found for row in real(each, port, 0, type, 0, socket.AI_NUMERICHOST)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    return table
