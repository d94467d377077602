"""Keeps a judge's verdicts between runs."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import astuple
from pathlib import Path

from ...data.runtime.progress import note, progress
from .checks import Check, Judge, premise_of

CHUNK = 256  # verdicts between two saves, so that an interrupted run loses little


class CachedJudge:
    """`identity` must change with anything that could change a verdict. Failures are not kept."""

    def __init__(self, judge: Judge, identity: str, path: Path) -> None:
        self.name, self.judge, self.identity = judge.name, judge, identity
        self.path: Path | None = path

    def supports(self, checks: Sequence[Check]) -> list[bool | None]:
        keys = {check: self._key(check) for check in checks}
        verdicts: dict[str, bool | None] = dict(self._exchange(list(keys.values()), {}))
        new = [check for check, key in keys.items() if key not in verdicts]
        with progress("Judging", total=len(new)) as bar:
            for start in range(0, len(new), CHUNK):
                chunk = new[start : start + CHUNK]
                found = dict(
                    zip(map(keys.__getitem__, chunk), self.judge.supports(chunk), strict=True)
                )
                self._exchange([], {key: each for key, each in found.items() if each is not None})
                verdicts |= found
                bar.update(len(chunk))
        return [verdicts[keys[check]] for check in checks]

    def premise(self, check: Check) -> str:
        return premise_of(self.judge, check)

    def _key(self, check: Check) -> str:
        return hashlib.sha256(json.dumps([self.identity, astuple(check)]).encode()).hexdigest()

    def _exchange(self, wanted: list[str], found: dict[str, bool]) -> list[tuple[str, bool]]:
        """Stores `found` and looks up `wanted`. A broken cache costs time, and nothing else."""
        if self.path is None or not (wanted or found):
            return []
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=30)) as store, store:
                store.execute("CREATE TABLE IF NOT EXISTS verdicts (key PRIMARY KEY, supported)")
                store.executemany("REPLACE INTO verdicts VALUES (?, ?)", found.items())
                lookup = "SELECT key, supported FROM verdicts WHERE key = ?"
                return [(k, bool(v)) for key in wanted for k, v in store.execute(lookup, [key])]
        except (OSError, sqlite3.Error) as error:
            note(f"warning: judgements are not cached: {self.path}: {error}")
            self.path = None
            return []
