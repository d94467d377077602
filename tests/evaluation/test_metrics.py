import itertools
import math
import random
from statistics import fmean

import pytest

from webgpt.data import Answer, Reference
from webgpt.evaluation import best_of_n_estimate
from webgpt.evaluation.metrics import bootstrap, copy_rate, word_count


@pytest.mark.parametrize("seed", range(20))
def test_the_estimator_is_the_mean_over_all_subsets(seed):
    rng = random.Random(seed)
    size = rng.randint(1, 8)
    scores = [rng.choice([rng.random(), 0.5, -math.inf]) for _ in range(size)]  # with ties
    values = [rng.gauss(0, 1) for _ in range(size)]

    def picked(subset):
        best = max(score for score, _ in subset)
        return fmean(value for score, value in subset if score == best)

    for n in range(1, size + 1):
        subsets = itertools.combinations(zip(scores, values, strict=True), n)
        assert best_of_n_estimate(scores, values, n) == pytest.approx(fmean(map(picked, subsets)))


def test_the_estimator_takes_pools_whose_subsets_overflow_a_float():
    assert best_of_n_estimate(range(1100), [1] * 1100, 550) == pytest.approx(1)


@pytest.mark.parametrize("n", [0, 3])
def test_n_must_fit_the_pool(n):
    with pytest.raises(ValueError):
        best_of_n_estimate([1, 2], [1, 2], n)


def test_the_interval_is_seeded_and_agrees_with_theory():
    estimate = bootstrap([0, 1] * 200)
    margin = 1.96 * 0.5 / math.sqrt(400)
    expected = {"value": 0.5, "low": 0.5 - margin, "high": 0.5 + margin, "n": 400}
    assert estimate == pytest.approx(expected, abs=0.005)
    assert estimate == bootstrap([0, 1] * 200)


def test_missing_values_do_not_count():
    assert bootstrap([None, math.nan, 2]) == {"value": 2, "low": 2, "high": 2, "n": 1}
    assert bootstrap([None]) is None


@pytest.mark.parametrize(
    ("text", "length", "copied"),
    [
        ("One, two [1] three four five [1].", 5, 1),
        ("one two three four nine", 5, 0.5),
        ("four five six seven", 4, 0),  # a 4-gram does not run from one reference into the next
        ("one two [2]", 2, None),
        (" ", None, None),
    ],
)
def test_length_and_copy_rate(text, length, copied):
    references = [Reference(extract="one two three four five"), Reference(extract="six seven")]
    answer = Answer(question="?", answer=text, references=references)
    assert (word_count(answer), copy_rate(answer)) == (length, copied)
