"""Cloning on best-of-n winners, which folds the gain of best-of-n into a single sample."""

from collections import defaultdict
from collections.abc import Sequence

from torch import Tensor

from ...policy.fitting.log import Row
from ...policy.rollouts import Rollout
from ...reward.selection import with_floor
from .learner import Experience, Learner
from .settings import WinnersSettings


class Winners(Learner[WinnersSettings]):
    def assess(
        self, rollouts: list[Rollout], scores: Sequence[float | None]
    ) -> tuple[Experience, Row]:
        """Only each group's best is read, so the KL and the entropy are the winners'.

        A group whose episodes all tie has no winner.
        """
        groups: dict[tuple[int, int | None], list[int]] = defaultdict(list)
        for row, rollout in enumerate(rollouts):
            groups[rollout.group, rollout.origin].append(row)
        rank = with_floor(scores).__getitem__
        best = [(max(rows, key=rank), min(rows, key=rank)) for rows in groups.values()]
        winners = [first for first, last in best if rank(first) > rank(last)]
        return super().assess([rollouts[row] for row in winners], [scores[row] for row in winners])

    def credit(self, experience: Experience) -> Row:
        experience.advantages.fill_(1)  # for the record of episodes; the others have 0
        return {}

    def loss(self, log_probs: Tensor, experience: Experience, rows: list[int]) -> Tensor:
        return -log_probs
