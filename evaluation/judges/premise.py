"""What a model reads of the passages: all of short ones, and the best sentences of long ones."""

import textwrap
from dataclasses import dataclass
from functools import lru_cache

from ...data.text import sentences
from ...env.offline.terms import query_terms
from .checks import Check

WHOLE_CHARS = 1300  # two quotes fit
EXCERPT_CHARS = 700  # a shorter excerpt misses support, and a longer one takes longer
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
        windows = _excerpt(said, windows)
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
    unwrapped = " ".join(text.split())  # a quote's line breaks may fall inside its sentences
    parts = [part for each in sentences(unwrapped) for part in textwrap.wrap(each, WINDOW_CHARS)]
    return [(part, frozenset(query_terms(part))) for part in parts]


def _excerpt(said: set[str], windows: list[Window]) -> list[Window]:
    """The windows that hold most of the statement's words, and their neighbours, in order."""
    shared = [said & each.terms for each in windows]
    first = max(range(len(windows)), key=lambda i: (len(shared[i]), -len(windows[i].terms)))
    if shared[first] == said:  # only its context is of use, which may deny it
        shared = [set() for _ in windows]
    chosen, left, room = [first], said - shared[first], EXCERPT_CHARS - len(windows[first].text)

    def worth(index: int) -> int:
        passage = windows[index].passage
        near = any(abs(index - i) == 1 and windows[i].passage == passage for i in chosen)
        return 4 * len(shared[index] & left) + len(shared[index]) + 2 * near

    while fitting := [
        index
        for index, each in enumerate(windows)
        if len(each.text) <= room and index not in chosen and worth(index)
    ]:
        best = max(fitting, key=lambda i: (worth(i), -abs(i - first), i))
        chosen.append(best)
        left -= shared[best]
        room -= len(windows[best].text)
    return [windows[index] for index in sorted(chosen)]
