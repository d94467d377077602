import gzip
import os
from pathlib import Path

import pytest

from webgpt.data import UserError
from webgpt.env import Corpus, PageError, build_corpus
from webgpt.env.offline.found import Job, Redirect
from webgpt.env.offline.warc import read_warc

REAL = Path(os.environ.get("WEBGPT_TEST_DATA", Path(__file__).parents[4] / "shared"), "web/warc")
SITE = "http://canal.example"


def record(path, block, kind="response", headers=""):
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {SITE}{path}\r\n{headers}"
    return f"{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def reply(body=b"", status=200, kind="text/html", headers=""):
    return f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\n{headers}\r\n".encode() + body


def chunked(body):
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))


PACKED = "Transfer-Encoding: Chunked\r\nContent-Encoding: gzip\r\n"
RECORDS = [
    record("/", b"GET / HTTP/1.1\r\n\r\n", "request"),
    record("/", reply(b'<p>Boats pass <a href="old">locks</a>.')),
    record("/old", reply(status=301, headers="Location: /older\r\n")),
    record("/older", reply(status=302, headers="Location: locks\r\n")),
    record(
        "/locks",
        reply(chunked(gzip.compress(b"<p>Locks lift boats.")), headers=PACKED),
        headers="WARC-Payload-Digest: sha1:LOCKS\r\n",
    ),
    record("/same", reply(), "revisit", "WARC-Payload-Digest: sha1:LOCKS\r\n"),
    record("/again", reply(), "revisit", f"WARC-Refers-To-Target-URI: {SITE}/locks\r\n"),
    record("/ping", reply(status=302, headers="Location: /pong\r\n")),
    record("/pong", reply(status=302, headers="Location: /ping\r\n")),
    record("/gone", reply(b"<p>Not found.", 404)),
    record("/style.css", reply(b"p {}", kind="text/css")),
    record("/zstd", reply(b"(\xb5/\xfd", headers="Content-Encoding: zstd\r\n")),
    record("/text", b"Weirs\nA weir holds water.", "conversion", "Content-Type: text/plain\r\n"),
    record("/last", reply("<p>Шлюз".encode("koi8-r"), kind="text/html; charset=koi8-r")),
]
FORMS = {
    "plain.warc": b"".join(RECORDS),
    "by-record.warc.gz": b"".join(map(gzip.compress, RECORDS)),
    "whole.warc.gz": gzip.compress(b"".join(RECORDS)),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_crawl_keeps_its_pages_and_the_ways_to_them(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    counts = build_corpus([tmp_path / name], tmp_path / "corpus")
    corpus = Corpus(tmp_path / "corpus")
    assert len(corpus) == 4
    assert [(each.where.rsplit("/")[-1], each.reason) for each in counts.skipped] == [
        ("gone", "The site answered 404."),
        ("style.css", "This is text/css, not a page."),
        ("zstd", "This page is compressed with zstd."),
    ]
    for url in corpus.fetch(SITE).links[0].url, f"{SITE}/same", f"{SITE}/again":
        assert corpus.fetch(url).text == "Locks lift boats."
    assert corpus.fetch(f"{SITE}/text").title == "Weirs"
    assert corpus.fetch(f"{SITE}/last").text == "Шлюз"
    with pytest.raises(PageError):
        corpus.fetch(f"{SITE}/ping")
    build_corpus([tmp_path], tmp_path / "corpus")  # from its folder, over a corpus with redirects


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_wherever_a_crawl_is_cut_off_whole_pages_are_kept_and_the_cut_is_reported(tmp_path, pack):
    first, last = pack(RECORDS[1]), pack(RECORDS[4])
    for size in range(1, len(last) - 20):
        (tmp_path / "cut.warc").write_bytes(first + last[:size])
        *found, skipped = read_warc(tmp_path / "cut.warc")
        assert [each.where.split()[-1] for each in found] == [f"{SITE}/"], size
        assert "cut off" in skipped.reason


def test_arc_and_what_is_no_crawl(tmp_path):
    header = b"1 0 Me\nURL IP-address Archive-date Content-type Archive-length\n\n"
    body = reply(b"<p>Old boats.")
    (tmp_path / "a.arc").write_bytes(
        b"filedesc://a.arc 0.0.0.0 20010101000000 text/plain %d\n%s" % (len(header) - 1, header)
        + b"%s/ 0.0.0.0 20010101000000 text/html %d\n%s\n" % (SITE.encode(), len(body), body)
    )
    assert [each.make().text for each in read_warc(tmp_path / "a.arc")] == ["Old boats."]
    (tmp_path / "b.warc").write_text("<html>Access denied</html>")
    with pytest.raises(UserError, match="not a whole WARC"):
        build_corpus([tmp_path / "b.warc"], tmp_path / "corpus")


@pytest.mark.skipif(not REAL.is_dir(), reason="needs WEBGPT_TEST_DATA")
def test_real_crawls():
    found = list(read_warc(REAL / "pywb/iana.warc.gz"))
    assert sum(isinstance(each, Job) for each in found) == 16
    moved = "performance/ietf-statistics"
    assert Redirect(f"http://www.iana.org/about/{moved}", f"http://www.iana.org/{moved}") in found
    for name, words in [
        ("warcio/example-iana.org-chunked.warc", "Internet Assigned Numbers Authority"),
        ("warcio/example.warc.gz", "illustrative examples"),
        ("commoncrawl/whirlwind.warc.wet", "Escopete"),
    ]:
        [job] = [each for each in read_warc(REAL / name) if not isinstance(each, Redirect)]
        assert words in job.make().text
