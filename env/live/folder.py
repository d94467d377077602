"""A live web's folder: its settings in `web.json`, beside its record."""

import hashlib
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from filelock import FileLock

from ...data.download import cache_folder
from ...data.errors import UserError
from ...data.files import read_json, validate, write_text
from ...data.records import Record
from ...data.settings import parse_settings, with_overrides
from .services import SERVICES
from .settings import LiveSettings
from .store import Store

MANIFEST = "web.json"
STORE = "record.sqlite"


class Manifest(Record):
    format: Literal["webgpt live web"] = "webgpt live web"
    id: str  # what stages know it by, however its record grows and its limits change
    settings: LiveSettings


def is_live_web(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    if not is_live_web(folder):
        raise UserError(f"{folder}: not a live web; make one with `webgpt web create`")
    manifest = validate(Manifest, read_json(folder / MANIFEST), str(folder / MANIFEST))
    _check_service(manifest.settings.search)
    return manifest


def live_settings(folder: Path) -> LiveSettings:
    return read_manifest(folder).settings


def create_live_web(
    search: str, folder: Path | str | None = None, overrides: Sequence[str] = ()
) -> Path:
    """The folder of a live web that searches with `NAME` or `NAME=URL`, made if it is new.

    By default it is in the user's cache, where all commands that name this service share it.
    """
    name, _, url = (part.strip() for part in search.partition("="))
    service = SERVICES[name := _check_service(name.lower())]
    if "@" in url or "?" in url:  # said here, since a bad setting is quoted back
        raise UserError("a search service's URL may hold no password or query")
    values = {"search": name, "url": url or service.url, "budget": service.budget}
    settings = with_overrides(parse_settings(LiveSettings, values, ""), overrides)
    if folder is None:
        tail = hashlib.sha256(settings.url.encode()).hexdigest()[:8]
        folder = cache_folder() / "webs" / (f"{name}-{tail}" if url else name)
    folder = Path(folder)
    if folder.is_file():
        raise UserError(f"{folder} is a file, and a live web needs a folder")
    if not is_live_web(folder):
        _make(folder, settings)
    kept = live_settings(folder)
    if kept.search != name or (url and kept.url != settings.url):
        raise UserError(f"{folder} searches {kept.search} at {kept.url}; choose another folder")
    change_settings(folder, overrides)
    return folder


def change_settings(folder: Path, overrides: Sequence[str]) -> None:
    manifest = read_manifest(folder)
    settings = with_overrides(manifest.settings, overrides)
    if settings.search != manifest.settings.search:
        raise UserError(f"{folder} holds a record of {manifest.settings.search}; make a new folder")
    if settings != manifest.settings:
        _write(folder, manifest.model_copy(update={"settings": settings}))


def _make(folder: Path, settings: LiveSettings) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    whole = folder.resolve()
    with FileLock(whole.parent / f".{whole.name}.lock"):
        if is_live_web(folder):  # another process was quicker
            return
        if any(not each.name.startswith(STORE) for each in folder.iterdir()):
            raise UserError(f"{folder} exists and is not a live web; choose a new folder")
        Store(folder / STORE)
        _write(folder, Manifest(id=uuid.uuid4().hex, settings=settings))


def _check_service(name: str) -> str:
    if name not in SERVICES:
        why = "Bing's search API is retired" if name == "bing" else f"no search service {name!r}"
        raise UserError(f"{why}; choose one of {', '.join(SERVICES)}")
    return name


def _write(folder: Path, manifest: Manifest) -> None:
    write_text(folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
