"""How well a reward model agrees with comparisons, beside what length alone would do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data import read_comparisons
from ..data.errors import UserError
from ..data.records import Comparison
from ..data.splits import question_id
from ..data.text import count_words
from ..policy.settings import HardwareSettings
from .model import RewardModel
from .probes import PROBES, make_probes

RESAMPLES = 2000
SIMILAR = 0.8  # the shorter answer has at least this share of the longer one's words
CONFIDENCE_EDGES = (0.55, 0.6, 0.7, 0.8, 0.9)

Figures = dict[str, Any]
Judged = tuple[Comparison, float]  # with the first answer's score less the second's


def judge(model: RewardModel, comparisons: Sequence[Comparison]) -> list[Judged]:
    scores = model.score([answer for each in comparisons for answer in each.answers])
    return [(each, scores[2 * i] - scores[2 * i + 1]) for i, each in enumerate(comparisons)]


def accuracy(model: RewardModel, comparisons: Sequence[Comparison]) -> float | None:
    """Over decisive pairs, if there are any. Equal scores count as half right."""
    decisive = [each for each in comparisons if each.score]
    return float(_agreement(judge(model, decisive)).mean()) if decisive else None


def evaluate_reward(
    model: str | Path,
    comparisons: Path,
    *,
    probe_questions: int = 200,
    hardware: HardwareSettings | None = None,
    seed: int = 0,
) -> Figures:
    """What `webgpt reward eval` prints."""
    pairs = read_decisive(comparisons)
    reward_model = RewardModel(model, hardware)
    reward_model.card.warn_of_overlap((each.question for each in pairs), model)
    overlap = len(reward_model.card.seen & {question_id(each.question) for each in pairs})
    probes = make_probes(pairs, probe_questions, seed)
    result = figures(judge(reward_model, pairs), judge(reward_model, probes))
    return result | {"questions_seen_in_training": overlap}


def read_decisive(path: Path) -> list[Comparison]:
    """All of a file's comparisons, provided that accuracy can be measured on them."""
    comparisons = list(read_comparisons(path))
    if not any(each.score for each in comparisons):
        raise UserError(f"{path}: no comparison prefers one answer, so there is no accuracy")
    return comparisons


def figures(judged: Sequence[Judged], probes: Sequence[Judged]) -> Figures:
    decisive = [pair for pair in judged if pair[0].score]
    similar = [pair for pair in decisive if _has_similar_lengths(pair[0])]
    return against_length(decisive) | {
        "ties": len(judged) - len(decisive),
        "questions": len({question_id(each.question) for each, _ in judged}),
        "sources": sorted({each.source for each, _ in judged}),
        "similar_length": against_length(similar) if similar else None,
        "calibration": calibration(judged),
        "probes": probe_figures(probes),
    }


def probe_figures(probes: Sequence[Judged]) -> Figures:
    by_probe = {
        probe.__name__: [pair for pair in probes if pair[0].annotations["probe"] == probe.__name__]
        for probe in PROBES
    }
    return {name: _win_rate(pairs) for name, pairs in by_probe.items() if pairs}


def against_length(decisive: Sequence[Judged]) -> Figures:
    """The baseline prefers the answer with more words."""
    lengths = [(each, *_lengths(each)) for each, _ in decisive]
    right, longer = _agreement(decisive), _agreement([(each, a - b) for each, a, b in lengths])
    return {
        "accuracy": float(right.mean()),
        "interval": interval(decisive, right),
        "pairs": len(decisive),
        "length_baseline": float(longer.mean()),
        "length_baseline_interval": interval(decisive, longer),
        "gain_over_length": float((right - longer).mean()),
        "gain_interval": interval(decisive, right - longer),
    }


def calibration(judged: Sequence[Judged]) -> Figures:
    """How often the favoured answer wins, by the probability given to it. A tie is half a win."""
    margins = np.abs([margin for _, margin in judged])
    predicted, observed = 1 / (1 + np.exp(-margins)), _agreement(judged)
    places = np.digitize(predicted, CONFIDENCE_EDGES)
    bins = [
        {
            "predicted": float(predicted[inside].mean()),
            "observed": float(observed[inside].mean()),
            "pairs": int(inside.sum()),
        }
        for inside in (places == place for place in np.unique(places))
    ]
    gaps = sum(abs(each["predicted"] - each["observed"]) * each["pairs"] for each in bins)
    log_loss = np.logaddexp(0, -margins) + (1 - observed) * margins
    return {"error": gaps / len(judged), "log_loss": float(log_loss.mean()), "bins": bins}


def interval(judged: Sequence[Judged], values: NDArray[Any]) -> list[float]:
    """95%, for the mean of `values`. Questions are resampled, as their pairs share answers."""
    _, owner = np.unique([question_id(each.question) for each, _ in judged], return_inverse=True)
    totals, counts = np.bincount(owner, values), np.bincount(owner)
    random = np.random.default_rng(0)
    draws = (random.integers(len(counts), size=(100, len(counts))) for _ in range(RESAMPLES // 100))
    means = [totals[drawn].sum(axis=1) / counts[drawn].sum(axis=1) for drawn in draws]
    return np.percentile(means, [2.5, 97.5]).tolist()


def _win_rate(judged: Sequence[Judged]) -> Figures:
    """The untouched answer must score higher: a draw means that the probe went unnoticed."""
    wins = (_agreement(judged) == 1).astype(float)
    return {"win_rate": float(wins.mean()), "interval": interval(judged, wins), "pairs": len(wins)}


def _agreement(judged: Sequence[Judged]) -> NDArray[Any]:
    return (np.sign([each.score * margin for each, margin in judged]) + 1) / 2


def _lengths(comparison: Comparison) -> list[int]:
    return [count_words(each.answer) for each in comparison.answers]


def _has_similar_lengths(comparison: Comparison) -> bool:
    shorter, longer = sorted(_lengths(comparison))
    return shorter >= SIMILAR * longer
