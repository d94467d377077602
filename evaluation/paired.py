"""The paper's win rate: one system against another on the same questions, with ties as halves."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..data.intervals import wilson_bounds
from ..data.records import Comparison
from ..data.splits import question_id
from ..policy.remote.client import RemoteModel
from ..policy.remote.journal import Journal, digest
from .comparer import PROMPT, compare_remotely
from .metrics import Estimate, is_answered, mean, word_count
from .pairing import Pair, blinded, content
from .scoring import Scorer

Verdicts = list[list[Comparison]]  # for each pair, with its answers in the pair's order


def without_contest(pair: Pair) -> float | None:
    """Any answer beats none, and equal answers tie. None if the pair needs a judge."""
    first, second = map(is_answered, pair)
    if not (first and second):
        return (1 + first - second) / 2
    return 0.5 if content(pair[0]) == content(pair[1]) else None


def by_reward(pairs: Sequence[Pair], model: Scorer, name: str) -> Verdicts:
    rewards = model.score([answer for pair in pairs for answer in pair])
    return [
        [
            Comparison(
                question=pair[0].question,
                answers=pair,
                score=(first > second) - (first < second),
                source="model",
                annotations={"judge": name, "rewards": [first, second]},
            )
        ]
        if math.isfinite(first - second)
        else []
        for pair, first, second in zip(pairs, rewards[::2], rewards[1::2], strict=True)
    ]


def by_judge(pairs: Sequence[Pair], model: RemoteModel, saved: Path | None) -> Verdicts:
    keys = [digest([pair[0].question, *map(content, pair)]) for pair in pairs]
    keyed = dict(zip(keys, pairs, strict=True))
    journal = Journal(saved, Comparison, [model.system, model.address, PROMPT])
    journal.fill(keys, model, lambda key: compare_remotely(model, *keyed[key]), "comparing")
    return [
        [journal.done[key].model_copy(update={"answers": pair})] if key in journal.done else []
        for key, pair in zip(keys, pairs, strict=True)
    ]


def by_people(pairs: Sequence[Pair], labels: Iterable[Comparison]) -> Verdicts:
    """The labels that are of these very answers, in either order."""
    known = defaultdict(list)
    for label in labels:
        # A blind label keeps the references that it hid, and is of the answers without them too.
        seen = map(blinded, label.answers) if label.annotations.get("blind") else label.answers
        asked = question_id(label.question)
        swapped = {"answers": label.answers[::-1], "score": -label.score, "annotations": {}}
        for first, second in {tuple(map(content, each)) for each in (label.answers, seen)}:
            known[asked, first, second].append(label)
            known[asked, second, first].append(label.model_copy(update=swapped))
    return [known[question_id(a.question), content(a), content(b)] for a, b in pairs]


def outcomes(pairs: Sequence[Pair], verdicts: Verdicts) -> list[float | None]:
    """1 if the first system won a pair. `verdicts` is for the pairs that need a judge, in order."""
    judged = (mean(_points(each.score) for each in labels) for labels in verdicts)
    return [next(judged) if each is None else each for each in map(without_contest, pairs)]


def win_rates(pairs: Sequence[Pair], verdicts: Verdicts) -> dict[str, Any]:
    results = outcomes(pairs, verdicts)
    contested = [at for at, pair in enumerate(pairs) if without_contest(pair) is None]
    judged = {at for at in contested if results[at] is not None}
    # Judged pairs stand in for those that still wait, or forfeits would count for too much.
    weight = len(contested) / len(judged) if judged else 1.0
    weights = [weight if at in judged else 1.0 for at in range(len(pairs))]
    longer = [
        _points((word_count(first) or 0) - (word_count(second) or 0))
        if result is not None
        else None
        for (first, second), result in zip(pairs, results, strict=True)
    ]
    orders = [each.annotations.get("verdicts") for labels in verdicts for each in labels]
    figures = {
        "win_rate": wilson(results, weights) if judged or not contested else None,
        "judged_win_rate": wilson([results[at] for at in judged]),
        "longer_wins": wilson(longer, weights),
        "order_agreement": wilson([float(each[0] == each[1]) for each in orders if each]),
    }
    known = [each for each in results if each is not None]
    return {name: figure for name, figure in figures.items() if figure} | {
        "pairs": len(pairs),
        "wins": sum(each > 0.5 for each in known),
        "ties": known.count(0.5),
        "losses": sum(each < 0.5 for each in known),
        "unjudged": len(contested) - len(judged),
        "unanswered": [sum(not is_answered(pair[side]) for pair in pairs) for side in (0, 1)],
    }


def wilson(values: Sequence[float | None], weights: Sequence[float] = ()) -> Estimate | None:
    """The weighted mean of values in [0, 1], with Wilson's interval."""
    given = zip(values, weights or [1.0] * len(values), strict=True)
    if not (rows := [(value, weight) for value, weight in given if value is not None]):
        return None
    total = sum(weight for _, weight in rows)
    share = sum(value * weight for value, weight in rows) / total
    n = total**2 / sum(weight**2 for _, weight in rows)  # Kish's effective size
    low, high = wilson_bounds(share, n)
    return Estimate(value=share, low=low, high=high, n=len(rows))


def _points(score: float) -> float:
    return (1 + (score > 0) - (score < 0)) / 2
