"""The default judge: a sentence is supported only if a model reads it in the passages."""

import json
from collections.abc import Sequence

from ..checks import Check
from .premise import overlap, premise
from .reader import Reader

METHOD = "entailment 0"  # change it with any change here or in premise.py, or verdicts go stale

LIKELY = 0.2
CERTAIN = 0.9
MIN_OVERLAP = 0.5


class EntailmentJudge:
    def __init__(self, name: str) -> None:
        self.name, self.reader = name, Reader(name)
        self.identity = json.dumps([METHOD, self.reader.identity])

    def supports(self, checks: Sequence[Check]) -> list[bool | None]:
        pairs = {check: (text, check.statement) for check in checks if (text := premise(check))}
        readings = dict(zip(pairs, self.reader.read(pairs.values()), strict=True))
        return [
            check in readings
            and readings[check][0] >= (LIKELY if overlap(check) >= MIN_OVERLAP else CERTAIN)
            for check in checks
        ]
