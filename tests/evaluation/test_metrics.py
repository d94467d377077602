import itertools
import math
import random
from statistics import fmean

import pytest

from webgpt.data import Answer, Reference, UserError
from webgpt.evaluation import best_of_n_estimate
from webgpt.evaluation.metrics import bootstrap, copy_rate, difference, estimate, word_count
from webgpt.evaluation.report.headline import headline
from webgpt.evaluation.rouge import rouge_l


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


def test_a_share_of_none_or_all_has_an_interval():
    none, every = estimate("correct", [0] * 20), estimate("answered", [1.0] * 20)
    assert (none["low"], none["high"]) == (0, pytest.approx(0.161, abs=1e-3))
    assert (every["low"], every["high"]) == (pytest.approx(0.839, abs=1e-3), 1)
    assert estimate("words", [1] * 20)["high"] == 1 == estimate("words", [1] * 20)["low"]
    level = difference("correct", [1, 0, None] * 10, [1, 0, 1] * 10)
    assert (level["n"], -level["low"], level["high"]) == (20, none["high"], none["high"])


def test_rouge_l_is_the_packages_and_has_a_limit():
    from rouge_score.rouge_scorer import RougeScorer

    scorer, vocabulary = (
        RougeScorer(["rougeL"], use_stemmer=True),
        ["a", "b", "cats", "cat", "ran,", "é", "3.5"],
    )
    for seed in range(50):
        first, second = (
            " ".join(random.Random(seed + n).choices(vocabulary, k=seed)) for n in (0, 99)
        )
        assert rouge_l(first, second) == pytest.approx(scorer.score(first, second)["rougeL"][2])
    assert rouge_l("a b " * 8000, "a c " * 8000) == 0.5
    with pytest.raises(UserError, match="50,000 words"):
        rouge_l("a", "b " * 50_001)


@pytest.mark.parametrize(
    ("values", "says"),
    [
        (
            {"a": [0] * 20, "b": [1] * 20, "c": [1, 0] * 10},
            "b is best on x, at 1.00, and its lead over c is",
        ),
        ({"a": [1, 1, 0, 1], "b": [1, 0, 1, 0]}, "but 4 questions cannot tell it from b (+0.25"),
        ({"a": [1, 1], "b": [0, 0]}, "cannot tell"),
        ({"a": [1, 0], "b": [0, 1]}, "a and b are level"),
        ({"a": [1, None], "b": [None, 0]}, "share no question"),
    ],
)
def test_the_headline_says_how_sure_it_is(values, says):
    assert says in headline("correct", "x", values)
    assert headline("correct", "x", {"a": values["a"], "b": [None] * len(values["a"])}) == ""
