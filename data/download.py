"""Public data files, downloaded once."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import requests

from .errors import UserError
from .files import replacing
from .progress import progress

TIMEOUT_SECONDS = 60  # of silence, not for the whole file


def cache_folder() -> Path:
    """`$WEBGPT_CACHE`, or `webgpt` in the user's cache folder."""
    if chosen := os.environ.get("WEBGPT_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "webgpt"


def download(url: str) -> Path:
    """The file at `url`, from the cache if it is there. Only whole files enter the cache."""
    name = re.sub(r"[^\w.-]", "_", urlsplit(url).path.rpartition("/")[2])[-100:] or "download"
    path = cache_folder() / "downloads" / f"{hashlib.sha256(url.encode()).hexdigest()[:12]}-{name}"
    if path.is_file():
        return path
    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if not response.ok:
                raise UserError(f"could not download {url}: HTTP {response.status_code}")
            _save(response, path, name)
    except requests.RequestException as error:
        raise UserError(f"could not download {url}: {_cause(error)}") from error
    except OSError as error:
        raise UserError(f"could not save {url} in {path.parent}: {error.strerror}") from error
    return path


def _save(response: requests.Response, path: Path, name: str) -> None:
    length = response.headers.get("Content-Length", "")
    bar = progress(f"Downloading {name}", total=int(length) if length.isdigit() else None)
    bar.unit, bar.unit_scale = "B", True
    with bar, replacing(path) as scratch, scratch.open("wb") as file:
        for chunk in response.iter_content(1 << 16):
            file.write(chunk)
            bar.update(response.raw.tell() - bar.n)  # as sent, which may be compressed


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
