"""A Kiwix ZIM file as a web, read in place with its own index."""

from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ..data.errors import UserError
from ..data.records import Page, SearchResult
from .pages import downloaded_page
from .snippets import Snippets
from .terms import keywords, query_terms
from .web import PageError

if TYPE_CHECKING:
    pass

MAGIC = b"ZIM\x04"


def is_zim(path: Path | str) -> bool:
    """By its name or its first bytes, so that a broken download is still reported as one."""
    path = Path(path)
    with suppress(OSError), path.open("rb") as file:
        return path.suffix.lower() == ".zim" or file.read(len(MAGIC)) == MAGIC
    return False


class Zim:
    """A `Web` on a ZIM file. Threads may share one."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        try:
            from libzim.reader import Archive
            from libzim.search import Searcher
        except ImportError as error:
            raise UserError("ZIM files need libzim: pip install 'webgpt[zim]'") from error
        try:
            self._archive = Archive(self.path)
        except RuntimeError as error:
            raise UserError(f"{path}: not a whole ZIM file ({error})") from error
        self._searcher, self._lock = Searcher(self._archive), Lock()
        self._root = "https://en.wikipedia.org/wiki/"

    def __len__(self) -> int:
        return self._archive.article_count

    def search(self, query: str, count: int) -> list[SearchResult]:
        from libzim.search import Query

        words, paths = keywords(query), []
        with self._lock:
            while words and not paths and self._archive.has_fulltext_index:
                paths = list(
                    self._searcher.search(Query().set_query(" ".join(words))).getResults(0, count)
                )
                words.pop(0)
        snippets = Snippets(query, dict.fromkeys(query_terms(query), 1.0))
        pages = [self.fetch(self._root + quote(path.removeprefix("A/"))) for path in paths]
        return [SearchResult(url=p.url, title=p.title, snippet=snippets.of(p.text)) for p in pages]

    def fetch(self, url: str) -> Page:
        try:
            item = self._archive.get_entry_by_path(unquote(url.removeprefix(self._root))).get_item()
        except KeyError as error:
            raise PageError("This page is not in the ZIM file.") from error
        return downloaded_page(bytes(item.content), item.mimetype, url)
