"""A stage's curves, as JSON Lines and in the trackers that the user chose."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate import tracking

from ...data.errors import UserError
from ...data.files import write_text
from ...data.runtime.checkpoints import RuntimeSettings
from ...data.runtime.ranks import is_main
from ..checkpoint import LOG

Row = dict[str, float]


def write_log(folder: Path, rows: Iterable[Row]) -> None:
    if is_main():
        write_text(folder / LOG, "".join(json.dumps(row) + "\n" for row in rows))


class Trackers:
    """Files of those that write any go to `trackers/`, beside the stage."""

    def __init__(self, out: Path, runtime: RuntimeSettings | None) -> None:
        self.out, self.names = out.resolve(), runtime.report_to if runtime else ()
        self._open: list[Any] = []
        check_trackers(self.names)

    @contextmanager
    def started(self) -> Iterator[None]:
        for name in self.names if is_main() else ():
            kind: Any = tracking.LOGGER_TYPE_TO_CLASS[name]
            if kind.requires_logging_directory:
                self._open.append(kind(self.out.name, self.out.parent / "trackers"))
            else:
                self._open.append(kind(f"{self.out.parent.name}-{self.out.name}"))
            self._open[-1].start()
        try:
            yield
        finally:
            while self._open:
                self._open.pop().finish()

    def send(self, row: Row) -> None:
        for tracker in self._open:
            tracker.log({k: v for k, v in row.items() if k != "step"}, step=int(row["step"]))


def check_trackers(names: Iterable[str]) -> None:
    for name in names:
        if name not in tracking.LOGGER_TYPE_TO_CLASS:
            known = ", ".join(tracking.LOGGER_TYPE_TO_CLASS)
            raise UserError(f"runtime.report_to: no tracker {name}; choose from {known}")
        if name not in map(str, tracking.get_available_trackers()):
            raise UserError(f"runtime.report_to: {name} is not installed; pip install {name}")
