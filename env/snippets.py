"""A search result's snippet: the text from the sentence that has the most of the query."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from ..data.text import sentence_spans, words
from .terms import query_terms, stems, with_pairs

MAX_SNIPPET_CHARS = 1000  # the browser cuts a snippet down to its own setting
SHORT_PAGE = 5000  # characters; every sentence of such a page is weighed
PASSAGES_READ = 3  # of a longer page
# A line, or as much of a very long one as ends with a sentence.
_PASSAGE = re.compile(r"[^\n]{1,1500}(?:$|[.!?] |[。！？])|[^\n]{1,1500}", re.MULTILINE)


def rarity(matches: int, pages: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (max(0, pages - matches) + 0.5) / (matches + 0.5))


class Snippets:
    """For one query. `weigh` says how much each of its terms counts."""

    def __init__(self, query: str, weigh: Callable[[str], float]) -> None:
        self._weights = {term: weigh(term) for term in query_terms(query)}
        # How a word with that stem begins: "happi" is in no text, and "zurich" is not in all.
        self._beginnings = {term: {_beginning(term)} for term in self._weights}
        for word in words(query):
            for term in self._weights.keys() & stems(word):
                self._beginnings[term].add(word[: len(_beginning(term))])

    def of(self, text: str) -> str:
        if len(text) <= SHORT_PAGE:
            _, start = self._best_sentence(text)
        else:
            start = self._start_in_long(text)
        return text[start : start + MAX_SNIPPET_CHARS]

    def promising(self, passages: Sequence[str]) -> list[tuple[float, int]]:
        """The passages that seem to have most of the query, as (score, number), best first.

        Splitting and stemming a whole article takes a hundred times as long as this glance.
        """
        passages, scores = [passage.lower() for passage in passages], [0.0] * len(passages)
        for term, weight in self._weights.items():
            for number in {
                number
                for beginning in self._beginnings[term]
                for number, passage in enumerate(passages)
                if beginning in passage
            }:
                scores[number] += weight
        best = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
        return [(scores[number], number) for number in best[:PASSAGES_READ]]

    def _start_in_long(self, text: str) -> int:
        passages, best, start = _PASSAGE.findall(text), 0.0, 0
        for promise, number in self.promising(passages):
            if promise <= best:
                break
            score, offset = self._best_sentence(passages[number])
            if score > best:
                best, start = score, text.index(passages[number]) + offset
        return start

    def _best_sentence(self, text: str) -> tuple[float, int]:
        scored = (
            (sum(weight for term, weight in self._weights.items() if term in terms), start)
            for start, terms in _sentence_terms(text)
        )
        return max(scored, key=lambda sentence: sentence[0], default=(0, 0))


def _beginning(stem: str) -> str:
    return stem[:-1] if len(stem) > 3 and stem[-1] in "ie" else stem


@lru_cache(maxsize=1024)
def _sentence_terms(text: str) -> list[tuple[int, frozenset[str]]]:
    spans = sentence_spans(text)
    return [(start, frozenset(stems(with_pairs(text[start:end])))) for start, end in spans]
