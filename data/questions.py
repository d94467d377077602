"""Questions from plain text, CSV, TSV, JSON Lines, JSON lists, SQuAD, or a folder of these."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import UserError
from .files import parse_json_line, read_text, validate
from .progress import note
from .records import Question
from .squad import is_squad, squad_questions
from .tables import column_name, table_rows

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".txt", ".csv", ".tsv", *JSON_SUFFIXES)


def read_questions(path: Path) -> list[Question]:
    """Every row, in order. A row that cannot be read is an error with its file and line."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    files = _files_in(path) if path.is_dir() else [path]
    questions = [question for file in files for question in _read_file(file)]
    if not questions:
        raise UserError(f"{path}: no questions found")
    return questions


def _files_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(p.startswith(".") for p in file.relative_to(folder).parts)
    ]
    if others := [file for file in files if file.suffix.lower() not in SUFFIXES]:
        note(f"{folder}: left out {len(others)} file(s) of other kinds, such as {others[0].name}")
    return [file for file in files if file.suffix.lower() in SUFFIXES]


def _read_file(path: Path) -> list[Question]:
    if is_squad(path):
        return squad_questions(path)
    text = re.sub(r"\A```\w*(?=\n)|(?<=\n)```\s*\Z", "", read_text(path))  # pasted from Markdown
    is_json = path.suffix.lower() in JSON_SUFFIXES or re.match(r'[\s\[]*\{\s*"', text)
    rows = _json_rows(path, text) if is_json else table_rows(path, text)
    return [_question(row, f"{path}, line {number}") for number, row in rows]


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """The items of one list, or one value a line, each with its line number."""
    if not text.lstrip().startswith("["):
        for number, line in enumerate(text.split("\n"), start=1):
            if line.strip() == "{":
                raise UserError(f"{path}, line {number}: expected a list, or one object a line")
            if line.strip():
                yield number, parse_json_line(line, f"{path}, line {number}")
        return
    try:
        items = json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON") from error
    # The parser keeps no positions, so step over the items again to count their lines.
    decoder, gap = json.JSONDecoder(), re.compile(r"[^\s,]")
    number, start, end = 1, 0, text.index("[") + 1
    for item in items:
        found = next(gap.finditer(text, end)).start()
        number, start = number + text.count("\n", start, found), found
        end = decoder.raw_decode(text, start)[1]
        yield number, item


def _question(row: Any, where: str) -> Question:
    if isinstance(row, str):
        row = {"question": row}
    if not isinstance(row, dict):
        raise UserError(f"{where}: expected a question, or an object with a `question` field")
    # A field under its own name wins over one under a synonym.
    named = {column_name(key): value for key, value in row.items()} | row
    fields = {key: _tidy(value) for key, value in named.items()}
    fields = {key: value for key, value in fields.items() if value not in (None, "")}
    if "question" not in fields:
        raise UserError(f"{where}: the question is missing or empty")
    if isinstance(fields.get("answer"), list):  # as in Natural Questions
        fields.setdefault("gold_answers", fields.pop("answer"))
    golds = fields.get("gold_answers")
    fields["gold_answers"] = [_tidy(gold) for gold in _gold_answers(golds)]
    page = {key: fields[key] for key in ("title", "url") if key in fields}
    fields["evidence"] = [
        _reference(item, page) for item in _as_list(fields.get("evidence")) if item != ""
    ]
    return validate(Question, fields, where)


def _tidy(value: Any) -> Any:
    """Text without padding. A number, such as a year, is text too."""
    if isinstance(value, float) and value != value:  # NaN, a data frame's empty cell
        return None
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return str(value).strip()
    return value


def _as_list(value: Any) -> list[Any]:
    """A cell holds one item, or several written as JSON or as Python prints them."""
    if isinstance(value, str) and re.match(r"""\[\s*(["'{]|[\d., ]*\]$)|\{\s*["']""", value):
        for parse in (json.loads, ast.literal_eval):
            try:
                value = parse(value)
                break
            except (ValueError, SyntaxError, TypeError):
                continue
    return [] if value is None else value if isinstance(value, list) else [value]


def _gold_answers(value: Any) -> Iterator[Any]:
    for item in _as_list(value):
        if isinstance(item, dict) and "text" in item:  # as in SQuAD, flattened
            yield from _as_list(item["text"])
        else:
            yield item


def _reference(item: Any, page: dict[str, Any]) -> Any:
    """The row's own `title` and `url` apply to evidence that names none."""
    if isinstance(item, str):
        return page | {"extract": item}
    return page | item if isinstance(item, dict) else item
