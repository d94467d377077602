"""Reading and atomically writing files of records."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .errors import UserError, describe

R = TypeVar("R", bound=BaseModel)


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each non-blank line's number and value."""
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            if line.strip():
                try:
                    yield number, json.loads(line)
                except ValueError as error:
                    raise UserError(f"{path}, line {number}: not valid JSON") from error


def validate(kind: type[R], row: Any, where: str) -> R:
    try:
        return kind.model_validate(row)
    except ValidationError as error:
        raise UserError(f"{where}: {describe(error)}") from error


def read_records(path: Path, kind: type[R]) -> list[R]:
    return [validate(kind, row, f"{path}, line {number}") for number, row in read_json_lines(path)]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_records(path: Path, records: Iterable[BaseModel]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for record in records:
            file.write(record.model_dump_json(exclude_none=True) + "\n")
