"""Reading and atomically writing files of records."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import charset_normalizer
from pydantic import BaseModel, ValidationError

from .errors import UserError, describe

R = TypeVar("R", bound=BaseModel)


def require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path}: {'not a file' if path.exists() else 'no such file'}")


def read_text(path: Path) -> str:
    """A user's text file in any encoding, without its BOM and with every line ending in \\n."""
    require_file(path)
    content = path.read_bytes()
    try:
        text = content.decode("utf-8")  # a guess can be wrong on a short file; this cannot
    except UnicodeDecodeError:
        text = str(charset_normalizer.from_bytes(content).best() or "\0")
    if "\0" in text:
        raise UserError(f"{path}: not a text file; save it as UTF-8 text")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON") from error


def parse_json_line(line: str | bytes, where: str) -> Any:
    try:
        return json.loads(line)
    except UnicodeDecodeError as error:
        raise UserError(f"{where}: not UTF-8; save the file as UTF-8") from error
    except ValueError as error:
        raise UserError(f"{where}: not valid JSON") from error


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each non-blank line's number and value. The file is never held in memory whole."""
    require_file(path)
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            if line := line.removeprefix(codecs.BOM_UTF8).strip():
                yield number, parse_json_line(line, f"{path}, line {number}")


def validate(kind: type[R], row: Any, where: str) -> R:
    try:
        return kind.model_validate(row)
    except ValidationError as error:
        raise UserError(f"{where}: {describe(error)}") from error


def read_records(path: Path, kind: type[R]) -> list[R]:
    return [validate(kind, row, f"{path}, line {number}") for number, row in read_json_lines(path)]


def check_writable(out: Path, source: Path | None = None) -> None:
    """Refuses, before long work, an output that cannot be written or would replace its source."""
    if out.is_dir() or (source and out.resolve() == source.resolve()):
        raise UserError(f"{out}: --out must be a file other than the input")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise UserError(f"{out}: cannot write there")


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
