"""Search by meaning, as a tool and as the browser's search."""

import io
import json
import pickle
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webgpt.data import UserError
from webgpt.env import Corpus, build_corpus, open_web
from webgpt.env.offline.semantic import PASSAGE_CHARS, passage_spans

HEAT = "Heat moves from a warm body to a cold one, and the air above it begins to rise" + " up" * 70
PAGES = {
    "bees": "Bees carry pollen from flower to flower.",
    "long": f"{HEAT}.\n" * 40 + "The moon pulls the sea into tides" + " again" * 8 + ".",
    "salt": "Salt melts ice on a road.",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "pages.jsonl"
    rows = [{"url": f"https://a.example/{k}", "title": k, "text": PAGES[k]} for k in PAGES]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def corpus(source, tiny_encoder, webgpt):
    out = source.with_name("semantic é")
    webgpt(
        "corpus", "build", source, "--out", out, "--workers", 1, "--embedding-model", tiny_encoder
    )
    return out


def test_a_passage_finds_itself_and_starts_the_snippet(corpus):
    web, last = pickle.loads(pickle.dumps(open_web(corpus))), PAGES["long"].rpartition("\n")[2]
    for title, passage in [("bees", PAGES["bees"]), ("salt", PAGES["salt"]), ("long", last)]:
        best = web.search(f"{title} {passage}", 1)[0]
        assert (best.title, best.snippet) == (title, passage)


def test_one_long_page_does_not_crowd_out_the_rest(corpus):
    titles = [each.title for each in open_web(corpus).search(f"long {HEAT}.", 3)]
    assert titles[0] == "long" and sorted(titles) == sorted(PAGES)


def test_the_browser_searches_by_meaning(corpus, webgpt, monkeypatch):
    assert Corpus(corpus).search("whales", 3) == []
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Search whales\nEnd: Answer\n")))
    episode = json.loads(webgpt("browse", "Why?", "--corpus", corpus, "--json").stdout)
    assert len(episode["searches"]["whales"]) == 3


def test_the_tool_embeds_a_plain_corpus_in_memory(corpus, source, tiny_encoder, tmp_path, webgpt):
    plain = shutil.copytree(corpus, tmp_path / "corpus")
    build_corpus([source], plain, workers=1)  # replaces the index too
    assert isinstance(open_web(plain), Corpus)
    call = ("tools", "call", "SemanticSearch", f"salt {PAGES['salt']}", "--corpus")
    in_memory = webgpt(*call, plain, "--tool-set", f"embedding_model={tiny_encoder}").stdout
    assert in_memory == webgpt(*call, corpus).stdout == f"salt > {PAGES['salt']}\n"


def test_a_damaged_index_is_one_line(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    (copy / "semantic" / "vectors.usearch").write_bytes(b"nothing")
    with pytest.raises(UserError, match="rebuild the corpus"):
        open_web(copy).search("bees", 1)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["One. ", "\n", "word " * 50, "x" * 700, "Is it? "]), max_size=12))
def test_passages_are_short_and_lose_nothing(pieces):
    text = "".join(pieces)
    passages = [text[start:end] for start, end in passage_spans(text)]
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(0 < len(each) <= 2 * PASSAGE_CHARS for each in passages)
