"""Lists, tables and code blocks. Without its lead-in, an entry may mean its opposite."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...data.text import sentences
from ..matching import Span

MAX_HEADING_CHARS = 100
_STOPS, _CLOSERS = tuple(".!?。！？"), "\"')]”’»*_"
_BULLET = r" *+(?:[-*+•]|\d{1,2}[.)]) +"
_BLOCK = re.compile(
    rf"^(?:```.*+\n(?:(?!```).*+\n){{1,20}}```|(?:(?:{_BULLET}\S|(?=.*?\|)).*+(?:\n|\Z))++)",
    re.MULTILINE,
)
_RULE = re.compile(r"[-|: ]+")


class Claim(NamedTuple):
    """What can stand as one sentence of an answer."""

    text: str
    is_list: bool = False


def is_sentence(text: str) -> bool:
    """A heading, a caption and a menu's entry do not end like one."""
    return text.rstrip().rstrip(_CLOSERS).endswith(_STOPS)


def states(text: str) -> bool:
    """Whether it has a list, or a sentence that is not a question."""
    is_statement = (is_sentence(each) and each[-1] not in "?？" for each in sentences(text))
    return any(is_statement) or any(list_spans(text))


def list_spans(text: str) -> Iterator[tuple[int, Span]]:
    """Where each list's lead-in starts, and where its entries are. One line alone is no list."""
    done = 0
    for block in _BLOCK.finditer(text):
        above = text[max(done, block.start() - 4 * MAX_HEADING_CHARS) : block.start()]
        line = above.rstrip().rpartition("\n")[2]
        lead_in = "".join(sentences(line)[-1:])
        is_heading = len(line) <= MAX_HEADING_CHARS and not is_sentence(line)
        leads = lead_in and (lead_in.endswith(":") or is_heading)
        start = block.start() - len(above) + above.rindex(lead_in) if leads else block.start()
        done = block.start() + len(block[0].rstrip())
        if "\n" in text[start:done]:
            yield (
                start + len(re.split(r"\S", text[start:done], maxsplit=1)[0]),
                (block.start(), done),
            )


def claims(quote: str) -> list[Claim]:
    """Its sentences. A list is one of them, and so is each row of a table, after the lead-in."""
    found, done = [], 0
    for start, (first, end) in list_spans(quote):
        found += map(Claim, sentences(" ".join(quote[done:start].split())))
        lead_in, done = quote[start:first].strip().strip("#*: "), end
        said = _entries(quote[first:end].splitlines())
        found += [Claim(f"{lead_in}: {each}" if lead_in else each, True) for each in said if each]
    return found + list(map(Claim, sentences(" ".join(quote[done:].split()))))


def _entries(lines: list[str]) -> list[str]:
    if lines[0].startswith("```"):
        return ["; ".join(f"`{each.strip()}`" for each in lines[1:-1] if each.strip())]
    if re.match(_BULLET, lines[0]):
        return ["; ".join(_clause(re.sub(f"^{_BULLET}", "", each)) for each in lines)]
    rows = [each.strip().strip("|").split("|") for each in lines if not _RULE.fullmatch(each)]
    has_header = len(rows) > 1 and _RULE.fullmatch(lines[1])
    labels = [f"{each.strip()} " for each in rows.pop(0)] if has_header else []
    return [
        "; ".join(
            _clause("".join(labels[at : at + 1]) + cell.strip())
            for at, cell in enumerate(row)
            if cell.strip()
        )
        for row in rows
    ]


def _clause(entry: str) -> str:
    """Without full stops, at which the claim would fall apart."""
    return ", ".join(each.rstrip("".join(_STOPS) + ";,") for each in sentences(entry))
