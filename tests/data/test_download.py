import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from webgpt.data import UserError
from webgpt.data.download import download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path == "/hang-up":
            return
        body = self.path.encode()
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", "999" if self.path == "/cut" else str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("WEBGPT_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_url_is_fetched_once(server, tmp_path):
    first, second, again = (download(f"{server.url}/{name}/data.json") for name in "aba")
    assert (first.read_text(), second.read_text()) == ("/a/data.json", "/b/data.json")
    assert first == again and first.is_relative_to(tmp_path) and first.suffix == ".json"
    assert len(server.asked) == 2


@pytest.mark.parametrize(
    ("name", "cause"), [("missing", "HTTP 404"), ("cut", "broke"), ("hang-up", "no connection")]
)
def test_a_failure_is_one_line_and_caches_nothing(server, tmp_path, name, cause):
    with pytest.raises(UserError, match=f"^could not download {server.url}/{name}: .*{cause}.*$"):
        download(f"{server.url}/{name}")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
