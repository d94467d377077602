"""What a stage saves as it goes, so that a run which was stopped or killed can go on."""

import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

from .errors import UserError
from .progress import note
from .ranks import gather, on_main
from .records import Settings

FOLDER = "checkpoints-v1"  # beside the folder that a stage's work fills
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_stop = threading.Event()


class RuntimeSettings(Settings):
    """These change no result, so they may differ when a run goes on."""

    checkpoint_minutes: float = Field(default=5, ge=0)  # 0 saves after every step
    keep_checkpoints: int = Field(default=2, ge=1)
    report_to: tuple[str, ...] = ()  # accelerate's trackers: tensorboard, wandb, mlflow...


class Stopped(UserError):
    def __init__(self, message: str = "stopped; the same command goes on from here") -> None:
        super().__init__(message)


class Checkpoints:
    """Each is written under another name, and renamed when it is whole."""

    def __init__(self, stage_folder: Path, runtime: RuntimeSettings | None = None) -> None:
        self.folder, self.runtime = stage_folder.parent / FOLDER, runtime or RuntimeSettings()
        self.scratch = stage_folder.parent / "unfinished"
        self._saved_at = time.monotonic()

    def latest(self) -> Path | None:
        if not (whole := self._whole()):
            return None
        note(f"Going on after step {int(whole[-1].name.removeprefix('step-'))}.")
        return whole[-1]

    def is_due(self) -> bool:
        """All ranks get the same answer."""
        waited = time.monotonic() - self._saved_at
        return any(gather(waited >= 60 * self.runtime.checkpoint_minutes))

    def commit(self, written: Path, step: int) -> None:
        """`written` is in `scratch`, and every rank has finished writing there."""

        def rename() -> None:
            for path in filter(Path.is_file, written.rglob("*")):
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            self.folder.mkdir(exist_ok=True)
            written.rename(self.folder / f"step-{step:09}")
            for old in self._whole()[: -self.runtime.keep_checkpoints]:
                shutil.rmtree(old.rename(written))

        gather(None)
        on_main(rename)
        self._saved_at = time.monotonic()

    def _whole(self) -> list[Path]:
        return sorted(self.folder.glob("step-*"))


@contextmanager
def stopping_gently() -> Iterator[None]:
    """In here, Ctrl-C and SIGTERM only ask for a stop. A second Ctrl-C does not wait."""

    def ask(number: int, _: Any) -> None:
        if _stop.is_set() and number == signal.SIGINT and is_alone:
            raise KeyboardInterrupt
        _stop.set()
        os.write(2, b"\nSaving before stopping.\n")  # a handler must not wait for stderr's lock

    is_alone = len(gather(None)) == 1  # a launcher passes on the Ctrl-C that its ranks also got
    can_handle = threading.current_thread() is threading.main_thread()
    before: dict[int, Callable[..., Any] | int | None] = {
        number: signal.signal(number, ask) for number in STOP_SIGNALS if can_handle
    }
    try:
        yield
        if any(gather(stop_was_asked())):  # too late to save, but no less meant
            raise Stopped
    finally:
        _stop.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


def stop_was_asked() -> bool:
    """Of this rank."""
    return _stop.is_set()
