"""A stage is a function from files to a folder. It runs again only when something changed."""

import hashlib
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from .errors import UserError
from .files import read_json, validate, write_text
from .progress import note
from .records import Record

MANIFEST = "stage.json"

# The libraries whose behaviour shows in a stage's output.
LIBRARIES = (
    "accelerate",
    "html2text",
    "llguidance",
    "pdfminer.six",
    "readability-lxml",
    "sentencex",
    "tantivy",
    "tokenizers",
    "torch",
    "transformers",
    "trl",
    "webgpt",
)


class Manifest(Record):
    id: str  # new with every run, so that the stages that read this one run again too
    config: dict[str, Any]
    inputs: list[str]  # hashes of contents, without paths, so that folders may move
    libraries: dict[str, str]
    seconds: float = 0


def run_stage(
    out: Path, config: dict[str, Any], inputs: Sequence[Path], work: Callable[[Path], None]
) -> bool:
    """Have `work` fill a folder that becomes `out`, unless `out` is up to date. True if it ran.

    `config` holds the seed and every setting that shapes the result. Paths go in `inputs`.
    """
    folder = out.resolve()
    for path in inputs:
        if path.resolve().is_relative_to(folder):
            raise UserError(f"{path} is an input, and writing {out} would replace it")
    _previous_manifest(out)  # refuse a user's folder before hashing inputs or making a lock
    manifest = Manifest(
        id=uuid.uuid4().hex,
        config=to_jsonable_python(config),
        inputs=[_content_hash(path) for path in inputs],
        libraries=dict(_library_versions()),
    )
    with _locked(out):
        scratch = folder.with_name(f".{folder.name}.partial")
        replaced = folder.with_name(f".{folder.name}.replaced")
        _remove(scratch, replaced)  # what a killed run left
        if previous := _previous_manifest(out):
            same = ("config", "inputs", "libraries")
            changed = [part for part in same if previous[part] != getattr(manifest, part)]
            if not changed:
                note(f"{out}: up to date, skipped")
                return False
            note(f"{out}: {' and '.join(changed)} changed, running again")

        try:
            scratch.mkdir()
            started = time.monotonic()
            work(scratch)
            manifest.seconds = round(time.monotonic() - started, 2)
            write_text(scratch / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
            if not previous:
                _previous_manifest(out)  # files put there in the meantime are not ours to delete
            if folder.exists():
                folder.rename(replaced)
            scratch.rename(folder)
        finally:
            _remove(scratch, replaced)
    return True


def read_manifest(folder: Path) -> dict[str, Any]:
    """A finished stage's `version`, `id`, `config`, `inputs`, `libraries` and `seconds`."""
    path = folder / MANIFEST
    if not path.is_file():
        raise UserError(f"{folder}: not a finished stage (it has no {MANIFEST})")
    return validate(Manifest, read_json(path), str(path)).model_dump()


def _previous_manifest(out: Path) -> dict[str, Any] | None:
    """None if nothing is there yet. Anything but a stage is refused."""
    if (out / MANIFEST).is_file():
        return read_manifest(out)
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise UserError(f"{out} exists and was not made by webgpt; choose a new or empty folder")
    return None


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    folder = out.resolve()
    lock = FileLock(folder.parent / f".{folder.name}.lock")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"{out}: another process is writing this folder") from error
    except OSError as error:
        raise UserError(f"{out}: cannot write there ({error.strerror})") from error
    try:
        yield
    finally:
        lock.release()


def _remove(*folders: Path) -> None:
    for folder in folders:
        if folder.exists():
            shutil.rmtree(folder)


def _content_hash(path: Path) -> str:
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if (path / MANIFEST).is_file():
        return _content_hash(path / MANIFEST)  # checkpoints are too big to read each time
    if not path.is_dir():
        raise UserError(f"{path}: no such file or folder")
    digest = hashlib.sha256()
    for child in sorted(path.iterdir()):
        if not child.name.startswith(".") and (child.is_file() or child.is_dir()):
            digest.update(f"{child.name!a} {_content_hash(child)}\n".encode())
    return digest.hexdigest()


def _library_versions() -> Iterator[tuple[str, str]]:
    for name in LIBRARIES:
        try:
            yield name, metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
