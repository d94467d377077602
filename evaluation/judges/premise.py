"""What a model reads of the passages, and how many of a statement's words they hold."""

import textwrap
from dataclasses import dataclass
from functools import lru_cache

from ...data.text import sentences
from ...env.terms import query_terms
from ..checks import Check

WHOLE_CHARS = 700
PART_CHARS = 700
WINDOW_CHARS = 600  # a longer sentence is cut into windows
TITLE_CHARS = 150


@dataclass(frozen=True)
class Window:
    passage: int
    text: str
    terms: frozenset[str]


def premise(check: Check) -> str:
    said = set(query_terms(check.statement))
    windows = [
        Window(number, text, terms)
        for number, passage in enumerate(check.passages)
        for text, terms in _split(passage.text)
    ]
    if sum(len(each.text) for each in windows) > WHOLE_CHARS:
        windows = _best(said, windows)
    missing = said.difference(*(each.terms for each in windows))
    parts = []
    for number in dict.fromkeys(each.passage for each in windows):
        title = check.passages[number].title[:TITLE_CHARS]
        if supplied := missing.intersection(query_terms(title)):  # it may say what "it" is
            missing -= supplied
            parts.append(f"{title}:")
        parts += [each.text for each in windows if each.passage == number]
    return " ".join(parts)


@lru_cache(maxsize=256)
def _split(text: str) -> list[tuple[str, frozenset[str]]]:
    found = sentences(" ".join(text.split()))
    parts = [part for each in found for part in textwrap.wrap(each, WINDOW_CHARS)]
    return [(part, frozenset(query_terms(part))) for part in parts]


def _best(said: set[str], windows: list[Window]) -> list[Window]:
    shared = [said & each.terms for each in windows]
    chosen: list[int] = []
    left, room = set(said), PART_CHARS

    def worth(index: int) -> tuple[int, int, int]:
        near = any(
            abs(index - other) == 1 and windows[index].passage == windows[other].passage
            for other in chosen
        )
        return 4 * len(shared[index] & left) + len(shared[index]) + 2 * near, near, -index

    while fitting := [i for i, w in enumerate(windows) if len(w.text) <= room and i not in chosen]:
        best = max(fitting, key=worth)
        if chosen and not worth(best)[0]:
            break
        chosen.append(best)
        left -= shared[best]
        room -= len(windows[best].text)
    return [windows[index] for index in sorted(chosen)]


def overlap(check: Check) -> float:
    said = set(query_terms(check.statement))
    quoted = " ".join(f"{each.title} {each.text}" for each in check.passages)
    return len(said.intersection(query_terms(quoted))) / max(len(said), 1)


def is_verbatim(check: Check) -> bool:
    said = " ".join(check.statement.split())
    return any(said == text for each in check.passages for text, _ in _split(each.text))
