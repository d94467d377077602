"""Mistakes that a command can find before it imports torch, which takes many seconds.

Whatever reads a file later checks all of it, so these look only at its start. They write nothing.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, Literal

from ..data.errors import UserError
from ..data.files import read_json_lines, require_file, validate
from ..data.importers import iter_comparisons
from ..data.importers.questions import iter_questions
from ..data.records import Episode
from ..data.runtime.stage import MANIFEST
from ..policy.checkpoint import CONFIG, check_model, read_card
from ..training.pipeline.paths import RunPaths

Kind = Literal["a run", "a policy", "a reward model"]


def questions(*paths: Path | None) -> None:
    for path in filter(None, paths):
        _first_row(iter_questions, path)


def comparisons(*paths: Path) -> None:
    for path in paths:
        _first_row(iter_comparisons, path)


def demonstrations(*paths: Path) -> Episode:
    """Gives the first of them."""
    if not (firsts := [each for path in paths if (each := _first_row(_episodes, path))]):
        raise UserError(f"{', '.join(map(str, paths))}: no demonstrations")
    return firsts[0]


def models(*names: str | Path | None) -> None:
    for name in filter(None, names):
        check_model(name)


def rewards(*names: str | None) -> None:
    """Each is a model, or a function as FILE.py:NAME or MODULE:NAME."""
    for name in filter(None, names):
        if Path(name).exists() or ":" not in name:
            check_model(name)
        elif (place := name.rpartition(":")[0]).endswith(".py"):
            require_file(Path(place))


def out_folder(out: Path, kind: Kind) -> None:
    """A stage would replace any other stage's folder, such as a policy with a reward model."""
    if (out.is_file() or (out.is_dir() and any(out.iterdir()))) and _kind_of(out) != kind:
        raise UserError(
            f"{out} exists and is not {kind} that webgpt made; choose a new or empty folder"
        )
    above = next(each for each in out.resolve().parents if each.exists())
    if not (above.is_dir() and os.access(above, os.W_OK)):
        cause = "read-only" if above.is_dir() else "not a folder"
        raise UserError(f"{out}: cannot write there ({above} is {cause})")


def _kind_of(folder: Path) -> Kind | None:
    if RunPaths(folder).is_run:
        return "a run"
    if (folder / MANIFEST).is_file() and (folder / CONFIG).is_file():
        return "a reward model" if "reward" in read_card(folder).questions else "a policy"
    return None


def _first_row(read: Callable[[Path], Iterator[Any]], path: Path) -> Any:
    with redirect_stderr(io.StringIO()):  # its notes come when it is read for good
        return next(read(path), None)


def _episodes(path: Path) -> Iterator[Episode]:
    for number, row in read_json_lines(path):
        yield validate(Episode, row, f"{path}, line {number}")
