import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from webgpt.env import PageError, fetch, pdf
from webgpt.env.html import html_page
from webgpt.env.sources import file_page

CASES = Path(__file__).parent / "page-cases"
URL = "https://a.example/page"


@pytest.mark.parametrize(
    "case", json.loads((CASES / "cases.json").read_bytes()), ids=lambda case: case["file"]
)
def test_page_cases(case):
    page = file_page(CASES / case["file"], case["url"])
    links = "\n".join(f"{page.text[link.start : link.end]} <{link.url}>" for link in page.links)
    assert all(re.search(pattern, page.text) for pattern in case["text_has"])
    assert not any(re.search(pattern, page.text) for pattern in case["text_lacks"])
    assert all(re.search(pattern, links, re.MULTILINE) for pattern in case["links_has"])


def test_an_article_loses_its_surroundings():
    story = "<p>The river rose in the night, and by morning, the lower town was under water.</p>"
    comment = "<p>What a dreadful thing to happen, says a reader.</p>"
    html = f'<div class="story">{story * 12}</div><div class="comments">{comment * 12}</div>'
    text = html_page(html, URL).text
    assert "river rose" in text and "dreadful" not in text


def test_text_has_no_markdown():
    html = "<h2>1. Sums</h2><blockquote>+ a_b <i>is</i> 2*[x] \\ <code>y</code></blockquote>"
    assert html_page(html, URL).text == "1. Sums\n\n+ a_b is 2*[x] \\ y"


def test_only_links_to_other_web_pages_are_kept():
    hrefs = ["#top", "page#top", "javascript:go()", "file:///notes.txt", "http://[bad", "next"]
    page = html_page(" ".join(f'<a href="{href}">go</a>' for href in hrefs), URL)
    assert [link.url for link in page.links] == ["https://a.example/next"]


def test_a_page_nested_too_deeply_says_so():
    with pytest.raises(PageError, match="nested"):
        html_page("<div>" * 5000 + "Lost.", URL)


def tiny_pdf(text):
    stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R/Resources"
        "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, start=1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode()


def test_a_pdf_gives_its_text(tmp_path):
    (tmp_path / "locks.pdf").write_bytes(tiny_pdf("Locks lift boats."))
    page = file_page(tmp_path / "locks.pdf")
    assert (page.title, page.text) == ("locks", "Locks lift boats.")


@pytest.mark.parametrize(("content", "why"), [(tiny_pdf(""), "scan"), (b"junk", "cannot be read")])
def test_a_pdf_without_text_says_why(content, why):
    with pytest.raises(PageError, match=why):
        pdf.pdf_text(content)


def test_a_slow_pdf_is_killed(monkeypatch):
    monkeypatch.setattr(pdf, "MAX_SECONDS", 0.01)
    with pytest.raises(PageError, match="seconds"):
        pdf.pdf_text(tiny_pdf("Slow."))


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        moved = {"/old": "/page", "/loop": "/loop"}.get(self.path)
        self.send_response(302 if moved else 404 if self.path == "/gone" else 200)
        self.send_header("Location", moved or "")
        kind = "image/png" if self.path == "/image" else "text/html; charset=iso-8859-1"
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(b"x" * 2000 if self.path == "/big" else b"<p>Caf\xe9</p>")
        for _ in range(30 if self.path == "/drip" else 0):
            time.sleep(0.05)
            self.wfile.write(b".")

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.handle_error = lambda *arguments: None  # the client hangs up on purpose
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_follows_redirects_and_the_declared_encoding(site):
    page = fetch.download_page(f"{site}/old")
    assert (page.url, page.text) == (f"{site}/page", "Café")


@pytest.mark.parametrize(
    ("path", "why"),
    [("gone", "404"), ("loop", "redirects"), ("image", "png"), ("big", "larger"), ("drip", "took")],
)
def test_a_download_is_bounded(site, monkeypatch, path, why):
    monkeypatch.setattr(fetch, "MAX_BYTES", 1000)
    if path == "drip":
        monkeypatch.setattr(fetch, "MAX_SECONDS", 0.2)
    with pytest.raises(PageError, match=why):
        fetch.download_page(f"{site}/{path}")
