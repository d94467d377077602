"""What the browser needs of a web: search and fetch."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Protocol, runtime_checkable
from urllib.parse import unquote, urlsplit

from ..data.errors import UserError
from ..data.records import Episode, Page, SearchResult


class PageError(Exception):
    """A page did not open. The browser shows the message as an error page."""


class WebUnavailable(UserError):
    """An outage, spent credit, a spent budget or a gap in a replay: no fault of the policy."""


@runtime_checkable
class Web(Protocol):
    """Any exception but `PageError` passes through the browser: an outage is no empty result."""

    def search(self, query: str, count: int) -> list[SearchResult]:
        """Up to `count` results, best first. The browser shortens their snippets."""
        ...

    def fetch(self, url: str) -> Page:
        """The page at `url`, or a `PageError`."""
        ...


@runtime_checkable
class KeepsCalls(Protocol):
    """A record of a web, which also holds what added commands asked of the outside."""

    def kept_call(self, request: str, ask: Callable[[], str]) -> str: ...


class RecordedWeb:
    """The part of the web that one episode saw."""

    is_ranked = True  # its results stand as they were shown

    def __init__(self, episode: Episode) -> None:
        self._episode = episode

    def search(self, query: str, count: int) -> list[SearchResult]:
        if query not in self._episode.searches:
            raise UserError(f"the episode has no record of the search {query!r}")
        return self._episode.searches[query][:count]

    def fetch(self, url: str) -> Page:
        if url not in self._episode.pages:
            raise PageError(self._episode.failures.get(url, "This page was not recorded."))
        return self._episode.pages[url]

    def kept_call(self, request: str, ask: Callable[[], str]) -> str:
        calls = self._episode.calls or {}
        if request not in calls:
            raise UserError(f"the episode has no record of the call {request!r}")
        return calls[request]


@lru_cache(maxsize=65536)
def domain(url: str) -> str:
    """The host, with `www.` if it has one. Empty for a URL without a host."""
    try:
        return (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""


def is_blocked(url: str, blocked_domains: Iterable[str]) -> bool:
    """A blocked domain takes its subdomains with it."""
    host = f".{domain(url)}"
    return any(host.endswith(f".{blocked.lower()}") for blocked in blocked_domains)


@lru_cache(maxsize=65536)
def url_key(url: str) -> str:
    """Equal for the usual ways to spell one address: scheme, fragment, escapes, `index.html`."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return url
    path = unquote(parts.path).removesuffix("/index.html").rstrip("/")
    return parts.netloc.lower() + path + (f"?{parts.query}" if parts.query else "")
