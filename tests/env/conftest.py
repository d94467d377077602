import json

import pytest

from webgpt.data.records import Link, Page, SearchResult
from webgpt.env import Corpus, PageError, build_corpus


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
