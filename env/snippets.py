"""Where a search result's snippet starts: at the sentence with the most of the query."""

from collections.abc import Callable
from dataclasses import dataclass

from ..data.text import sentence_spans, words
from .terms import stems

MAX_SNIPPET_CHARS = 1000  # the browser cuts a snippet down to its own setting
SHORT_PAGE = 5000  # characters; every sentence of such a page is weighed
MAX_PASSAGE = 1500
PASSAGES_READ = 3


@dataclass(frozen=True)
class Snippets:
    """For one query. `weights` says how much each of its terms counts."""

    query: str
    weights: dict[str, float]
    analyze: Callable[[str], list[str]] = stems

    def of(self, text: str) -> str:
        return text[(start := self._start(text)) : start + MAX_SNIPPET_CHARS]

    def promise(self, passages: list[str]) -> list[float]:
        """About what each lower-case passage could score, without the cost of stemming it."""
        scores = [0.0] * len(passages)
        for term, weight in self.weights.items():
            found = {
                number
                for beginning in self._beginnings(term)
                for number, passage in enumerate(passages)
                if beginning in passage
            }
            for number in found:
                scores[number] += weight
        return scores

    def _start(self, text: str) -> int:
        if len(text) <= SHORT_PAGE:
            return self._best_sentence(text)[1]
        return 0

    def _best_sentence(self, text: str) -> tuple[float, int]:
        scored = ((self._score(text[start:end]), start) for start, end in sentence_spans(text))
        return max(scored, key=lambda each: each[0], default=(0.0, 0))

    def _score(self, sentence: str) -> float:
        terms = set(self.analyze(sentence))
        return sum(weight for term, weight in self.weights.items() if term in terms)

    def _beginnings(self, term: str) -> set[str]:
        return {term, *words(term)}
