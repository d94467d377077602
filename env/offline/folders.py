"""Files as the pages of a site, from folders and from tar and zip archives."""

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote, unquote, urljoin

from ...data.errors import UserError
from ...data.records import Page
from ..pages.convert import HTML, MAX_BYTES, PDF, TEXT, make_page, media_type, read_file
from ..pages.html.page import canonical_url
from .corpus import is_corpus
from .found import Found, Job, Made, Skipped
from .url_table import UrlTable
from .workers import BATCH_BYTES, Workers

_PACKED = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, lzma.LZMAError, zlib.error, OSError)


@dataclass(frozen=True, slots=True)
class _File:
    where: str
    path: str
    name: str  # its path in its folder or archive
    root: str

    @property
    def made_up(self) -> str:
        """Its address, unless it has a canonical link. A name that is escaped already stays so."""
        is_escaped = "%" in self.name and not re.search("%(?![0-9A-Fa-f]{2})", self.name)
        return self.root + quote(os.fsencode(self.name), safe="/%" if is_escaped else "/")


class Files:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._files: dict[str, _File] = {}
        self._roots: dict[Path, str] = {}

    def add(self, path: Path, folder: Path) -> None:
        name = path.relative_to(folder).as_posix()
        self._files.setdefault(str(path), _File(str(path), str(path), name, self._site(folder)))

    def unpack(self, archive: Path) -> Iterator[Skipped]:
        """Members are saved under numbers, so that no name can lead out of the scratch folder."""
        root = self._site(archive)
        for name, content in _members(archive):
            where = f"{archive}, {name}" if name else str(archive)
            if isinstance(content, str):
                yield Skipped(where, content)
                continue
            suffix = "".join(PurePosixPath(name).suffixes[-2:])[-20:]
            path = self._scratch / f"{len(self._files)}{suffix}"
            path.write_bytes(content)
            self._files[str(path)] = _File(where, str(path), name, root)

    def jobs(self, workers: Workers) -> Iterator[Found]:
        # Canonical links come first: a relative link must lead to wherever its file ends up.
        files, table = self._files.values(), self._scratch / "addresses.sqlite"
        html = (file for file in files if media_type(Path(file.path)) == HTML)
        with closing(UrlTable(table, create=True)) as addresses:
            for done in workers.run(Job(f.path, partial(_address, f), _size(f)) for f in html):
                if isinstance(done, Made):
                    addresses.add(self._files[done.where].made_up, done.page.url)
            for file in files:
                addresses.add(file.made_up, file.made_up)
                if "%" in file.name:  # a link to it may escape the name once more
                    escaped = file.root + quote(os.fsencode(file.name))
                    addresses.add(escaped, addresses.get(file.made_up) or file.made_up)
        for file in files:
            yield Job(file.where, partial(_page, file, table), _size(file))

    def _site(self, source: Path) -> str:
        """A made-up site for a source's files. It shows its name, and no more of its path."""
        source, roots = source.resolve(), self._roots
        if source not in roots:
            name = "-".join(re.findall(r"[a-z0-9]+", _PACKED.sub("", source.name).lower()))
            taken = f"https://{name or 'files'}.local/" in roots.values()
            roots[source] = (
                f"https://{name or 'files'}{f'-{len(roots) + 1}' if taken else ''}.local/"
            )
        return roots[source]


def is_packed(path: Path) -> bool:
    return bool(_PACKED.search(path.name))


def walk(folder: Path) -> Iterator[Path | Skipped]:
    """In a fixed order, leaving out hidden files and any corpus that was built in here."""
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        here = Path(parent)
        folders[:] = sorted(f for f in folders if f[0] != "." and not is_corpus(here / f))
        yield from (here / name for name in sorted(names) if name[0] != ".")
        for link in filter(Path.is_symlink, map(here.joinpath, folders)):
            yield Skipped(str(link), "This is a link to a folder; name it as a source of its own.")
    for error in errors:
        yield Skipped(error.filename, f"This folder cannot be read: {error.strerror}.")


def _members(archive: Path) -> Iterator[tuple[str, bytes | str]]:
    """Each file's name, with its content or why it has none."""
    started = False
    try:
        for name, opened in _zip(archive) if archive.suffix.lower() == ".zip" else _tar(archive):
            started, parts = True, [part for part in name.split("/") if part not in ("", ".", "..")]
            if parts and not any(part[0] == "." or part == "__MACOSX" for part in parts):
                name = "/".join(parts)
                if isinstance(opened, str):
                    yield name, opened
                else:  # `read_file` says what is wrong with a file of another kind or size
                    yield name, opened.read(MAX_BYTES + 1) if media_type(Path(name)) else b""
    except _DAMAGE as error:
        if not started:
            raise UserError(f"{archive}: not a whole tar or zip archive") from error
        yield "", "The archive is cut off or damaged; the files before that were read."


def _tar(archive: Path) -> Iterator[tuple[str, IO[bytes] | str]]:
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (opened := tar.extractfile(member)):
                yield member.name, opened
            elif not member.isdir():
                yield member.name, "This is a link or a device, not a file."


def _zip(archive: Path) -> Iterator[tuple[str, IO[bytes] | str]]:
    with zipfile.ZipFile(archive) as packed:
        for member in packed.infolist():
            if not member.is_dir():
                try:
                    yield member.filename, packed.open(member)
                except (RuntimeError, zipfile.BadZipFile):
                    yield member.filename, "This file needs a password, or cannot be unpacked."


def _size(file: _File) -> int:
    if media_type(Path(file.path)) == PDF:  # slow whatever its size
        return BATCH_BYTES
    with suppress(OSError):
        return Path(file.path).stat().st_size if media_type(Path(file.path)) else 0
    return 0


def _address(file: _File) -> Page:
    """A page with nothing but its URL."""
    return Page(url=canonical_url(read_file(Path(file.path))) or file.made_up, title="", text="")


def _page(file: _File, table: Path) -> Page:
    path, made_up = Path(file.path), file.made_up
    source = read_file(path)
    with closing(UrlTable(table)) as addresses:

        def resolve(href: str) -> str | None:
            with suppress(ValueError):
                return addresses.get(urljoin(made_up, href).partition("?")[0])

        page = make_page(
            source, media_type(path) or TEXT, addresses.get(made_up) or made_up, resolve
        )
    if page.title == unquote(PurePosixPath(made_up).stem):  # it has no title but its file's name
        page.title = page.title.replace("_", " ")
    return page
