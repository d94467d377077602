"""Serves a folder of HTML on loopback, with a search that answers as SearXNG does.

python scripts/loopback_web.py data/starter/pages --port 8888
webgpt web create live --search searxng=http://127.0.0.1:8888 --set allow_private=127.0.0.1:8888
"""

import argparse
import json
import tempfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar
from urllib.parse import parse_qs, quote, unquote, urlsplit

from webgpt.env import Corpus, build_corpus


class Handler(BaseHTTPRequestHandler):
    pages: ClassVar[dict[str, str]]
    corpus: ClassVar[Corpus]

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        path = unquote(url.path).strip("/")
        names = (path, f"{path}.html", f"{path}/index.html".lstrip("/"))
        if path == "search":
            found = self.corpus.search(parse_qs(url.query).get("q", [""])[0], 20)
            rows = [{"url": one.url, "title": one.title, "content": one.snippet} for one in found]
            self.reply("application/json", json.dumps({"results": rows}))
        elif name := next((name for name in names if name in self.pages), None):
            self.reply("text/html; charset=utf-8", self.pages[name])
        else:
            self.send_error(404)

    def reply(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


def read_pages(site: Path, base: str) -> dict[str, str]:
    """A subfolder may be named after a host, as in a mirror. Links to that host then stay here."""
    hosts, pages = [each.name for each in site.iterdir() if each.is_dir()], {}
    for path in sorted(site.rglob("*.html")):
        html = path.read_text(encoding="utf-8", errors="replace")
        for host in hosts:
            html = html.replace(f"https://{host}/", f"{base}/{host}/")
        pages[path.relative_to(site).as_posix()] = html
    return pages


def index(pages: dict[str, str], base: str, scratch: Path) -> Corpus:
    rows = [json.dumps({"url": f"{base}/{quote(name)}", "html": pages[name]}) for name in pages]
    (scratch / "pages.jsonl").write_text("\n".join(rows))
    build_corpus([scratch / "pages.jsonl"], scratch / "corpus")
    return Corpus(scratch / "corpus")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("site", type=Path, help="a folder of .html files")
    parser.add_argument("--port", type=int, default=8888, help="0 picks a free one")
    options = parser.parse_args()
    ThreadingHTTPServer.request_queue_size = 128  # a batch of rollouts connects at once
    with (
        ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server,
        tempfile.TemporaryDirectory() as scratch,
        suppress(KeyboardInterrupt),
    ):
        base = f"http://127.0.0.1:{server.server_port}"
        Handler.pages = read_pages(options.site, base)
        Handler.corpus = index(Handler.pages, base, Path(scratch))
        print(base, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
