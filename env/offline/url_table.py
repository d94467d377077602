"""A table from URLs to URLs. It is on disk, so that a crawl of any size fits."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from threading import Lock

from ..web import url_key


class UrlTable:
    """The usual spellings of one address are one key. Threads may share a table."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path, self._lock = path, Lock()
        address = path.resolve().as_uri() + ("" if create else "?immutable=1")
        self._db = sqlite3.connect(address, uri=True, check_same_thread=False)
        if create:  # a build that fails is thrown away whole, so it needs no journal
            self._db.executescript(
                """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
                CREATE TABLE urls (key BLOB PRIMARY KEY, url BLOB, target BLOB) WITHOUT ROWID"""
            )

    def add(self, url: str, target: str = "") -> bool:
        """False if `url` is there already, in which case it keeps its target."""
        row = _encode(url_key(url)), _encode(url), _encode(target)
        return self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?)", row).rowcount == 1

    def get(self, url: str) -> str | None:
        with self._lock:
            key = _encode(url_key(url))
            row = self._db.execute("SELECT target FROM urls WHERE key = ?", (key,)).fetchone()
        return row[0].decode() if row else None

    def items(self) -> Iterator[tuple[str, str]]:
        for url, target in self._db.execute("SELECT url, target FROM urls"):
            yield url.decode(), target.decode()

    def close(self) -> None:
        self._db.commit()
        self._db.close()


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")
