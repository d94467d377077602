"""What is measured of one answer, and how measurements become a figure with an interval."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypedDict

import numpy as np

from ..data.intervals import wilson_bounds
from ..data.markdown import without_thoughts
from ..data.records import Answer, Question
from ..data.text import contains_gold, count_words, exact_match, strip_citations, word_f1, words

RESAMPLES = 2000
UNBOUNDED = ("reward", "validation_reward", "words")  # every other metric is from 0 to 1


class Estimate(TypedDict):
    """A mean over `n` questions, with its 95% interval."""

    value: float
    low: float
    high: float
    n: int


def is_answered(answer: Answer) -> bool:
    return bool(without_thoughts(answer.answer).strip())


def correct(question: Question, answer: Answer) -> float | None:
    """Whether the answer holds a gold answer. Giving no answer is wrong."""
    if not question.gold_answers:
        return None
    return float(contains_gold(answer.answer, question.gold_answers))


def gold_in_quotes(question: Question, answer: Answer) -> float | None:
    """Whether browsing found a gold answer, whatever was then written."""
    if not question.gold_answers:
        return None
    return float(any(contains_gold(e.extract, question.gold_answers) for e in answer.references))


def _best_match(match: Callable[[str, str], float]) -> Callable[[Question, Answer], float | None]:
    return lambda question, answer: max(
        (float(match(answer.answer, each)) for each in question.gold_answers), default=None
    )


best_exact_match, best_f1 = _best_match(exact_match), _best_match(word_f1)


def word_count(answer: Answer) -> int | None:
    return count_words(answer.answer) if is_answered(answer) else None


def copy_rate(answer: Answer) -> float | None:
    """The share of the answer's 4-grams that are in its references; None if it has no 4-gram."""
    written = _four_grams(answer.answer)
    quoted = {gram for reference in answer.references for gram in _four_grams(reference.extract)}
    return mean(gram in quoted for gram in written)


def _four_grams(text: str) -> list[tuple[str, ...]]:
    each = words(strip_citations(text))
    return [tuple(each[start : start + 4]) for start in range(len(each) - 3)]


def _stored(name: str) -> Callable[[Question, Answer], float | None]:
    return lambda _, answer: (answer.scores or {}).get(name)


# None means that the metric does not apply to this answer, which then does not count.
METRICS: dict[str, Callable[[Question, Answer], float | None]] = {
    "correct": correct,
    "exact_match": best_exact_match,
    "f1": best_f1,
    "gold_in_quotes": gold_in_quotes,
    "reward": lambda _, answer: answer.reward,
    "validation_reward": _stored("validation_reward"),
    "citation_recall": _stored("citation_recall"),
    "citation_precision": _stored("citation_precision"),
    "answered": lambda _, answer: float(is_answered(answer)),
    "words": lambda _, answer: word_count(answer),
    "copy_rate": lambda _, answer: copy_rate(answer),
}


def known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def mean(values: Iterable[float | None]) -> float | None:
    numbers = known(values)
    return math.fsum(numbers) / len(numbers) if numbers else None


def bootstrap(values: Iterable[float | None]) -> Estimate | None:
    """The mean of one value per question, with a percentile interval; None without values."""
    sample = np.array(known(values), dtype=float)
    if not (n := len(sample)):
        return None
    random = np.random.default_rng(0)
    # In blocks, so that memory stays small however many questions there are.
    means = [sample[random.integers(n, size=(100, n))].mean(1) for _ in range(RESAMPLES // 100)]
    low, high = np.percentile(means, [2.5, 97.5])
    return Estimate(value=float(sample.mean()), low=float(low), high=float(high), n=n)


def estimate(metric: str, values: Iterable[float | None]) -> Estimate | None:
    """Wilson's interval where every value is 0 or 1: a bootstrap of 0 in 20 would have no width."""
    sample = known(values)
    if metric in UNBOUNDED or not sample or not set(sample) <= {0, 1}:
        return bootstrap(sample)
    share = sum(sample) / len(sample)
    low, high = wilson_bounds(share, len(sample))
    return Estimate(value=share, low=min(low, share), high=max(high, share), n=len(sample))


def difference(
    metric: str, first: Sequence[float | None], second: Sequence[float | None]
) -> Estimate | None:
    """Subtracting question by question takes the questions' difficulty out of the interval."""
    gaps = [a - b for a, b in zip(first, second, strict=True) if a is not None and b is not None]
    found = bootstrap(gaps)
    if found and metric not in UNBOUNDED and found["low"] == found["high"]:
        # All questions agree. As large a share of others as Wilson's bound allows might not.
        unseen, gap = wilson_bounds(0, found["n"])[1], found["value"]
        found.update(low=gap - unseen * (1 + gap), high=gap + unseen * (1 - gap))
    return found


def best_of_n_estimate(selector_scores: Sequence[float], values: Sequence[float], n: int) -> float:
    """The expected value of the sample that the selector ranks first among n (Appendix I).

    This is the mean over all subsets of size n, so one pool of samples serves every n. Samples
    with equal scores are equally likely to be picked.
    """
    size = len(values)
    if len(selector_scores) != size or not 1 <= n <= size:
        raise ValueError(f"need one score for each value, and n from 1 to {size}")
    tied: dict[float, list[float]] = {}
    for score, value in zip(selector_scores, values, strict=True):
        tied.setdefault(score, []).append(value)
    # The sample with `rank` others below it is the best of C(rank, n - 1) subsets.
    return math.fsum(
        math.comb(rank, n - 1) / math.comb(size, n) * math.fsum(tied[score]) / len(tied[score])
        for rank, score in enumerate(sorted(selector_scores))
    )
