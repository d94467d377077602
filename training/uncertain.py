"""Choosing which of a run's answers are most worth a person's comparison."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from ..data.records import Answer
from ..reward.selection import with_rewards
from .comparisons import distinct_answers
from .pipeline.run import Run


def uncertain_pairs(
    run: Path,
    questions: Sequence[str],
    samples: int,
    pairs_per_question: int,
    corpus: Path | None,
    seed: int,
) -> list[tuple[Answer, Answer]]:
    """Pairs of a run's answers, first those that its reward model can least tell apart."""

    def certainty(pair: tuple[Answer, Answer]) -> float:
        return abs((pair[0].reward or 0) - (pair[1].reward or 0))

    trained, pairs = Run(run, corpus=corpus), []
    for pool in with_rewards(trained.reward_model, trained.actor.sample(questions, samples, seed)):
        named = [each.model_copy(update={"system": run.resolve().name}) for each in pool]
        candidates = combinations(distinct_answers(named), 2)
        pairs += sorted(candidates, key=certainty)[:pairs_per_question]
    return sorted(pairs, key=certainty)
