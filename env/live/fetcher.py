"""Fetching a page as a polite robot: robots.txt, a rate for each host, and few redirects."""

import time
from contextlib import suppress
from functools import lru_cache
from http.client import responses
from urllib.parse import urldefrag, urljoin, urlsplit

import requests
from protego import Protego

from ...data.records import Page
from ..pages.convert import MAX_BYTES, downloaded_page
from ..web import PageError, domain
from .addresses import PrivateAddress
from .background import SharedCalls
from .exchange import NOT_A_WEB_ADDRESS, PassingError, Reply, TooSlow, exchange, prepare
from .settings import ROBOT_NAME, FetchSettings
from .store import MAX_PAUSE_SECONDS, Store

MAX_REDIRECTS = 10
ROBOTS_BYTES = 500 * 1024  # these two are RFC 9309's
ROBOTS_SECONDS = 24 * 3600
ACCEPT = "text/html, application/xhtml+xml, application/pdf;q=0.9, text/*;q=0.9, */*;q=0.1"

_parse_robots = lru_cache(maxsize=256)(Protego.parse)


def fetch_page(url: str, settings: FetchSettings, store: Store, calls: SharedCalls) -> Page:
    """Raises `PassingError` or `PrivateAddress`, or a plain `PageError` for a fact of the page."""
    try:
        url, reply = _Fetch(settings, store, calls).follow(url)
    except TooSlow:  # it names only the time that was left for the last request
        raise TooSlow(settings.timeout_seconds) from None
    if not 200 <= reply.status < 300:
        raise PageError(_answered(reply))
    page = downloaded_page(reply.content, reply.headers.get("Content-Type", ""), url)
    if not page.text.strip():
        raise PageError("This page has no text; it may need JavaScript.")
    return page


class _Fetch:
    """The requests for one page. They share its time limit; waiting for a turn does not count."""

    def __init__(self, settings: FetchSettings, store: Store, calls: SharedCalls) -> None:
        self._settings, self._store, self._calls = settings, store, calls
        self._seconds_left = settings.timeout_seconds
        self._hosts: set[str] = set()

    def follow(self, url: str, is_robots: bool = False) -> tuple[str, Reply]:
        headers = {"User-Agent": self._settings.user_agent, "Accept": ACCEPT}
        for _ in range(MAX_REDIRECTS + 1):
            # Twice: once leaves `%2e%2e` as `..`, which robots.txt and the site would read apart.
            url = prepare(requests.Request("GET", url)).url or ""
            request = prepare(requests.Request("GET", url, headers))
            url = urldefrag(request.url or "").url
            if not is_robots:
                self._ask_leave(url)
            reply = self._send(request, is_robots)
            if reply.is_busy:
                self._store.pause(domain(url), reply.retry_after)
                raise PassingError(_answered(reply), reply.retry_after)
            if reply.status not in (301, 302, 303, 307, 308) or "Location" not in reply.headers:
                return url, reply
            url = _redirected(url, reply.headers["Location"])
        raise PageError("The site redirects without end.")

    def _send(self, request: requests.PreparedRequest, is_robots: bool) -> Reply:
        if self._seconds_left <= 0:
            raise TooSlow(0)
        started = time.monotonic()
        try:
            return exchange(
                request,
                seconds=self._seconds_left,
                max_bytes=ROBOTS_BYTES if is_robots else MAX_BYTES,
                allow_private=self._settings.allow_private,
                proxy=self._settings.proxy,
                cut=is_robots,
            )
        finally:
            self._seconds_left -= time.monotonic() - started

    def _ask_leave(self, url: str) -> None:
        parts, host = urlsplit(url), domain(url)
        robots = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/robots.txt"
        rules = _parse_robots(self._calls.call(f"robots {robots}", lambda: self._robots(robots)))
        if not rules.can_fetch(url, ROBOT_NAME):
            raise PageError("The site's robots.txt does not allow this page.")
        if host in self._hosts:  # a redirect within a site is part of one visit
            return
        self._hosts.add(host)
        usual = 1 / self._settings.pages_per_second
        interval = max(usual, min(rules.crawl_delay(ROBOT_NAME) or 0, MAX_PAUSE_SECONDS))
        while wait := self._store.take_turn(host, interval):
            if wait > usual + self._settings.timeout_seconds:
                raise PassingError("The site has asked for a pause between visits.", wait)
            time.sleep(wait)

    def _robots(self, url: str) -> str:
        """As RFC 9309 says: with no file all is allowed, and while it is unreachable nothing is."""
        text = self._store.get("robots", url, ROBOTS_SECONDS)
        if text is None:
            try:
                reply = self.follow(url, is_robots=True)[1]
                text = reply.content.decode("utf-8-sig", "replace") if reply.status == 200 else ""
            except (PassingError, PrivateAddress):
                raise
            except PageError:
                text = ""
            self._store.keep("robots", url, text, replace=True)
        return text


def _redirected(url: str, location: str) -> str:
    with suppress(UnicodeError):  # headers are read as Latin-1, but sites write UTF-8
        location = location.encode("latin-1").decode()
    try:
        return urljoin(url, location)
    except ValueError:
        raise PageError(NOT_A_WEB_ADDRESS) from None


def _answered(reply: Reply) -> str:
    return f"The site answered {reply.status} {responses.get(reply.status, '')}".rstrip() + "."
