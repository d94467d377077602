"""Which comparisons go where. Always by a hash of the question, so new ones move no old one."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from ..data.records import Comparison
from ..data.splits import question_id

Part = Literal["all", "training", "validation"]


def hold_out(
    comparisons: Sequence[Comparison], share: float
) -> tuple[list[Comparison], list[Comparison]]:
    """Those to train on, and those on which training is watched."""
    training, validation = [], []
    for each in comparisons:
        # The id's end, as the pipeline picks its questions by their ids' starts.
        point = int(question_id(each.question)[-8:], 16) / 16**8
        (validation if point < share else training).append(each)
    return training, validation


def select_part(comparisons: Sequence[Comparison], part: Part, share: float) -> list[Comparison]:
    """The validation reward model gets `share` of the questions, and the training one the rest."""
    return [
        each
        for each in comparisons
        if part == "all" or (_point("part", each) < share) == (part == "validation")
    ]


def fold_of(comparison: Comparison, folds: int) -> int:
    return int(_point("fold", comparison) * folds)


def _point(salt: str, comparison: Comparison) -> float:
    key = f"{salt}:{question_id(comparison.question)}"
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
