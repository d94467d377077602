"""Cloning on best-of-n winners, which folds the gain of best-of-n into a single sample."""

import math
from collections.abc import Sequence

from torch import Tensor

from ..data.errors import UserError
from ..data.ranks import gather
from ..policy.log import Row
from ..policy.rollouts import Rollout
from .learner import Experience, Learner
from .rl_settings import WinnersSettings


class Winners(Learner[WinnersSettings]):
    def assess(
        self, rollouts: list[Rollout], scores: Sequence[float | None]
    ) -> tuple[Experience, Row]:
        """Only each group's best answer is read, so the KL and the entropy are the winners'."""
        best: dict[tuple[int, int | None], tuple[float, Rollout]] = {}
        for rollout, score in zip(rollouts, scores, strict=True):
            group = rollout.group, rollout.origin
            if score is not None and score > best.get(group, [-math.inf])[0]:
                best[group] = score, rollout
        if not any(gather(len(best))):
            raise UserError(
                "no sample of a whole iteration had an answer; clone for longer, or raise "
                "winners.questions or winners.samples"
            )
        return super().assess([each for _, each in best.values()], [s for s, _ in best.values()])

    def credit(self, experience: Experience) -> Row:
        return {}

    def loss(self, log_probs: Tensor, experience: Experience, rows: list[int]) -> Tensor:
        return -log_probs
