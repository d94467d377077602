"""Which weights did best on the validation questions."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple, Self

from ...reward.selection import with_floor


class HeldOut(NamedTuple):
    scores: Sequence[float | None]  # for each question
    step: int  # 0 for the starting weights

    def is_as_good_as(self, other: Self) -> bool:
        """By mean reward, where no answer counts as a margin below the worst answer of either."""
        both = with_floor([*self.scores, *other.scores])
        return fmean(both[: len(self.scores)]) >= fmean(both[len(self.scores) :])


def stored_best(facts: dict[str, Any], questions: int) -> HeldOut | None:
    """From a checkpoint. Some hold only the share scored and their mean, under `best`."""
    if facts.get("held_out"):
        return HeldOut(*facts["held_out"])
    if not facts.get("best"):
        return None
    (share, *mean), step = facts["best"]
    scored = round(share * questions)
    return HeldOut(mean * scored + [None] * (questions - scored), step)
