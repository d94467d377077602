"""One episode's dealings with the web: what it may not see, and a record of what it saw."""

from collections.abc import Callable
from copy import copy
from typing import Self

from ..data.records import BrowserSettings, Page, SearchResult
from ..data.text import sentence_spans, words
from .document import Document, error_document, page_document, shorten
from .offline.ranking import ranked
from .reserved import one_line, safe_page, swap_reserved
from .web import KeepsCalls, PageError, Web, is_blocked

CENSOR_WORDS = 10
SPARE_RESULTS = 20  # asked for in addition when results from blocked domains leave gaps


class Visits:
    """Each search and page is asked for once, so an episode replays even if the web changes."""

    def __init__(self, web: Web, settings: BrowserSettings, censored: tuple[str, ...]) -> None:
        self.searches: dict[str, list[SearchResult]] = {}
        self.pages: dict[str, Page] = {}
        self.failures: dict[str, str] = {}
        self.calls: dict[str, str] = {}
        self._web = ranked(web, settings)
        self._given = web
        self._settings = settings
        self._ten_grams = [
            gram for text in censored if settings.censor for gram in _ten_grams(text)
        ]

    def search(self, query: str) -> list[SearchResult]:
        if query not in self.searches:
            count, blocked = self._settings.results, self._settings.blocked_domains
            found = self._web.search(query, count)
            if any(is_blocked(result.url, blocked) for result in found):
                found = self._web.search(query, count + SPARE_RESULTS)
            allowed = [result for result in found if not is_blocked(result.url, blocked)]
            self.searches[query] = [self._as_shown(result) for result in allowed[:count]]
        return self.searches[query]

    def open(self, url: str) -> Document:
        if url not in self.pages and url not in self.failures:
            try:
                self.pages[url] = self._fetch(url)
            except PageError as error:
                self.failures[url] = one_line(str(error))
        if url in self.failures:
            return error_document(url, self.failures[url], self._settings.line_width)
        return page_document(self.pages[url], self._settings)

    def call(self, request: str, ask: Callable[[], str]) -> str:
        if request not in self.calls:
            web = self._given
            self.calls[request] = (
                web.kept_call(request, ask) if isinstance(web, KeepsCalls) else ask()
            )
        return self.calls[request]

    def fork(self) -> Self:
        twin = copy(self)
        twin.searches, twin.pages = dict(self.searches), dict(self.pages)
        twin.failures, twin.calls = dict(self.failures), dict(self.calls)
        return twin

    def _fetch(self, url: str) -> Page:
        page = safe_page(self._web.fetch(url))
        if is_blocked(page.url, self._settings.blocked_domains):  # after a redirect
            raise PageError("This site is blocked.")
        if self._ten_grams and self._copies(page_document(page, self._settings).spaced_words):
            raise PageError("This page is censored: it repeats the question or its answer.")
        return page

    def _as_shown(self, result: SearchResult) -> SearchResult:
        snippet = _fit(swap_reserved(result.snippet), self._settings.snippet_chars)
        if self._ten_grams and self._copies(f" {' '.join(words(snippet))} "):
            snippet = ""
        return SearchResult(url=result.url, title=one_line(result.title), snippet=snippet)

    def _copies(self, spaced_words: str) -> bool:
        return any(gram in spaced_words for gram in self._ten_grams)


def _ten_grams(text: str) -> list[str]:
    found = words(text)
    starts = range(len(found) - CENSOR_WORDS + 1)
    return [f" {' '.join(found[start : start + CENSOR_WORDS])} " for start in starts]


def _fit(snippet: str, limit: int) -> str:
    """The whole sentences that fit, or else as much of the first as does."""
    if len(snippet) > limit:
        ends = [end for _, end in sentence_spans(snippet[: 2 * limit]) if end <= limit]
        snippet = snippet[: ends[-1]] if ends else snippet
    return shorten(one_line(snippet), limit)
