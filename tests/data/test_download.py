import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from webgpt.data import UserError
from webgpt.data.download import download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path == "/hang-up":
            return
        if self.path == "/big":
            return self.send_big()
        body = self.path.encode()
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", "999" if self.path == "/cut" else str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def send_big(self):
        """Each reply takes the next of `cuts`: how many bytes to send before hanging up."""
        server, body = self.server, self.server.body
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        is_same = self.headers.get("If-Range") == server.tag or server.quirk == "no-if-range"
        if start and server.quirk == "refuses":
            return self.send_error(416)
        if start and is_same and server.quirk != "no-ranges":
            start += server.quirk == "wrong-part"
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
            body = body[start:]
        else:
            self.send_response(200)
        if server.tag:
            self.send_header("ETag", server.tag)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("WEBGPT_CACHE", str(tmp_path))
    monkeypatch.setattr("webgpt.data.download.CHUNK_BYTES", 100)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.body, server.tag, server.quirk = bytes(range(250)) * 4, '"first"', None
        server.starts, server.cuts = [], []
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
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_a_broken_connection_is_resumed_while_it_makes_progress(server):
    server.cuts = [300, 200]
    path = download(f"{server.url}/big")
    assert (path.read_bytes(), server.starts) == (server.body, [0, 300, 500])
    assert {each.suffix for each in path.parent.glob(".*")} <= {".lock"}


@pytest.mark.parametrize(
    ("quirk", "is_changed", "starts"),
    [
        (None, False, [300]),
        (None, True, [300]),
        ("no-ranges", False, [300]),
        ("no-if-range", True, [300, 0]),
        ("wrong-part", False, [300, 0]),
        ("refuses", False, [300, 0]),
    ],
)
def test_a_later_call_resumes_but_never_joins_parts_that_differ(server, quirk, is_changed, starts):
    server.cuts = [300, 0]
    with pytest.raises(UserError, match="again to resume"):
        download(f"{server.url}/big")
    server.quirk, server.starts = quirk, []
    if is_changed:
        server.body, server.tag = server.body[::-1], '"second"'
    assert (download(f"{server.url}/big").read_bytes(), server.starts) == (server.body, starts)


@pytest.mark.parametrize("tag", [None, 'W/"weak"'])
def test_a_file_with_no_exact_version_starts_again(server, tag):
    server.tag, server.cuts = tag, [300]
    with pytest.raises(UserError, match=r"end of the file$"):
        download(f"{server.url}/big")
    assert (download(f"{server.url}/big").read_bytes(), server.starts) == (server.body, [0, 0])


def test_callers_at_the_same_time_share_one_download(server):
    with ThreadPoolExecutor(3) as pool:
        [path] = set(pool.map(download, [f"{server.url}/big"] * 3))
    assert (path.read_bytes(), server.starts) == (server.body, [0])
