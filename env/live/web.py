"""A `Web` that asks the network once for each thing, and its own record ever after."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.request import getproxies

from ...data.records import Page, SearchResult
from ...data.runtime.progress import note
from ..web import PageError, WebUnavailable, domain
from .addresses import PrivateAddress
from .background import SharedCalls
from .exchange import PassingError, TooSlow
from .fetcher import fetch_page
from .folder import STORE, live_settings
from .searcher import Searcher
from .settings import LiveSettings
from .store import Store

BRIEF_OUTAGE_SECONDS = 8.0
RETRY_SECONDS = 3600  # until work that met a passing failure asks for that page again

T = TypeVar("T")


class LiveWeb:
    """On a folder that `create_live_web` made. Threads may share one, and processes the folder.

    With `interactive`, a person is waiting: an outage is reported within seconds.
    """

    def __init__(self, path: Path | str, interactive: bool = False) -> None:
        self.path, self._interactive = Path(path), interactive
        settings = live_settings(self.path)
        self._store, self._calls = Store(self.path / STORE), SharedCalls()
        self._searcher = Searcher(self.path, settings, self._store)
        self._lock = threading.Lock()
        self._failed_at: dict[str, float] = {}
        self._streak: list[str] = []  # pages that were unreachable since one was last reached
        if not settings.is_offline:
            self._searcher.check_access(settings)
            if not settings.proxy and {"http", "https", "all"} & set(getproxies()):
                note(f"The environment's proxy is not used; see `webgpt web set {path} proxy=true`")

    def search(self, query: str, count: int) -> list[SearchResult]:
        query = self._searcher.service.tidy(query.encode(errors="replace").decode()).strip()
        results: dict[str, SearchResult] = {}
        for page in range(self._settings().search_pages if query and count > 0 else 0):
            found = self._results(query, page)
            for row in found["results"]:
                results.setdefault(row["url"], SearchResult(**row))
            if len(results) >= count or not found["has_more"]:
                break
        return list(results.values())[:count]

    def fetch(self, url: str) -> Page:
        url = url.partition("#")[0].encode(errors="replace").decode()
        found = self._calls.call(f"page {url}", lambda: self._page(url))
        if "error" in found:
            raise PageError(found["error"])
        return Page(**found)

    def settle(self, name: str, decide: Callable[[], T], default: T) -> T:
        """A choice that hangs on the network's timing. It is recorded, so a replay repeats it."""
        if (kept := self._store.get("choice", name)) is not None:
            return kept
        if self._settings().is_offline:
            return default
        return self._store.keep("choice", name, decide())

    def _results(self, query: str, page: int) -> dict[str, Any]:
        name = f"{page} {query}"

        def ask() -> dict[str, Any]:
            if kept := self._store.get("search", name):
                return kept
            found = self._searcher.search(query, page, self._online(f"the search {query!r}"))
            rows = [result.model_dump() for result in found.results]
            return self._store.keep("search", name, {"results": rows, "has_more": found.has_more})

        return self._calls.call(f"search {name}", ask)

    def _page(self, url: str) -> dict[str, Any]:
        """A page, or a fact such as a 404, stands for good. Other failures are only for replay."""
        if kept := self._store.get("page", url):
            return kept
        failure = self._store.get("failure", url)
        is_recent = time.monotonic() < self._failed_at.get(url, float("-inf")) + RETRY_SECONDS
        if failure and (self._settings().is_offline or (is_recent and not self._interactive)):
            return failure
        try:
            found = self._download(url, self._online(f"the page {url}")).model_dump()
        except (PassingError, PrivateAddress) as error:
            if isinstance(error, PassingError):
                self._failed_at[url] = time.monotonic()
                if not failure:  # a site that was dead before says nothing about the network now
                    self._count_failure(url, error)
            return self._store.keep("failure", url, {"error": str(error)}, replace=True)
        except PageError as error:
            found = {"error": str(error)}
        self._streak = []
        if failure:
            self._store.forget("failure", url)
        return self._store.keep("page", url, found)

    def _download(self, url: str, settings: LiveSettings) -> Page:
        def attempt() -> Page:
            return fetch_page(url, settings, self._store, self._calls)

        if settings.search == "wikipedia" and domain(url) == domain(settings.url):
            return self._searcher.outlast(attempt, settings)  # without this site there is no web
        try:
            return attempt()
        except PassingError as error:
            if isinstance(error, TooSlow) or error.wait > BRIEF_OUTAGE_SECONDS:
                raise
            time.sleep(error.wait)
            return attempt()

    def _count_failure(self, url: str, error: PassingError) -> None:
        """One dead site is part of the web. Nothing but dead sites is an outage."""
        with self._lock:
            streak = self._streak = [*self._streak, url]
        if len(set(streak)) >= self._settings().max_failures:
            for each in streak:
                self._store.forget("failure", each)
            raise WebUnavailable(
                f"{len(set(streak))} pages in a row did not open, so the network seems to be down. "
                f"The last was {url}: {error}"
            )

    def _settings(self) -> LiveSettings:
        """Read each time, so that a raised budget reaches a server that is running."""
        return live_settings(self.path)

    def _online(self, wanted: str) -> LiveSettings:
        settings = self._settings()
        if settings.is_offline:
            raise WebUnavailable(f"{self.path} is offline, and has no record of {wanted}")
        # A service that has never answered is more likely mistyped than down.
        if self._interactive or not self._store.count("search"):
            brief = min(settings.outage_seconds, BRIEF_OUTAGE_SECONDS)
            return settings.model_copy(update={"outage_seconds": brief})
        return settings
