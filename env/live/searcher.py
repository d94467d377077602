"""Asking a search service, within the rate and the budget, and waiting out its outages."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ...data.errors import UserError
from ...data.runtime.progress import note
from ..pages.convert import MAX_BYTES
from ..web import PageError, WebUnavailable
from .addresses import EVERYTHING
from .exchange import PassingError, exchange, prepare
from .services import SERVICES, BadRequest, Found, Refused
from .settings import LiveSettings
from .store import Store

FIRST_BACKOFF, LAST_BACKOFF = 1.0, 60.0  # seconds
CONTROL_QUERY = "water"  # any search engine that works has results for it
_TURN = "search service"  # no host has this name

T = TypeVar("T")


class Searcher:
    """Whatever goes wrong is a `WebUnavailable`, never an empty list."""

    def __init__(self, folder: Path, settings: LiveSettings, store: Store) -> None:
        self.service = SERVICES[settings.search]
        self._folder, self._store = folder, store
        # Shared, so that many threads ask no more often than one, and give up together.
        self._backoff, self._down_since = 0.0, 0.0

    def check_access(self, settings: LiveSettings) -> None:
        self._key()
        if settings.search == "wikipedia" and not settings.operator:
            raise UserError(
                "Wikipedia asks who is searching: set WEBGPT_CONTACT to your email address or URL"
            )

    def search(self, query: str, page: int, settings: LiveSettings) -> Found:
        def ask(words: str, page: int) -> Found:
            return self._ask(words, page, settings)

        def attempt() -> Found:
            try:
                found = ask(query, page)
            except BadRequest:
                ask(CONTROL_QUERY, 0)  # if this is answered, the query was at fault
                return Found([], has_more=False)
            if found.results or not found.silent_engines:
                return found
            # Most SearXNGs always have some engine blocked. "No results" is true only if the
            # others are seen to work, and then still find nothing.
            control = ask(CONTROL_QUERY, 0)
            if control.results and found.silent_engines <= control.silent_engines:
                found = ask(query, page)
                if found.results or found.silent_engines <= control.silent_engines:
                    return found
            raise PassingError("Its engines do not answer.")

        try:
            return self.outlast(attempt, settings)
        except Refused as refusal:
            message = f"{self.service.name} at {settings.url} will not search: {refusal}"
            raise WebUnavailable(message) from None

    def outlast(self, attempt: Callable[[], T], settings: LiveSettings) -> T:
        """Tries again after each passing failure, for up to `outage_seconds`."""
        since = 0.0
        while True:
            try:
                result = attempt()
            except PassingError as error:
                since = self._down_since = since or self._down_since or time.monotonic()
                self._backoff = min(2 * self._backoff or FIRST_BACKOFF, LAST_BACKOFF)
                left = since + settings.outage_seconds - time.monotonic()
                if error.wait > left or left <= 0:
                    self._store.pause(_TURN, error.wait)
                    raise self._unavailable(settings, str(error), error.wait) from None
                wait = error.wait or min(self._backoff, left)
                note(f"{self.service.name}: {error} Trying again in {wait:.0f} s.")
                self._store.pause(_TURN, wait)
                time.sleep(wait)
            else:
                self._backoff = self._down_since = 0
                return result

    def _ask(self, query: str, page: int, settings: LiveSettings) -> Found:
        usual = 1 / settings.searches_per_second
        while wait := self._store.take_turn(_TURN, usual):
            if wait > usual + settings.outage_seconds:
                raise self._unavailable(settings, "It is being given a pause.", wait)
            time.sleep(wait)
        if not self._store.spend(settings.budget):
            raise WebUnavailable(
                f"the budget of {settings.budget} search requests is spent; "
                f"raise it with `webgpt web set {self._folder} budget=N`"
            )
        try:
            return self._send(query, page, settings)
        except Exception:
            self._store.refund()  # services bill only for answers
            raise

    def _send(self, query: str, page: int, settings: LiveSettings) -> Found:
        request = self.service.request(settings.url, self._key(), query, page)
        usual = {"User-Agent": settings.user_agent, "Accept": "application/json"}
        request.headers = {**request.headers, **usual}
        try:
            reply = exchange(
                prepare(request),
                seconds=settings.timeout_seconds,
                max_bytes=MAX_BYTES,
                allow_private=[EVERYTHING],  # the user chose this address, and no page did
                proxy=settings.proxy,
            )
            return self.service.read(settings.url, reply)
        except PassingError:
            raise
        except (PageError, ValueError, LookupError, TypeError, AttributeError):
            raise PassingError("Its reply is not a list of results.") from None

    def _key(self) -> str:
        name = self.service.key_variable
        key = os.environ.get(name, "").strip()
        if name and not (key and key.isascii() and key.isprintable()):
            raise UserError(f"set {name} to your key for {self.service.name}")
        return key

    def _unavailable(self, settings: LiveSettings, why: str, wait: float) -> WebUnavailable:
        when = f"in {wait:.0f} s" if wait >= 1 else "later"
        name = f"{self.service.name} at {settings.url}"
        return WebUnavailable(f"{name} is unavailable. {why} Try again {when}.")
