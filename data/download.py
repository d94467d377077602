"""Public data files, downloaded once."""

import hashlib
import os
import re
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import filelock
import requests

from .errors import UserError
from .files import write_text
from .runtime.progress import note, progress

TIMEOUT_SECONDS = 60  # of silence, not for the whole file
CHUNK_BYTES = 1 << 16


def cache_folder() -> Path:
    """`$WEBGPT_CACHE`, or `webgpt` in the user's cache folder."""
    if chosen := os.environ.get("WEBGPT_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "webgpt"


def download(url: str) -> Path:
    """The file at `url`, from the cache if it is there. Only whole files enter the cache.

    A broken download goes on from where it stopped, at once or in a later call.
    """
    name = re.sub(r"[^\w.-]", "_", urlsplit(url).path.rpartition("/")[2])[-100:] or "download"
    path = cache_folder() / "downloads" / f"{hashlib.sha256(url.encode()).hexdigest()[:12]}-{name}"
    if path.is_file():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path):
            if not path.is_file():  # or the process that held the lock has fetched it
                _fetch_whole(url, _Partial(path), name)
    except requests.RequestException as error:
        hint = "; run the command again to resume" if _Partial(path).resumable_bytes() else ""
        raise UserError(f"could not download {url}: {_cause(error)}{hint}") from error
    except OSError as error:
        raise UserError(f"could not save {url} in {path.parent}: {error.strerror}") from error
    return path


class _Partial:
    """The bytes so far, and the server's name for the version of the file that they are from."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = path.with_name(f".{path.name}.part")
        self.version = path.with_name(f".{path.name}.version")

    def resumable_bytes(self) -> int:
        return self.content.stat().st_size if self.content.exists() and self.version.exists() else 0

    def discard(self) -> None:
        self.version.unlink(missing_ok=True)
        self.content.unlink(missing_ok=True)


def _locked(path: Path) -> filelock.AcquireReturnProxy:
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"))
    try:
        return lock.acquire(blocking=False)
    except filelock.Timeout:
        note(f"Waiting for another process to download {path.name}.")
        return lock.acquire()


def _fetch_whole(url: str, partial: _Partial, name: str) -> None:
    """Tries again for as long as each try gets further than those before it."""
    furthest, may_resume = partial.resumable_bytes(), True
    while True:
        before = partial.resumable_bytes()
        try:
            if _fetch(url, partial, name):
                break
            if partial.resumable_bytes() <= before:  # the range was refused, or was not ours
                if not may_resume:
                    raise UserError(f"could not download {url}: the server sent the wrong part")
                partial.discard()
                may_resume = False
        except requests.RequestException:
            if not partial.resumable_bytes():
                partial.discard()
            if partial.resumable_bytes() <= furthest:
                raise
        furthest = max(furthest, partial.resumable_bytes())
    partial.content.replace(partial.path)
    partial.discard()


def _fetch(url: str, partial: _Partial, name: str) -> bool:
    """One request. Says whether the file is now whole."""
    start = partial.resumable_bytes()
    headers = {"Accept-Encoding": "identity"}  # ranges count the bytes as they are sent
    if start:
        headers |= {"Range": f"bytes={start}-", "If-Range": partial.version.read_text()}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return False
        if not response.ok:
            raise UserError(f"could not download {url}: HTTP {response.status_code}")
        version = _version(response)
        if response.status_code == HTTPStatus.PARTIAL_CONTENT:
            sent = re.fullmatch(
                rf"bytes {start}-\d+/(\d+)", response.headers.get("Content-Range", "")
            )
            if not (start and sent and version == headers["If-Range"]):  # some ignore If-Range
                return False
            _append(response, partial.content, name, total=int(sent[1]))
            return partial.content.stat().st_size == int(sent[1])
        partial.discard()  # the file has changed, or the server ignores ranges
        if version:
            write_text(partial.version, version)
        length = response.headers.get("Content-Length", "")
        _append(response, partial.content, name, total=int(length) if length.isdigit() else None)
        return True


def _version(response: requests.Response) -> str | None:
    """What `If-Range` may be given. Without one, two parts could be of different files."""
    if response.headers.get("Content-Encoding", "identity") != "identity":
        return None
    tag = response.headers.get("ETag")
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified")


def _append(response: requests.Response, path: Path, name: str, total: int | None) -> None:
    bar = progress(f"Downloading {name}", total=total)
    bar.unit, bar.unit_scale = "B", True
    with bar, path.open("ab") as file:
        start = bar.n = bar.initial = file.tell()
        for chunk in response.iter_content(CHUNK_BYTES):
            file.write(chunk)
            bar.update(start + response.raw.tell() - bar.n)  # as sent, which may be compressed


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.Timeout):
        return "the server did not answer in time"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate could not be verified"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection broke before the end of the file"
    if isinstance(error, requests.ConnectionError):
        return "no connection to the server"
    return str(error)
