"""What a corpus is built from: folders, single files, JSON Lines and SQuAD JSON."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import quote, urljoin

from pydantic import BaseModel, field_validator, model_validator

from ..data.errors import UserError
from ..data.files import read_json_lines, validate
from ..data.records import Page
from ..data.squad import is_squad, squad_pages
from .corpus import is_corpus
from .html import canonical_url
from .pages import HTML, TEXT, make_page, media_type, read_file
from .reserved import one_line
from .web import PageError, domain, url_key

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
LOOSE_FILES = "https://files.local/"


@dataclass(frozen=True)
class Skipped:
    where: str
    reason: str


Found = tuple[str, Page] | Skipped  # a page comes with where it was read


class _Row(BaseModel):
    url: str
    title: str | None = None
    text: str | None = None
    html: str | None = None

    @field_validator("url")
    @classmethod
    def _is_given(cls, url: str) -> str:
        if not url.strip():
            raise ValueError("is empty")
        return one_line(url)

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.text is None and self.html is None:
            raise ValueError("a row needs text or html")
        return self


def check_source(path: Path) -> None:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    if is_corpus(path):
        raise UserError(f"{path}: already a corpus; name the files that it was built from")
    if not (path.is_dir() or media_type(path) or path.suffix.lower() in JSON_SUFFIXES):
        raise UserError(f"{path}: not a folder, HTML, Markdown, text, PDF, JSON Lines or SQuAD")


def read_sources(sources: Sequence[Path]) -> Iterator[Found]:
    files: dict[Path, str] = {}
    roots: dict[Path, str] = {}
    for source in sources:
        if source.is_dir() or media_type(source):
            folder = source if source.is_dir() else source.parent
            root = _site(folder, roots)
            for path in _walk(source) if source.is_dir() else [source]:
                files.setdefault(path, root + quote(os.fsencode(_relative(path, folder))))
        elif is_squad(source):
            yield from ((str(source), page) for page in squad_pages(source))
        else:
            yield from _read_rows(source)
    yield from _read_files(files)


def file_page(path: Path, url: str | None = None) -> Page:
    """One file on its own: at `url`, or its canonical link, or a made-up address."""
    source, kind = read_file(path), media_type(path) or TEXT
    url = url or (kind == HTML and canonical_url(source)) or None
    return make_page(source, kind, url or LOOSE_FILES + quote(os.fsencode(path.name)))


def _relative(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()


def _site(folder: Path, roots: dict[Path, str]) -> str:
    """A made-up site for a folder's files. It shows the folder's name, and no more of its path."""
    folder = folder.resolve()
    if folder not in roots:
        name = "-".join(re.findall(r"[a-z0-9]+", folder.name.lower())) or "files"
        taken = f"https://{name}.local/" in roots.values()
        roots[folder] = f"https://{name}{f'-{len(roots) + 1}' if taken else ''}.local/"
    return roots[folder]


def _walk(folder: Path) -> Iterator[Path]:
    """In a fixed order, leaving out hidden files and any corpus that was built in here."""
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        folders[:] = sorted(f for f in folders if f[0] != "." and not is_corpus(here / f))
        yield from (here / name for name in sorted(names) if name[0] != ".")


def _read_files(files: dict[Path, str]) -> Iterator[Found]:
    # Canonical links come first: a relative link must lead to wherever its file ends up.
    addresses = {url_key(made_up): _address(path, made_up) for path, made_up in files.items()}

    def resolve(made_up: str, href: str) -> str | None:
        with suppress(ValueError):
            return addresses.get(url_key(urljoin(made_up, href).partition("?")[0]))

    for path, made_up in files.items():
        try:
            source, url = read_file(path), addresses[url_key(made_up)]
            page = make_page(source, media_type(path) or TEXT, url, partial(resolve, made_up))
        except PageError as error:
            yield Skipped(str(path), str(error))
        else:
            yield str(path), page


def _address(path: Path, made_up: str) -> str:
    with suppress(PageError):
        if media_type(path) == HTML:
            return canonical_url(read_file(path)) or made_up
    return made_up


def _read_rows(path: Path) -> Iterator[Found]:
    for number, value in read_json_lines(path):
        where = f"{path}, line {number}"
        row = validate(_Row, value, where)
        try:
            if row.html and not row.text:
                page = make_page(row.html, HTML, row.url)
            else:
                text = (row.text or "").replace("\r\n", "\n")
                page = Page(url=row.url, title=domain(row.url), text=text)
        except PageError as error:
            yield Skipped(where, str(error))
        else:
            yield where, page.model_copy(update={"title": row.title or page.title})
