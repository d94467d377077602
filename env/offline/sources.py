"""What a corpus is built from, and which reader each source needs."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from ...data.errors import UserError
from ...data.files import JSON_SUFFIXES, open_text, read_json_lines, unpacked_suffix, validate
from ...data.importers.json_rows import json_rows
from ...data.importers.squad import is_squad, squad_pages
from ...data.records import Page
from ..pages.convert import HTML, MAX_BYTES, TEXT, TOO_LARGE, make_page, media_type, read_file
from ..pages.html.page import canonical_url
from ..reserved import one_line
from ..web import domain
from .corpus import is_corpus
from .folders import Files, is_packed, walk
from .found import Found, Job, Made, Skipped
from .warc import is_warc, read_warc
from .workers import Workers
from .zim import Zim

LOOSE_FILES = "https://files.local/"


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a title may be a year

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
    is_file_of_pages = is_packed(path) or is_warc(path) or _is_zim(path)
    if not (path.is_dir() or media_type(path) or is_file_of_pages or _is_json(path)):
        kinds = "HTML, Markdown, text, PDF, JSON Lines, SQuAD, WARC, ZIM, tar or zip"
        raise UserError(f"{path}: not a folder, {kinds}")


def read_sources(sources: Sequence[Path], scratch: Path, workers: Workers) -> Iterator[Found]:
    """Files come last, all together, since those of one source may link to those of another."""
    files = Files(scratch)
    for source in sources:
        if is_packed(source) and not source.is_dir():
            yield from files.unpack(source)
        elif _is_json(source) and not source.is_dir():
            yield from _read_json(source)
        else:
            for path in walk(source) if source.is_dir() else [source]:
                if isinstance(path, Skipped):
                    yield path
                elif is_warc(path):
                    yield from read_warc(path)
                elif _is_zim(path):
                    yield from Zim(path).found()
                else:
                    files.add(path, source if source.is_dir() else source.parent)
    yield from files.jobs(workers)


def file_page(path: Path, url: str | None = None) -> Page:
    """One file on its own: at `url`, or its canonical link, or a made-up address."""
    source, kind = read_file(path), media_type(path) or TEXT
    url = url or (kind == HTML and canonical_url(source)) or None
    return make_page(source, kind, url or LOOSE_FILES + quote(os.fsencode(path.name)))


def _is_json(path: Path) -> bool:
    return unpacked_suffix(path) in JSON_SUFFIXES


def _is_zim(path: Path) -> bool:
    return path.suffix.lower() == ".zim"


def _read_json(path: Path) -> Iterator[Found]:
    if is_squad(path):
        yield from (Made(str(path), page) for page in squad_pages(path))
        return
    for number, value in _json_values(path):
        where = f"{path}, line {number}"
        row = validate(_Row, value, where)
        if row.html and not row.text:
            yield Job(where, partial(_html_row, row.html, row.url, row.title), len(row.html))
        elif len(row.text or "") > MAX_BYTES:
            yield Skipped(where, TOO_LARGE)
        else:
            text = (row.text or "").replace("\r\n", "\n")
            yield Made(where, Page(url=row.url, title=row.title or domain(row.url), text=text))


def _json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """The items of one list, or else a value from each line."""
    with open_text(path) as file:
        is_list = file.read(1000).lstrip().startswith("[")
        file.seek(0)
        yield from json_rows(file, path) if is_list else read_json_lines(path)


def _html_row(html: str, url: str, title: str | None) -> Page:
    page = make_page(html, HTML, url)
    return page.model_copy(update={"title": title or page.title})
