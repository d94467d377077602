"""Choosing which of a policy's answers are most worth a person's comparison."""

from collections.abc import Sequence
from itertools import combinations

from ..data.records import Answer
from ..reward.selection import with_rewards
from .comparisons import distinct_answers
from .trained import Checkpoint


def uncertain_pairs(
    trained: Checkpoint,
    name: str,
    questions: Sequence[str],
    samples: int,
    pairs_per_question: int,
    seed: int,
) -> list[tuple[Answer, Answer]]:
    """Pairs of its answers, first those that its reward model, if any, can least tell apart."""

    def certainty(pair: tuple[Answer, Answer]) -> float:
        return abs((pair[0].reward or 0) - (pair[1].reward or 0))

    pools, pairs = trained.actor.sample(questions, samples, seed), []
    for pool in with_rewards(trained.reward_model, pools) if trained.reward_model else pools:
        named = [each.model_copy(update={"system": name}) for each in pool]
        candidates = combinations(distinct_answers(named), 2)
        pairs += sorted(candidates, key=certainty)[:pairs_per_question]
    return sorted(pairs, key=certainty)
