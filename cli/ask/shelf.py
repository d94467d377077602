"""The pages behind recent answers, kept so that a visitor can read a quote in its place.

A visitor names a page by its key, never by its URL, so no request can make the server fetch.
"""

import hashlib
from dataclasses import dataclass

from ...data.records import Episode, Page, Reference
from ...env.document import page_document
from ...env.live.web import LiveWeb
from ...env.web import PageError, Web, domain, is_blocked

MAX_SOURCES = 500
MADE_UP = (".example", ".local")  # the hosts of the starter and of a folder of files


@dataclass(frozen=True)
class Source:
    """`text[start:end]` is the quote. It is empty for a snippet that the page does not hold."""

    title: str
    url: str
    text: str
    start: int
    end: int

    @property
    def is_online(self) -> bool:
        """Whether `url` is worth a link."""
        is_web = self.url.lower().startswith(("http://", "https://"))
        return is_web and not domain(self.url).endswith(MADE_UP)


class Shelf:
    """Only the model's thread calls `keep`, so it needs no lock."""

    def __init__(self, web: Web) -> None:
        self._web = web
        self._sources: dict[str, Source] = {}  # the oldest first

    def get(self, key: str) -> Source | None:
        return self._sources.get(key)

    def keep(self, quote: Reference, episode: Episode) -> str | None:
        """The key of the quote's page, if that is at hand."""
        page = self._page(quote.url or "", episode)
        if page is None:
            return None
        document = page_document(page, episode.settings)
        span = document.locate(quote.extract) or document.locate(quote.extract.strip("…."))
        key = hashlib.sha256(quote.model_dump_json().encode()).hexdigest()[:20]
        self._sources.pop(key, None)
        self._sources[key] = Source(document.title, document.url, document.text, *span or (0, 0))
        if len(self._sources) > MAX_SOURCES:
            del self._sources[next(iter(self._sources))]
        return key

    def _page(self, url: str, episode: Episode) -> Page | None:
        opened = episode.pages | {page.url: page for page in episode.pages.values()}
        if url in opened:
            return opened[url]
        # A search result that nobody opened. A live one can be read at its own address.
        if isinstance(self._web, LiveWeb):
            return None
        try:
            page = self._web.fetch(url)
        except PageError:
            return None
        return None if is_blocked(page.url, episode.settings.blocked_domains) else page
