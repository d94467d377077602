"""The rows of a table or a question list, as spreadsheets save it and as people type it."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ..errors import UserError
from ..runtime.progress import note

Rows = Iterator[tuple[int, dict[str, str]]]  # each row's line number, and its cells by column

DELIMITERS = ",;\t|"
HEADER_LINES = 20  # how far down a header may be
# What the question's column may be called. Of several, the first is taken.
QUESTION = ("question", "questions", "question_text", "query", "prompt", "user_input")
QUESTION += ("instruction", "input")
ASKING = (*QUESTION, "question_full_text", "selftext", "chosen", "messages", "aliases")
COLUMNS = (
    *ASKING,
    *("evidence", "answer", "gold_answers", "answers", "gold", "gold_answer", "url", "title"),
    *("group", "source", "references", "contexts", "response", "output", "rejected", "system"),
)


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]


@lru_cache(maxsize=4096)
def column_name(label: str) -> str:
    """`Gold Answers` and `goldAnswers` both name `gold_answers`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def table_rows(path: Path, text: str, is_table: bool) -> Rows:
    """The non-empty rows of a table, or of a list with one question a line."""
    lines = text.split("\n")
    header = _find_header(lines, is_table)
    if header is None:
        yield from _headless(path, text) if is_table else _plain_lines(lines)
        return
    above = lines[: header.line - 1]
    if titles := sum(bool(line.strip(DELIMITERS + ' "')) for line in above):
        note(f"{path}: the header is on line {header.line}; left out {titles} line(s) above it")
    body = "\n".join(lines[header.line :])
    if len(header.columns) == 1:
        yield from _one_column(body, header.line + 1)
    else:
        yield from _columns(path, body, header)


def _find_header(lines: list[str], is_table: bool) -> Header | None:
    """Of the lines that name a question column, the first that names most known columns."""
    ranks: dict[tuple[int, bool, int, int], Header] = {}
    for number, line in enumerate(lines[:HEADER_LINES], start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[:2000]], delimiter=delimiter, skipinitialspace=True), [])
            columns = [column_name(cell) for cell in cells]
            known = sum(column in COLUMNS for column in columns)
            # In a text file, commas between unknown words are prose.
            is_row = is_table or delimiter == "\t" or known == len(columns)
            # A column may be called "Correct?", but "Prompt?" is a question.
            names = [name for name, cell in zip(columns, cells, strict=True) if "?" not in cell]
            if any(name in ASKING for name in names) and is_row and (is_table or "?" not in line):
                is_title = not any(cell.strip().casefold() == "question" for cell in cells)
                rank = (-known, is_title, number, -len(columns))
                ranks.setdefault(rank, Header(number, delimiter, columns))
    return ranks[min(ranks)] if ranks else None


def _plain_lines(lines: list[str]) -> Rows:
    for number, line in enumerate(lines, start=1):
        if line.strip():
            yield number, {"question": line}


def _one_column(body: str, first_line: int) -> Rows:
    """With one column, a comma is part of the question whether or not it is in quotes."""
    number = first_line
    for match in re.finditer(r'(?:"((?:[^"]|"")*)"[ \t]*|.*)(?:\n|\Z)', body):
        cell = match[0] if match[1] is None else match[1].replace('""', '"')
        if cell.strip(DELIMITERS + " \n").casefold() not in ("", "question"):
            yield number, {"question": cell}
        number += match[0].count("\n")


def _headless(path: Path, text: str) -> Rows:
    """Without a header, only lines that cannot be rows of several cells are safe to read."""
    lines = text.split("\n")
    for number, row in _one_column(text, 1):
        line = lines[number - 1].strip()
        is_quoted = line != row["question"].strip()
        is_prose = line.endswith("?") and not re.search(r"[,;]\S|[\t|]", line)
        if re.search(f"[{DELIMITERS}]", line) and not (is_quoted or is_prose):
            raise UserError(f"{path}, line {number}: expected a header with a `question` column")
        yield number, row


def _columns(path: Path, body: str, header: Header) -> Rows:
    names = header.columns
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise UserError(f"{path}, line {header.line}: two columns mean `{twice[0]}`")
    width = max(index for index, name in enumerate(names, start=1) if name)
    csv.field_size_limit(max(csv.field_size_limit(), len(body)))  # evidence may be a whole page
    reader = csv.reader(
        io.StringIO(body), delimiter=header.delimiter, skipinitialspace=True, strict=True
    )
    number = header.line + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[width:]):
                raise UserError(
                    f"{path}, line {number}: more cells than the header's {width}; "
                    f"put text that contains {header.delimiter!r} in double quotes"
                )
            is_header = [column_name(cell) for cell in cells] == names  # files joined end to end
            if any(cell.strip() for cell in cells) and not is_header:
                yield number, dict(zip_longest(names[:width], cells[:width], fillvalue=""))
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {number}: unbalanced double quotes") from error
