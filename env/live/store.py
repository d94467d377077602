"""What a live web has seen, how much it has spent and when it may ask again, in one SQLite file.

Threads and processes that open the same file share all three.
"""

import json
import os
import sqlite3
import threading
import time
import zlib
from pathlib import Path
from typing import Any, Literal

from ...data.errors import UserError

FORMAT_VERSION = 1
MAX_PAUSE_SECONDS = 3600  # a wild Retry-After must not shut a site out for good

Kind = Literal["search", "page", "failure", "robots", "choice"]

_TABLES = (
    "PRAGMA journal_mode = WAL",  # so that a commit need not wait for the disk
    "CREATE TABLE IF NOT EXISTS records (kind TEXT, name TEXT, time REAL, value BLOB,"
    " PRIMARY KEY (kind, name))",
    "CREATE TABLE IF NOT EXISTS turns (name TEXT PRIMARY KEY, next REAL)",
    "CREATE TABLE IF NOT EXISTS spending (id INTEGER PRIMARY KEY, requests INTEGER)",
    "INSERT OR IGNORE INTO spending VALUES (1, 0)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_SET_TURN = "INSERT INTO turns VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET next = excluded.next"


class Store:
    """Each change is one statement, and so atomic. Without a path, nothing is saved."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, threading.RLock()
        name = path.resolve().as_uri() if path else ":memory:"
        if path and not os.access(path.parent, os.W_OK):  # a published record can still be replayed
            name += "?immutable=1"
        try:
            self._db = sqlite3.connect(
                name, timeout=60, isolation_level=None, check_same_thread=False, uri=True
            )
        except sqlite3.Error as error:
            raise UserError(f"{path}: {error}") from error
        self._run("PRAGMA synchronous = NORMAL")
        [(version,)] = self._run("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise UserError(f"{path}: format {version} needs a newer webgpt")
        for statement in _TABLES if version == 0 else ():
            self._run(statement)

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def get(self, kind: Kind, name: str, max_age: float | None = None) -> Any:
        since = 0 if max_age is None else time.time() - max_age
        rows = self._run(
            "SELECT value FROM records WHERE kind = ? AND name = ? AND time > ?", kind, name, since
        )
        return json.loads(zlib.decompress(rows[0][0])) if rows else None

    def keep(self, kind: Kind, name: str, value: Any, replace: bool = False) -> Any:
        """The value now stored. The first to be kept stands, so that all readers see one web."""
        packed = zlib.compress(json.dumps(value).encode())
        insert = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO records VALUES (?, ?, ?, ?)"
        self._run(insert, kind, name, time.time(), packed)
        return value if replace else self.get(kind, name)

    def forget(self, kind: Kind, name: str) -> None:
        self._run("DELETE FROM records WHERE kind = ? AND name = ?", kind, name)

    def count(self, kind: Kind) -> int:
        return self._run("SELECT count(*) FROM records WHERE kind = ?", kind)[0][0]

    @property
    def spent(self) -> int:
        return self._run("SELECT requests FROM spending")[0][0]

    def spend(self, budget: int | None) -> bool:
        """Takes one request from the budget, if one is left."""
        update = "UPDATE spending SET requests = requests + 1 WHERE coalesce(requests < ?, 1)"
        return self._change(update, budget)

    def refund(self) -> None:
        self._run("UPDATE spending SET requests = requests - 1")

    def take_turn(self, name: str, interval: float) -> float:
        """0 if a request to `name` may go now, and otherwise the seconds until one may."""
        now = time.time()
        if self._change(f"{_SET_TURN} WHERE next <= ?", name, now + interval, now):
            return 0
        return max(self._run("SELECT next FROM turns WHERE name = ?", name)[0][0] - now, 1e-3)

    def pause(self, name: str, seconds: float) -> None:
        until = time.time() + min(seconds, MAX_PAUSE_SECONDS)
        self._run(f"{_SET_TURN} WHERE next < excluded.next", name, until)

    def _change(self, statement: str, *values: Any) -> bool:
        with self._lock:
            before = self._db.total_changes
            self._run(statement, *values)
            return self._db.total_changes > before

    def _run(self, statement: str, *values: Any) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise UserError(f"{self._path}: {error}") from error
