"""Pages that come as rows: of JSON, of a table of passages, or of a multi-hop question set."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from ...data.errors import UserError
from ...data.files import JSON_SUFFIXES, open_text, read_json_lines, unpacked_suffix, validate
from ...data.importers.cells import Row, named, tidy
from ...data.importers.json_rows import json_rows
from ...data.importers.multihop import Paragraph, paragraphs_in
from ...data.importers.rows import iter_rows
from ...data.importers.squad import is_squad, squad_pages
from ...data.importers.tables import HEADER_LINES, column_name
from ...data.records import Page
from ..pages.convert import HTML, MAX_BYTES, TOO_LARGE, make_page
from ..reserved import one_line
from ..web import domain
from .found import Found, Job, Made, Skipped

PASSAGES = "https://passages.local/"


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a title may be a year

    url: str
    title: str | None = None
    text: str | None = None
    html: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_passage(cls, row: Any) -> Any:
        """A retriever's corpus has ids for URLs. In `contents`, a first line is the title."""
        if not isinstance(row, dict):
            return row
        row = named(row)
        if "text" not in row and isinstance(contents := row.get("contents"), str):
            title, _, text = contents.partition("\n")
            has_title = text.strip() and not row.get("title")
            row |= (
                {"title": title.strip().strip('"'), "text": text}
                if has_title
                else {"text": contents}
            )
        if "url" not in row and (key := tidy(row.get("id"))):
            row["url"] = PASSAGES + quote(str(key), safe="")
        return row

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


def has_rows(path: Path) -> bool:
    return unpacked_suffix(path) in (*JSON_SUFFIXES, ".tsv", ".parquet") and not path.is_dir()


def read_rows(path: Path, shared: list[Paragraph]) -> Iterator[Found]:
    """A question set's paragraphs go to `shared`, as those of one page may be in many files."""
    if is_squad(path):
        yield from (Made(str(path), page) for page in squad_pages(path))
        return
    for given in _rows(path):
        if (paragraphs := paragraphs_in(given)) is not None:
            shared += paragraphs
            continue
        row, where = validate(_Row, given.value, given.where), given.where
        if row.html and not row.text:
            yield Job(where, partial(_html_row, row.html, row.url, row.title), len(row.html))
        elif len(row.text or "") > MAX_BYTES:
            yield Skipped(where, TOO_LARGE)
        else:
            text = (row.text or "").replace("\r\n", "\n")
            yield Made(where, Page(url=row.url, title=row.title or domain(row.url), text=text))


def _rows(path: Path) -> Iterator[Row]:
    if unpacked_suffix(path) == ".parquet":
        return iter_rows(path)
    values = _table(path) if unpacked_suffix(path) == ".tsv" else _json_values(path)
    return (Row(value, f"{path}, line {number}") for number, value in values)


def _json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """The items of one list, or else a value from each line."""
    with open_text(path) as file:
        is_list = file.read(1000).lstrip().startswith("[")
        file.seek(0)
        yield from json_rows(file, path) if is_list else read_json_lines(path)


def _table(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """DPR's passages: `id`, `text` and `title`. Its 13 GB are read a line at a time."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    with open_text(path) as file:
        reader, names = csv.reader(file, delimiter="\t", strict=True), []
        try:
            for cells in (each for each in reader if any(map(str.strip, each))):
                if names and any(map(str.strip, cells[len(names) :])):
                    raise UserError(f"{path}, line {reader.line_num}: more cells than the header")
                if names:
                    yield reader.line_num, dict(zip(names, cells, strict=False))
                elif {"text", "contents", "html"} & set(columns := list(map(column_name, cells))):
                    names = columns
                elif reader.line_num > HEADER_LINES:
                    break
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: unbalanced double quotes") from error
    if not names:
        raise UserError(f"{path}: expected a header with `id`, `text` and `title`, parted by tabs")


def _html_row(html: str, url: str, title: str | None) -> Page:
    page = make_page(html, HTML, url)
    return page.model_copy(update={"title": title or page.title})
