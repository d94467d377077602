"""Reading and atomically writing files of records."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeVar, cast

import charset_normalizer
from pydantic import BaseModel, ValidationError

from .errors import UserError, describe

R = TypeVar("R", bound=BaseModel)

ENCODING_SAMPLE = 1 << 22  # bytes
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def unpacked_suffix(path: Path) -> str:
    """`.jsonl` for `a.JSONL.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path}: {'not a file' if path.exists() else 'no such file'}")


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """A file's content, unpacked if it is gzipped."""
    require_file(path)
    with path.open("rb") as file:
        try:
            is_packed = file.peek(2).startswith(b"\x1f\x8b")
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_packed else file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise UserError(f"{path}: not a whole gzip file") from error


@contextmanager
def open_text(path: Path, whole: bool = False) -> Iterator[TextIO]:
    """A user's text file in any encoding, without its BOM and with every line ending in \\n.

    The encoding is judged from its start, or with `whole` from all of it.
    """
    with open_bytes(path) as file:
        encoding = _encoding(file.read(-1 if whole else ENCODING_SAMPLE), is_whole=not file.read(1))
        if encoding is None:
            raise UserError(f"{path}: not a text file; save it as UTF-8 text")
        file.seek(0)
        try:
            with io.TextIOWrapper(file, encoding) as text:
                yield text
        except UnicodeDecodeError as error:
            raise UserError(f"{path}: not all in one encoding; save it as UTF-8 text") from error


def _encoding(content: bytes, is_whole: bool) -> str | None:
    try:  # a guess can be wrong on a short file; this cannot
        codecs.getincrementaldecoder("utf-8")().decode(content, final=is_whole)
    except UnicodeDecodeError:
        guess = charset_normalizer.from_bytes(content).best()
        return guess.encoding if guess and "\0" not in str(guess) else None
    return None if b"\0" in content else "utf-8-sig"


def read_text(path: Path) -> str:
    with open_text(path, whole=True) as file:
        return file.read()


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: {json_fault(error)}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {json_fault(error)}") from error


def json_fault(error: ValueError | RecursionError) -> str:
    """Why the standard parser failed."""
    if isinstance(error, json.JSONDecodeError):
        return "not valid JSON"
    if isinstance(error, UnicodeDecodeError):
        return "not UTF-8; save the file as UTF-8"
    return "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each non-blank line's number and value. The file is never held in memory whole."""
    with open_bytes(path) as lines:
        for number, line in enumerate(lines, start=1):
            if line := line.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    value = json.loads(line)
                except (ValueError, RecursionError) as error:
                    raise UserError(f"{path}, line {number}: {json_fault(error)}") from error
                yield number, value


def validate(kind: type[R], row: Any, where: str) -> R:
    try:
        return kind.model_validate(row)
    except ValidationError as error:
        raise UserError(f"{where}: {describe(error)}") from error


def read_records(path: Path, kind: type[R]) -> list[R]:
    return [validate(kind, row, f"{path}, line {number}") for number, row in read_json_lines(path)]


def check_writable(out: Path, source: Path | None = None) -> None:
    """Refuses, before long work, an output that cannot be written or would replace its source."""
    if out.exists() and not out.is_file():  # a device or a pipe would be replaced, not written to
        what = "a folder" if out.is_dir() else "a device or a pipe"
        raise UserError(f"{out}: --out must be a file, and this is {what}")
    if source:
        target, given = (Path(os.path.realpath(each)) for each in (out, source))
        if target == given or (out.exists() and target.is_relative_to(given)):
            raise UserError(f"{out}: --out must be a file other than the input")
    make_parent(out)


def make_parent(out: Path) -> None:
    """The folder that `out` goes in. An error names `out`, not some scratch file beside it."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        is_blocked = isinstance(error, FileExistsError | NotADirectoryError)
        why = "part of that path is a file" if is_blocked else error.strerror
        raise UserError(f"{out}: cannot write there ({why})") from error
    if not os.access(out.parent, os.W_OK):
        raise UserError(f"{out}: cannot write there (its folder is read-only)")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` only once it is whole."""
    make_parent(path)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_records(path: Path, records: Iterable[BaseModel]) -> int:
    """Says how many there were."""
    count = 0
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for record in records:
            file.write(record.model_dump_json(exclude_none=True) + "\n")
            count += 1
    return count
