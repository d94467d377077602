import gzip
import json
import ssl
import threading
import time
import tracemalloc
from datetime import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from webgpt.env import Browser, PageError
from webgpt.env.live import fetcher
from webgpt.env.live.settings import FetchSettings
from webgpt.env.live.single_page import download_page
from webgpt.env.pages.convert import MAX_BYTES

MB = 1024**2
HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n"


def moved(to):
    return 302, "", {"Location": to}


def test_a_fetch_is_an_honest_get(site, live):
    site.routes["/old"] = moved("/caf\xc3\xa9#top")
    site.routes["/caf%C3%A9"] = (
        200,
        b"<p>Caf\xe9</p>",
        {"Content-Type": "text/html; charset=latin1"},
    )
    page = live().fetch(f"{site.url}/old")
    assert (page.url, page.text) == (f"{site.url}/caf%C3%A9", "Café")
    assert [each.path for each in site.log] == ["/robots.txt", "/old", "/caf%C3%A9"]
    for asked in site.log:
        agent = asked.headers["User-Agent"]
        assert asked.method == "GET" and agent.startswith("webgpt/") and "ada@example.org" in agent


def pour(start, piece, count, pause=0.0, hung_up=None):
    def reply(handler):
        try:
            handler.wfile.write(start)
            for _ in range(count):
                handler.wfile.write(piece)
                time.sleep(pause)
        except OSError:
            hung_up.set()

    return reply


@pytest.mark.parametrize(
    ("start", "piece", "count", "pause", "why"),
    [
        (HEAD + b"\r\n", b"x" * MB, 100, 0, "larger than 20 MB"),
        (HEAD + b"Content-Length: 104857600\r\n\r\n", b"x", 2000, 0.01, "larger than 20 MB"),
        (HEAD + b"\r\n", b"x", 2000, 0.01, "more than 0.3 seconds"),
        (HEAD + b"X-Slow: ", b"x", 2000, 0.01, "more than 0.3 seconds"),
    ],
    ids=["100 MB", "100 MB declared", "dripping body", "dripping headers"],
)
def test_an_endless_reply_is_an_error_page_and_is_hung_up_on(
    site, live, start, piece, count, pause, why
):
    hung_up = threading.Event()
    site.routes = {"/search": site.listing("/a"), "/a": pour(start, piece, count, pause, hung_up)}
    browser = Browser("Why?", live())
    browser.step("Search a")
    live(f"timeout_seconds={0.3 if 'seconds' in why else 20}")
    browser.step("Clicked on link 0")
    assert browser.view.document.kind == "error" and why in browser.observation()
    assert not site.asked("/a") or hung_up.wait(10)


def test_a_bomb_is_never_unpacked(site, live):
    twice = gzip.compress(gzip.compress(bytes(MB)) * 500)
    site.routes["/bomb"] = 200, twice, {"Content-Encoding": "gzip, gzip"}
    small = gzip.compress(b"<p>Pack") + gzip.compress(b"ed.</p>") + b"\r\n"
    site.routes["/small"] = 200, small, {"Content-Encoding": "gzip"}
    web = live()
    assert web.fetch(f"{site.url}/small").text == "Packed."
    tracemalloc.start()
    try:
        with pytest.raises(PageError, match="larger than"):
            web.fetch(f"{site.url}/bomb")
        assert tracemalloc.get_traced_memory()[1] < 2 * MAX_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (moved("/a"), "redirects without end"),
        (moved("file:///page.html"), "not a web address"),
        (moved("http://[broken"), "not a web address"),
        ((404, "Gone"), "404 Not Found"),
        ("<div id=app></div><script>draw()</script>", "has no text"),
        ((200, bytes(range(256)), {"Content-Encoding": "compress"}), "not a text file"),
        ((200, "x", {"Content-Type": "image/png"}), "image/png"),
        ((200, "Not packed.", {"Content-Encoding": "gzip"}), "cannot be unpacked"),
        ((200, gzip.compress(b"<p>Half")[:-10], {"Content-Encoding": "gzip"}), "cut off"),
        ((200, "<p>Half", {"Content-Length": "100"}), "could not be reached"),
    ],
)
def test_failures_name_their_cause(site, live, reply, why):
    site.routes["/a"] = reply
    with pytest.raises(PageError, match=why):
        live().fetch(f"{site.url}/a")
    assert len(site.asked("/a")) <= fetcher.MAX_REDIRECTS + 1


def test_no_local_file_opens(live, tmp_path):
    (tmp_path / "secret.html").write_text("<p>Secret.</p>")
    for url in ((tmp_path / "secret.html").as_uri(), str(tmp_path / "secret.html")):
        with pytest.raises(PageError, match="not a web address"):
            live("allow_private=*").fetch(url)


def test_a_private_address_gets_no_connection(site, new_site, live, dns):
    inner = new_site()
    inner.routes["/"] = "<p>Inside.</p>"
    dns["inner.test"] = [["127.0.0.1"]]
    hosts = [
        "127.0.0.1",
        "2130706433",
        "[::ffff:127.0.0.1]",
        "inner.test",
        f"{site.host}@inner.test",
    ]
    urls = [f"http://{host}:{inner.server_port}/" for host in hosts]
    site.routes["/out"] = moved(inner.url)
    web = live()
    for url in [*urls, f"{site.url}/out"]:
        with pytest.raises(PageError, match="private"):
            web.fetch(url)
    assert inner.connections == 0
    assert live("allow_private=127.0.0.0/8").fetch(f"{site.url}/out").text == "Inside."


def test_the_address_that_was_checked_is_the_one_connected_to(site, live, dns):
    site.routes["/"] = "<p>Here.</p>"
    # One answer for robots.txt and one for the page. A further lookup would find nothing.
    dns["shifty.test"] = [["127.0.0.1"], ["127.0.0.1"], []]
    page = live("allow_private=127.0.0.1").fetch(f"http://shifty.test:{site.server_port}/")
    assert page.text == "Here."
    assert site.log[-1].headers["Host"] == f"shifty.test:{site.server_port}"


def self_signed(host, path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={host}")
    dates = datetime(2000, 1, 1), datetime(2200, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return str(path)


def test_https_is_verified_by_name_and_has_the_same_limits(site, live, dns, monkeypatch, tmp_path):
    tls, hung_up = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), threading.Event()
    tls.load_cert_chain(certificate := self_signed("safe.test", tmp_path / "site.pem"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
    site.get_request = lambda: (tls.wrap_socket(site.socket.accept()[0], server_side=True), None)
    site.routes = {"/a": "<p>Safe.</p>", "/drip": pour(HEAD + b"X: ", b"x", 2000, 0.01, hung_up)}
    dns["safe.test"], url = [["127.0.0.1"]], f"https://safe.test:{site.server_port}"
    with pytest.raises(PageError, match="private"):
        live().fetch(f"{url}/a")
    with pytest.raises(PageError, match="secure"):
        live().fetch(f"https://{site.host}/a")
    assert live("allow_private=safe.test").fetch(f"{url}/a").text == "Safe."
    with pytest.raises(PageError, match="seconds"):
        live("allow_private=safe.test", "timeout_seconds=0.5").fetch(f"{url}/drip")
    assert not site.asked("/drip") or hung_up.wait(10)


def test_a_proxy_is_used_only_when_asked_for(site, new_site, live, dns, monkeypatch):
    proxy = new_site()
    proxy.routes["/a"], site.routes["/a"] = "<p>Proxied.</p>", "<p>Direct.</p>"
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "elsewhere.test")
    assert live().fetch(f"{site.url}/a").text == "Direct."
    web = live("proxy=true")
    assert web.fetch("http://outside.test/a").text == "Proxied."
    with pytest.raises(PageError, match="private"):
        web.fetch(f"{proxy.url}/a")
    assert {each.headers["Host"] for each in proxy.log} == {"outside.test"}


def test_robots_txt_is_read_once_and_obeyed_after_redirects(site, live):
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /\n\nUser-agent: webgpt\nDisallow: /no"
    site.routes |= {"/yes": "<p>Yes.</p>", "/no": "<p>No.</p>", "/detour": moved("/no")}
    assert live().fetch(f"{site.url}/yes").text == "Yes."
    for path in ("/no", "/detour", "/yes/../no", "/yes/%2e%2e/no", "/%6Eo"):
        with pytest.raises(PageError, match=r"robots\.txt"):
            live().fetch(site.url + path)
    assert (len(site.asked("/robots.txt")), site.asked("/no")) == (1, [])


def test_nothing_is_fetched_while_robots_txt_fails(site, live):
    site.routes = {"/robots.txt": (503, ""), "/a": "<p>A.</p>"}
    with pytest.raises(PageError, match="503"):
        live().fetch(f"{site.url}/a")
    assert site.asked("/a") == []


def test_a_crawl_delay_holds_across_processes(site, live):
    site.routes = {"/robots.txt": "User-agent: *\nCrawl-delay: 600", "/a": "<p>A.</p>"}
    live().fetch(f"{site.url}/a")
    with pytest.raises(PageError, match="pause"):
        live().fetch(f"{site.url}/b")


class Slept(Exception):
    pass


def test_each_host_has_its_own_rate(site, live, dns, monkeypatch):
    def sleep(seconds):
        raise Slept(round(seconds, -3))

    monkeypatch.setattr(time, "sleep", sleep)
    dns["other.test"], site.routes["/a"] = [["127.0.0.1"]], "<p>A.</p>"
    slow = ("pages_per_second=0.001", "allow_private=127.0.0.1")
    live(*slow).fetch(f"{site.url}/a")
    live(*slow).fetch(f"http://other.test:{site.server_port}/a")
    with pytest.raises(Slept, match="1000"):
        live(*slow).fetch(f"{site.url}/b")


def test_the_page_command(site, webgpt):
    site.routes["/a"] = "<p>Mine.</p>"
    assert "--allow-private" in webgpt("page", f"{site.url}/a", ok=False).stderr
    assert site.connections == 0
    shown = webgpt("page", f"{site.url}/a", "--allow-private", "--json")
    assert json.loads(shown.stdout)["text"] == "Mine."
    with pytest.raises(PageError, match="private"):
        download_page(f"{site.url}/a", FetchSettings())
