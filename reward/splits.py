"""Which comparisons go where. Always by a hash of the question, so new ones move no old one."""

import hashlib
from collections.abc import Sequence
from typing import Literal, TypeVar

from ..data.records import Answer, Comparison
from ..data.splits import question_id

Part = Literal["all", "training", "validation"]
T = TypeVar("T", Answer, Comparison)


def hold_out(records: Sequence[T], share: float) -> tuple[list[T], list[T]]:
    """Those to train on, and those on which training is watched."""
    training, validation = [], []
    for each in records:
        # The id's end, as the pipeline picks its questions by their ids' starts.
        point = int(question_id(each.question)[-8:], 16) / 16**8
        (validation if point < share else training).append(each)
    return training, validation


def select_part(records: Sequence[T], part: Part, share: float) -> list[T]:
    """The validation reward model gets `share` of the questions, and the training one the rest."""
    return [
        each
        for each in records
        if part == "all" or (_point("part", each) < share) == (part == "validation")
    ]


def fold_of(record: Answer | Comparison, folds: int) -> int:
    return int(_point("fold", record) * folds)


def _point(salt: str, record: Answer | Comparison) -> float:
    key = f"{salt}:{question_id(record.question)}"
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
