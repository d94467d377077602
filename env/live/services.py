"""The search services: what each is asked, and what its replies mean."""

import html
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from requests import Request

from ...data.records import SearchResult
from ..document import whole_words
from ..reserved import one_line
from .exchange import PassingError, Reply


class Refused(Exception):
    """Trying again will not help: the key, the credit or the service's setup needs mending."""


class BadRequest(Refused):
    """The fault may lie in this one query, or in every request."""


@dataclass(frozen=True)
class Found:
    results: list[SearchResult]
    has_more: bool
    silent_engines: frozenset[str] = frozenset()  # those behind a SearXNG that did not answer


class Service:
    """`read` raises `PassingError` for an outage, `Refused`, or anything for a reply in no form."""

    name: str
    url: str  # the default base
    key_variable = ""
    budget: int | None = None  # the default; a paid service has one

    def tidy(self, query: str) -> str:
        """The query as the service can take it."""
        return query

    def request(self, base: str, key: str, query: str, page: int) -> Request:
        """`page` counts from 0."""
        raise NotImplementedError

    def read(self, base: str, reply: Reply) -> Found:
        raise NotImplementedError


class Wikipedia(Service):
    name, url = "Wikipedia", "https://en.wikipedia.org"
    PAGE = 50
    BUSY = re.compile("too-busy|backend-error|maxlag|ratelimited|internal_api_error")
    BAD_QUERY = re.compile("regex|syntax|parse-error|too[-_]long")  # its operators, misused

    def tidy(self, query: str) -> str:
        return _cut(query, 300)

    def request(self, base: str, key: str, query: str, page: int) -> Request:
        fixed = {"action": "query", "list": "search", "format": "json", "srwhat": "text"}
        asked = {"srsearch": query, "srlimit": self.PAGE, "sroffset": page * self.PAGE}
        return Request("GET", f"{base}/w/api.php", params=fixed | asked | {"srprop": "snippet"})

    def read(self, base: str, reply: Reply) -> Found:
        body = _body(reply)
        if "error" in body:  # these come with status 200
            code = body["error"]["code"]
            if self.BUSY.search(code):
                raise PassingError(f"It answered {code}.", reply.retry_after)
            if self.BAD_QUERY.search(code):
                return Found([], has_more=False)
            raise Refused(f"it answered {code}")
        rows = (
            (f"{base}/wiki/{_wiki_path(row['title'])}", row["title"], _plain(row.get("snippet")))
            for row in body["query"]["search"]
        )
        return Found(_results(rows), has_more="continue" in body)


class SearXNG(Service):
    name, url = "SearXNG", "http://localhost:8888"

    def tidy(self, query: str) -> str:
        """Without the marks that choose an engine, a language or a timeout, or that redirect."""
        return " ".join(re.sub(r"(?<!\S)[!:<]+", "", query).split())

    def request(self, base: str, key: str, query: str, page: int) -> Request:
        params = {"q": query, "format": "json", "pageno": page + 1}
        return Request("GET", f"{base}/search", params=params)

    def read(self, base: str, reply: Reply) -> Found:
        if reply.status == 403:
            raise Refused("it answered 403; add json to search.formats in its settings.yml")
        body = _body(reply)
        rows = [(row.get("url"), row.get("title"), row.get("content")) for row in body["results"]]
        silent = frozenset(str(each[0]) for each in body.get("unresponsive_engines") or [])
        return Found(_results(rows), has_more=bool(rows), silent_engines=silent)


class Brave(Service):
    name, url = "Brave", "https://api.search.brave.com"
    key_variable, budget = "BRAVE_API_KEY", 1000

    def tidy(self, query: str) -> str:
        return _cut(" ".join(query.split()[:50]), 400)

    def request(self, base: str, key: str, query: str, page: int) -> Request:
        params = {"q": query, "count": 20, "offset": page, "text_decorations": "false"}
        headers = {"X-Subscription-Token": key}
        return Request("GET", f"{base}/res/v1/web/search", headers, params=params)

    def read(self, base: str, reply: Reply) -> Found:
        if reply.status == 422 and b'"VALIDATION"' in reply.content:  # a bad key has another code
            raise BadRequest("it answered 422 to a plain query")
        if reply.status in (401, 403, 422):
            raise Refused(f"it answered {reply.status}; check {self.key_variable}")
        # Each of these headers holds a figure for the second, then one for the month.
        limit, left, reset = (
            [int(each) for each in re.findall(r"\d+", reply.headers.get(f"X-RateLimit-{name}", ""))]
            for name in ("Limit", "Remaining", "Reset")
        )
        is_month_spent = left[1:] == [0] and limit[1:] != [0]  # a limit of 0 is no limit
        if reply.status == 402 or (reply.status == 429 and is_month_spent):
            raise Refused("its credit is spent")
        body = _body(reply, wait=reset[0] if reset else 0)
        rows = (
            (row.get("url"), _plain(row.get("title")), _plain(row.get("description")))
            for row in (body.get("web") or {}).get("results", [])
        )
        about = body["query"] if "web" not in body else body.get("query", {})
        return Found(_results(rows), has_more=bool(about.get("more_results_available")))


class Serper(Service):
    name, url = "Serper", "https://google.serper.dev"
    key_variable, budget = "SERPER_API_KEY", 1000

    def request(self, base: str, key: str, query: str, page: int) -> Request:
        body = {"q": query, "num": 10, "page": page + 1}
        return Request("POST", f"{base}/search", {"X-API-KEY": key}, json=body)

    def read(self, base: str, reply: Reply) -> Found:
        if reply.status in (401, 403):
            raise Refused(f"it answered {reply.status}; check {self.key_variable}")
        if reply.status == 400 and b"not enough credits" in reply.content.lower():
            raise Refused("its credit is spent")
        if reply.status == 400:
            raise BadRequest("it answered 400 to a plain query")
        organic = _body(reply)["organic"]
        rows = [(row.get("link"), row.get("title"), row.get("snippet")) for row in organic]
        return Found(_results(rows), has_more=bool(rows))


SERVICES = {each.name.lower(): each for each in (Wikipedia(), SearXNG(), Brave(), Serper())}


def _body(reply: Reply, wait: float = 0) -> Any:
    """An error's own text is never passed on: a service may quote the key in it."""
    if reply.is_busy:
        raise PassingError(f"It answered {reply.status}.", reply.retry_after or wait)
    if 300 <= reply.status < 400:
        raise Refused("it redirects, and a search never follows; give its final URL")
    if reply.status != 200:
        raise Refused(f"it answered {reply.status}; check its URL")
    return json.loads(reply.content)


def _results(rows: Iterable[tuple[str | None, str | None, str | None]]) -> list[SearchResult]:
    return [
        SearchResult(url=url, title=one_line(title or ""), snippet=one_line(snippet or ""))
        for url, title, snippet in rows
        if url and url.lower().startswith(("http://", "https://")) and url.isprintable()
    ]


def _plain(markup: str | None) -> str:
    return html.unescape(re.sub(r"</?(?:span|strong|b|em)\b[^>]*>", "", markup or ""))


def _wiki_path(title: str) -> str:
    return quote(title.replace(" ", "_"), safe=";@$!*(),/~:")  # as MediaWiki's own links are


def _cut(query: str, limit: int) -> str:
    return whole_words(query, limit) or query[:limit]
