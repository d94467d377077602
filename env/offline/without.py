"""A corpus with some pages taken out: how a question looks when its answer is missing."""

from collections.abc import Callable

from ...data.records import Page, SearchResult
from ..web import PageError, Web

MAX_HIDDEN = 200  # results that a search looks past


class Without:
    """A `Web` that lacks the pages for whose URL and title `is_hidden` holds."""

    def __init__(self, web: Web, is_hidden: Callable[[str, str], bool]) -> None:
        self.web, self.is_hidden = web, is_hidden

    def search(self, query: str, count: int) -> list[SearchResult]:
        for spare in (0, count, MAX_HIDDEN):
            found = self.web.search(query, count + spare)
            kept = [each for each in found if not self.is_hidden(each.url, each.title)]
            if len(kept) >= count or len(found) < count + spare:
                break
        return kept[:count]

    def fetch(self, url: str) -> Page:
        page = self.web.fetch(url)
        if self.is_hidden(page.url, page.title):
            raise PageError("This page is not in the corpus.")
        return page
