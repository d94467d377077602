import json

import pytest

from webgpt.data.records import Link, Page, SearchResult
from webgpt.env import Corpus, PageError, build_corpus
from webgpt.env.offline import reranker
from webgpt.env.offline.terms import query_terms


class ListedWeb:
    """Every search returns the same pages in the same order, so a test knows each link's id."""

    def __init__(self, *pages, listed=None):
        self.pages = {page.url: page for page in pages}
        self.listed = pages[:listed]

    def search(self, query, count):
        return [
            SearchResult(url=page.url, title=page.title, snippet=page.text)
            for page in self.listed[:count]
        ]

    def fetch(self, url):
        if url not in self.pages:
            raise PageError("No such page.")
        return self.pages[url]


@pytest.fixture(scope="session")
def listed_web():
    return ListedWeb


@pytest.fixture(scope="session")
def make_page():
    def make(text, url="https://www.sky.example/blue", title="Blue", links=None):
        spans = [(text.index(words), words, to) for words, to in (links or {}).items()]
        found = [Link(url=to, start=start, end=start + len(words)) for start, words, to in spans]
        return Page(url=url, title=title, text=text, links=found)

    return make


@pytest.fixture
def make_corpus(tmp_path):
    def make(rows):
        source = tmp_path / "rows.jsonl"
        source.write_text("".join(json.dumps(row) + "\n" for row in rows))
        build_corpus([source], tmp_path / "corpus")
        return Corpus(tmp_path / "corpus")

    return make


class WordOverlap:
    """In a cross-encoder's place: from -5 with none of the query's words, to 5 with all."""

    def score(self, query, passages):
        for text in (query, *passages):
            text.encode()  # a real tokenizer refuses half a surrogate pair too
        asked = set(query_terms(query.replace("moggy", "cat")))  # all that it knows of meaning
        shared = (len(asked.intersection(query_terms(each))) for each in passages)
        return [10 * each / max(len(asked), 1) - 5 for each in shared]


@pytest.fixture(scope="module")
def overlap():
    """The name under which `WordOverlap` loads as a reranker."""
    load = reranker._load
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            reranker, "_load", lambda name: WordOverlap() if name == "overlap" else load(name)
        )
        yield "overlap"
