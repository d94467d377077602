"""Single pages from the web, for `webgpt page`: the live web's fetcher, with no record."""

from functools import cache

from ...data.records import Page
from .background import SharedCalls
from .fetcher import fetch_page
from .settings import FetchSettings
from .store import Store


def download_page(url: str, settings: FetchSettings) -> Page:
    return fetch_page(url, settings, _memory(), SharedCalls())


@cache
def _memory() -> Store:
    """Each host's robots.txt and next turn, for as long as the process lives."""
    return Store()
