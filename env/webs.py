"""Opening whichever kind of web a user names."""

import hashlib
import io
from contextlib import redirect_stderr
from pathlib import Path

from ..data.errors import UserError
from ..data.runtime.modules import run_python_file
from .live.folder import create_live_web, is_live_web, read_manifest
from .live.web import LiveWeb
from .offline.corpus import Corpus
from .offline.semantic import SemanticCorpus, is_semantic
from .offline.zim import Zim, is_zim
from .web import Web

ZIM_HEADER_BYTES = 80  # they hold the file's UUID


def open_web(where: Path | str, interactive: bool = False) -> Web:
    """A corpus folder, a ZIM file, a live web's folder, or a Python file that defines `web`.

    `interactive` says that a person is waiting.
    """
    path = Path(where)
    if path.suffix == ".py" and not path.is_dir():
        return _defined_in(path)
    if is_live_web(path):
        return LiveWeb(path, interactive)
    if is_zim(path):
        return Zim(path)
    return SemanticCorpus(Corpus(path)) if is_semantic(path) else Corpus(path)


def check_web(where: Path) -> None:
    with redirect_stderr(io.StringIO()):  # its notes come when it is opened for good
        open_web(where)


def _defined_in(path: Path) -> Web:
    web = run_python_file(path).get("web")
    if isinstance(web, type) or not isinstance(web, Web):
        raise UserError(f"{path} must set `web` to an object that has `search` and `fetch` methods")
    return web


def choose_web(where: Path | None, search: str | None) -> Path | None:
    """What `--corpus` and `--search` name. Given both, the first is the live web's folder."""
    return create_live_web(search, where) if search else where


def web_as_input(where: Path) -> tuple[dict[str, str], list[Path]]:
    """What a stage that browses `where` adds to its config, and to its inputs.

    A live web's record grows while the stage runs, and a ZIM file is too large to hash.
    """
    if is_live_web(where):
        return {"web": read_manifest(where).id}, []
    if is_zim(where):
        with where.open("rb") as file:
            return {"web": hashlib.sha256(file.read(ZIM_HEADER_BYTES)).hexdigest()}, []
    return {}, [where]
