"""What the head is told of each word of an answer: where else it occurs, and what supports it.

A stored head's weights mean these columns, in this order.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...data.citations import Statement, normalize_markers
from ...data.records import Answer
from ...data.text import citations, sentences
from ...env.offline.embedding import Embedder, Vectors
from ...env.offline.terms import stems
from ..entailment import NliModel, Pair, Reading
from ..signals.measures import claims, query

RUNS = (1, 2, 4, 8)  # lengths of the runs of words that are looked for
MATCHES = 4 * len(RUNS)  # in the cited quotes, in any quote, earlier in the answer, in the question
COLUMNS = 4 * MATCHES + 21
REMEMBERED = 2**18  # the entailment model's readings
_WORD = re.compile(r"\w+|[^\w\s]")

Run = tuple[str, ...]


@dataclass(frozen=True)
class Evidence:
    text: str  # the answer's statements, without their markers
    starts: NDArray[np.int64]  # where each word is in it
    rows: Vectors  # [words, COLUMNS]


class Examiner:
    """A sentence encoder finds the quoted sentence closest to each claim, and an entailment model
    reads the two together.
    """

    def __init__(self, encoder: Embedder, entailment: NliModel) -> None:
        self.encoder, self.entailment = encoder, entailment
        self._readings: dict[Pair, Reading] = {}

    def examine(self, answers: Sequence[Answer]) -> list[Evidence]:
        texts = [query(each.question) for each in answers]
        texts += [claim.text for each in answers for claim in claims(each.answer)]
        texts += [text for each in answers for quote in _quoted(each) for text in quote]
        vectors = self.encoder.table(texts, shown=False)
        pairs = [_closest(each, vectors) for each in answers]
        if len(self._readings) > REMEMBERED:
            self._readings = {}
        new = sorted({pair for each in pairs for pair in each} - self._readings.keys())
        self._readings |= {pair: (1.0, 0.0) for pair in new if pair[0] == pair[1]}
        self._readings |= self.entailment.infer([pair for pair in new if pair[0] != pair[1]])
        return [
            _evidence(answer, vectors, [self._readings[pair] for pair in each])
            for answer, each in zip(answers, pairs, strict=True)
        ]


def _closest(answer: Answer, vectors: Mapping[str, Vectors]) -> list[Pair]:
    """Among all the quotes. Whether the closest is a cited one is told apart."""
    if not (texts := [text for quote in _quoted(answer) for text in quote]):
        return []
    quoted = np.stack([vectors[text] for text in texts])
    return [
        (texts[(quoted @ vectors[claim.text]).argmax()], claim.text)
        for claim in claims(answer.answer)
    ]


def _evidence(answer: Answer, vectors: Mapping[str, Vectors], readings: list[Reading]) -> Evidence:
    said = claims(answer.answer)
    text = " ".join(each.text for each in said)
    starts = np.array([word.start() for word in _WORD.finditer(text)], np.int64)
    if not len(starts):
        return Evidence("", starts, np.zeros((0, COLUMNS), np.float32))
    matches = _matches(answer, said)
    by_claim = np.hstack(
        [
            _subject(vectors[query(answer.question)], np.stack([vectors[e.text] for e in said])),
            _support(answer, said, vectors, readings),
            _markers(answer, said),
            [[4 / max(4, len(each)), *each.sum(axis=0) / max(1, len(each))] for each in matches],
        ]
    )
    by_word = np.pad(np.vstack(matches), [(1, 1), (0, 0)])
    spread = by_claim.repeat([len(each) for each in matches], axis=0)
    rows = np.hstack([by_word[:-2], by_word[1:-1], by_word[2:], spread])
    return Evidence(text, starts, rows.astype(np.float32))


def _matches(answer: Answer, said: list[Statement]) -> list[NDArray[np.bool_]]:
    """For each claim, [words, MATCHES]."""
    quotes = [f"{each.title} {each.extract}" for each in answer.references]
    earlier: set[Run] = set()
    found = []
    for claim in said:
        cited = anywhere = _within(claim.text, frozenset())
        for number, quote in enumerate(quotes, start=1):
            inside = _within_quote(claim.text, quote)
            anywhere = anywhere | inside
            cited = cited | inside if number in claim.citations else cited
        asked = _within_quote(claim.text, query(answer.question))
        found.append(np.hstack([cited, anywhere, _within(claim.text, earlier), asked]))
        earlier |= _runs(claim.text)
    return found


def _subject(asked: Vectors, said: Vectors) -> list[list[float]]:
    """Each claim's cosines with the question, and with the claims before it."""
    relevance, rows = said @ asked, []
    for number, vector in enumerate(said):
        before = said[:number] @ vector if number else np.zeros(1)
        distant = before[:-1] if number > 1 else before  # padding resembles the padding before it
        closeness = before.max(), before.mean(), before[0], distant.max()
        rows.append([relevance[number], relevance.max(), *closeness])
    return rows


def _support(
    answer: Answer, said: list[Statement], vectors: Mapping[str, Vectors], readings: list[Reading]
) -> list[list[float]]:
    """Each claim's cosines with the quotes, and what the entailment model made of the closest."""
    if not readings:
        return [[0.0] * 9] * len(said)
    quotes = [np.stack([vectors[text] for text in quote]) for quote in _quoted(answer)]
    rows = []
    for claim, reading in zip(said, readings, strict=True):
        best = [float((quote @ vectors[claim.text]).max()) for quote in quotes]
        cited = [best[n - 1] if 0 < n <= len(best) else 0.0 for n in claim.citations] or [0.0]
        missed = max(best) - max(cited) if claim.citations else 0.0
        logs = (math.log(max(each, 1e-3)) / 3 + 1 for each in reading)
        rows.append([1.0, max(best), max(cited), min(cited), missed, *reading, *logs])
    return rows


def _markers(answer: Answer, said: list[Statement]) -> list[list[float]]:
    text, cites = normalize_markers(answer.answer), any(each.citations for each in said)
    earlier: set[int] = set()
    rows = []
    for claim in said:
        cited = set(claim.citations)
        repeats = max(0, len(citations(text[claim.start : claim.end])) - len(cited))
        counts = math.log1p(len(cited)), math.log1p(repeats)
        rows.append([cites, bool(cited), bool(cited - earlier), *counts])
        earlier |= cited
    return rows


def _quoted(answer: Answer) -> list[tuple[str, ...]]:
    return [_sentences(each.extract) for each in answer.references]


@lru_cache(maxsize=2**11)
def _sentences(extract: str) -> tuple[str, ...]:
    return tuple(sentences(" ".join(extract.split()))) or ("",)


@lru_cache(maxsize=2**14)
def _within_quote(claim: str, quote: str) -> NDArray[np.bool_]:
    return _within(claim, _runs(quote))


def _within(claim: str, source: set[Run] | frozenset[Run]) -> NDArray[np.bool_]:
    """Whether each word is in a run that the source has. A pair marks only its second word, so
    that the place of a dropped word shows.
    """
    words = _words(claim)
    found = np.zeros((len(words), len(RUNS)), bool)
    for column, size in enumerate(RUNS):
        for start in range(len(words) - size + 1):
            if words[start : start + size] in source:
                found[start + (size == 2) : start + size, column] = True
    return found


@lru_cache(maxsize=2**9)
def _runs(text: str) -> frozenset[Run]:
    words = _words(text)
    return frozenset(words[at : at + size] for size in RUNS for at in range(len(words) - size + 1))


@lru_cache(maxsize=2**12)
def _words(text: str) -> Run:
    return tuple(_stem(word) for word in _WORD.findall(text))


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    return "".join(stems(word)) or word
