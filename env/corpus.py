"""An offline web: pages and their BM25 index, in one folder."""

import json
import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

import tantivy

from ..data.errors import UserError
from ..data.records import Page, SearchResult
from ..data.text import sentence_spans
from .reserved import safe_page
from .terms import english_analyzer, query_terms, stems
from .web import PageError, url_key

FORMAT_VERSION = 1
MANIFEST = "corpus.json"
INDEX = "index"
MAX_SNIPPET_CHARS = 1000  # the browser cuts a snippet down to its own setting

_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("key", tokenizer_name="raw", index_option="basic")
    .add_text_field("words", tokenizer_name="english", index_option="freq")  # title and text
    .add_bytes_field("page", stored=True)
    .build()
)


class Corpus:
    """A `Web` on a folder that `build_corpus` wrote. Threads may share one."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        version = _format_version(self.path)
        if version is None:
            raise UserError(f"{path}: not a corpus; make one with `webgpt corpus build`")
        if version != FORMAT_VERSION:
            raise UserError(f"{path}: corpus format {version} is not {FORMAT_VERSION}; rebuild it")
        try:
            index = tantivy.Index.open(str(self.path / INDEX))
            index.config_reader("manual")  # a corpus never changes: no thread need watch it
            self._searcher = index.searcher()
        except (ValueError, OSError) as error:
            raise UserError(f"{path}: the corpus cannot be opened: {error}") from error
        # Samples for one question mostly repeat each other's searches and clicks.
        self._results = lru_cache(maxsize=1024)(self._search)
        self._page = lru_cache(maxsize=1024)(self._load)

    def __len__(self) -> int:
        return self._searcher.num_docs

    def search(self, query: str, count: int) -> list[SearchResult]:
        """BM25 over titles and texts. The query is plain words: it has no operators."""
        return list(self._results(query, count)) if count > 0 else []

    def fetch(self, url: str) -> Page:
        query = tantivy.Query.term_query(_SCHEMA, "key", url_key(url), "basic")
        for page in self._best(query, 1):
            return page
        raise PageError("This page is not in the corpus.")

    def _search(self, query: str, count: int) -> list[SearchResult]:
        terms = query_terms(query)
        clauses = [
            (tantivy.Occur.Should, tantivy.Query.term_query(_SCHEMA, "words", term, "freq"))
            for term in terms
        ]
        weights = {term: self._rarity(term) for term in terms}
        return [
            SearchResult(url=page.url, title=page.title, snippet=_snippet(page.text, weights))
            for page in self._best(tantivy.Query.boolean_query(clauses), count)
        ]

    def _best(self, query: tantivy.Query, count: int) -> list[Page]:
        hits = self._searcher.search(query, min(count, len(self)), count=False).hits
        return [self._page(address.segment_ord, address.doc) for _, address in hits]

    def _load(self, segment: int, number: int) -> Page:
        stored = self._searcher.doc(tantivy.DocAddress(segment, number))
        return Page.model_validate_json(stored["page"][0])

    def _rarity(self, term: str) -> float:
        """BM25's inverse document frequency."""
        pages = self._searcher.doc_freq("words", term)
        return math.log(1 + (len(self) - pages + 0.5) / (pages + 0.5))


def is_corpus(path: Path) -> bool:
    return _format_version(path) is not None


def write_corpus(
    pages: Iterable[Page], folder: Path, searchable: Callable[[Page], str] = lambda page: page.text
) -> int:
    """Index `pages`, each by its title and `searchable` text, into an empty folder. Counts them."""
    (folder / INDEX).mkdir()
    index = tantivy.Index(_SCHEMA, str(folder / INDEX))
    index.register_tokenizer("english", english_analyzer())
    writer = index.writer(num_threads=1)  # with more, pages of equal score swap places by chance
    count = 0
    try:
        for page in map(safe_page, pages):
            words = f"{page.title}\n{searchable(page)}"
            entry = tantivy.Document(key=url_key(page.url), words=words)
            entry.add_bytes("page", page.model_dump_json().encode())
            writer.add_document(entry)
            count += 1
        writer.commit()
    finally:
        writer.wait_merging_threads()
    manifest = {"format": "webgpt corpus", "version": FORMAT_VERSION, "pages": count}
    (folder / MANIFEST).write_text(json.dumps(manifest) + "\n")
    return count


def _format_version(path: Path) -> int | None:
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        return manifest["version"] if manifest["format"] == "webgpt corpus" else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _snippet(text: str, weights: dict[str, float]) -> str:
    """The text from the sentence that has the most of the query, rare words counting most."""
    start, _ = max(
        _sentence_terms(text),
        key=lambda sentence: sum(weights[term] for term in weights if term in sentence[1]),
        default=(0, None),
    )
    return text[start : start + MAX_SNIPPET_CHARS]


@lru_cache(maxsize=256)
def _sentence_terms(text: str) -> list[tuple[int, frozenset[str]]]:
    return [(start, frozenset(stems(text[start:end]))) for start, end in sentence_spans(text)]
