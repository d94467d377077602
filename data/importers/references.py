"""References as other systems write them. Each keeps its place, since `[n]` counts places."""

import re
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from ..citations import normalize_markers
from ..files import validate
from ..records import FORMAT_VERSION, Answer, Reference
from ..text import citations
from .cells import Row, as_items, as_list, named, parsed, tidy

REFERENCES = (
    *("references", "quotes", "docs", "retrieved_contexts", "contexts", "retrieval_context"),
    *("passages", "documents", "ctxs", "sources", "source_documents", "retrieved_docs", "chunks"),
    *("search_results", "citations", "context"),
)
EXTRACT = ("extract", "text", "content", "page_content", "passage", "snippet", "quote", "body")
EXTRACT += ("context", "chunk", "excerpt", "contents", "document", "summary")
TITLE = ("title", "name", "heading", "document_title")
URL = ("url", "link", "href", "uri", "source_url", "source")
MAX_NUMBER = 999
MAX_NAME = 100  # characters

_COLUMN = re.compile(r"(?:context|reference|passage|doc|document|source|quote)_?(\d+)")
_ADDRESS = re.compile(r"https?://[^\s<>]*[^\s<>.,;)\]]")
_DOMAIN = re.compile(r"\s*\(((?:[\w-]+\.)+(?:[a-z]{2,}|xn--[\w-]+)(?::\d+)?)\)$")
_FILE_NAME = re.compile(r"\.(js|pdf|txt|html?|docx?|csv|json|exe|jpg|png)$")
_HEADING = re.compile(
    r"^[#*_ \t]*(?:references?|sources?|citations?|footnotes?|bibliography|works cited)[*_: \t]*$",
    re.IGNORECASE | re.MULTILINE,
)
_NOTE = re.compile(r"^[ \t]*(?:[-*] )?\[\^?(\d{1,3})\]:?[ \t]*", re.MULTILINE)
_NUMBERED = re.compile(r"^[ \t]*(?:[-*] )?\[?\^?(\d{1,3})[\].)]:?(?!\d)[ \t]*", re.MULTILINE)


def make_answer(row: Row, question: str, text: str, references: Any) -> Answer:
    """An answer with plain `[n]` markers, and no list of sources at its end."""
    given = read_references(row, references)
    text, listed = _split_notes(text, given)
    return Answer(question=question, answer=normalize_markers(text), references=given or listed)


def single_answer(row: Row, question: str, text: str) -> Answer:
    """The answer of a row that has one, with who wrote it and what else our records hold."""
    if row.is_versioned and row.has("references") and text == row.text("answer"):
        with suppress(ValidationError):  # ours, unless edited: a quote stays as it was on its page
            own = Answer.model_validate(row.value | {"question": question})
            return own.model_copy(update={"answer": normalize_markers(own.answer)})
    answer = make_answer(row, question, text, references_in(row) or row.get("evidence"))
    names = (tidy(row.get(name)) for name in ("system", "model"))  # a long one is a system prompt
    fields = {
        "version": row.get("version") if row.is_versioned else FORMAT_VERSION,
        "system": next((n for n in names if isinstance(n, str) and 0 < len(n) <= MAX_NAME), None),
        "reward": row.number("reward") if tidy(row.get("reward")) else None,
        "citations": "derived" if row.get("citations") == "derived" else None,
    }
    return validate(Answer, dict(answer) | fields, row.where)


def references_in(row: Row) -> Any:
    """The first column of references that is filled, or the cells of `context_1`, `context_2`…"""
    for name in filter(row.has, REFERENCES):
        # `citations` may only list the numbers that were cited, or say that they are derived.
        items = as_list(row.get(name))
        if items != ["derived"] and not all(isinstance(each, int) for each in items):
            return row.get(name)
    columns = {int(m[1]): row.get(m[0]) for name in row.fields if (m := _COLUMN.fullmatch(name))}
    filled = {number: cell for number, cell in columns.items() if tidy(cell)}
    return {number + (0 in columns): cell for number, cell in filled.items()}


def read_references(row: Row, cell: Any) -> list[Reference]:
    value = row.whole(cell, "references")
    if isinstance(value, str) and (notes := _notes(value.strip(), _NOTE)):
        value = notes
    if isinstance(value, dict) and value and all(str(key).strip("[]").isdigit() for key in value):
        numbered = {int(str(key).strip("[]")): each for key, each in value.items()}
        if not all(1 <= number <= MAX_NUMBER for number in numbered):
            raise row.error(f"references must be numbered from 1 to at most {MAX_NUMBER}")
        value = [numbered.get(number) for number in range(1, max(numbered) + 1)]
    return [_reference(row, item) for item in as_items(value)]


def _reference(row: Row, item: Any) -> Reference:
    if isinstance(item, list | tuple):  # a title, then sentences
        title, *sentences = row.part({"references": list(_flat(item))}).texts("references") or [""]
        item = {"title": title, "text": " ".join(sentences)} if sentences else title
    if not isinstance(item, dict):
        text = tidy(item) or ""
        is_address = _ADDRESS.fullmatch(text.rstrip(").")) is not None
        return Reference(url=text, extract="") if is_address else Reference(extract=text)
    about = parsed(named(item).get("metadata"))  # LangChain's and LlamaIndex's
    cells = row.part((named(about) if isinstance(about, dict) else {}) | named(item))
    title, url = cells.text(*TITLE), cells.text(*URL)
    if cells.name(URL) == "source" and "://" not in url:  # a file's name, say
        title, url = title or url, ""
    if not url and (domain := _DOMAIN.search(title)) and not _FILE_NAME.search(domain[1]):
        title, url = title[: domain.start()], f"https://{domain[1]}/"
    return Reference(title=title, url=url or None, extract=_extract(cells))


def _extract(cells: Row) -> str:
    """Under an unknown name, the passage is the only other field that has several words."""
    if name := cells.name(EXTRACT):
        value = cells.get(name)
        return " ".join(cells.texts(name)) if isinstance(value, list) else cells.text(name)
    others = {name: value for name, value in cells.fields.items() if name not in (*TITLE, *URL)}
    prose = [name for name, value in others.items() if isinstance(value, str) and " " in value]
    if len(prose) > 1 or not (prose or cells.name((*TITLE, *URL))):
        raise cells.error(f"a reference needs a `text` field; this has: {', '.join(cells.fields)}")
    return cells.text(*prose)


def _flat(items: Any) -> list[Any]:
    return [part for each in items for part in (each if isinstance(each, list) else [each])]


def _notes(text: str, marker: re.Pattern[str]) -> dict[int, str]:
    """Text that is nothing but numbered entries, by number."""
    before, *parts = marker.split(text)
    numbers = [int(number) for number in parts[::2]]
    if before.strip() or 0 in numbers or len(set(numbers)) < len(numbers):
        return {}
    return {number: note.strip() for number, note in zip(numbers, parts[1::2], strict=True)}


def _split_notes(text: str, given: list[Reference]) -> tuple[str, list[Reference]]:
    """An answer without the list of sources at its end, and that list."""
    body, notes = _headed_notes(text) or _bare_notes(text, given) or (text, {})
    listed = [_noted(notes.get(number, "")) for number in range(1, max(notes, default=0) + 1)]
    return re.sub(r"\n[-*_]{3,}\Z", "", body.strip()).strip() if notes else text, listed


def _headed_notes(text: str) -> tuple[str, dict[int, str]] | None:
    for heading in _HEADING.finditer(text):
        body, rest = text[: heading.start()], text[heading.end() :]
        notes = _notes(rest, _NUMBERED)
        lines = [line.strip(" \t-*•") for line in rest.split("\n") if line.strip()]
        if not notes and all(_ADDRESS.search(line) for line in lines):
            notes = dict(enumerate(lines, start=1))
        if body.strip() and notes and "\n\n" not in notes[max(notes)]:
            return body, notes
    return None


def _bare_notes(text: str, given: list[Reference]) -> tuple[str, dict[int, str]] | None:
    """With no heading, a last line such as `[2] says otherwise.` may be part of the answer."""
    for first in _NOTE.finditer(text):
        body, notes = text[: first.start()], _notes(text[first.start() :], _NOTE)
        if not body.strip() or not notes or not all(notes.values()):
            continue
        if any("\n\n" in note for note in notes.values()):
            continue
        is_cited = not given and set(notes) <= set(citations(normalize_markers(body)))
        if ":" in first[0] or is_cited or all(_names_one(each, given) for each in notes.values()):
            return body, notes
    return None


def _names_one(note: str, given: list[Reference]) -> bool:
    starts = [part[:40] for each in given for part in (each.title, each.extract) if part]
    return bool(_ADDRESS.search(note)) or note.strip('"“').startswith(tuple(starts))


def _noted(note: str) -> Reference:
    """An entry of such a list: an address, a link, a passage, or a passage and its address."""
    if link := re.search(r"\[([^\]]*)\]\((https?://\S+)\)", note):
        title, url, rest = link[1], link[2], note.replace(link[0], "")
    elif address := _ADDRESS.search(note):
        title, url = "", address[0]
        rest = re.sub(rf"[(<]?{re.escape(url)}[)>]?", "", note)
    else:
        return Reference(extract=note)
    return Reference(title=title, url=url, extract=rest.strip(" \n:,-–—").lstrip(". "))
