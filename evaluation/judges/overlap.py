"""The `overlap` judge: an NLI model reads the few relevant windows, and word overlap backs it up.

A small NLI model calls many supported sentences neutral, if only for a "this is why". Overlap
recognises those, but is blind to a "not" or another number. So each covers the other's blind spot.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ...policy.settings import HardwareSettings
from . import evidence
from .checks import Check
from .reader import Reader

METHOD = 3  # raise it with any change here or in evidence.py, or cached verdicts go stale

# Chosen by benchmarks/judge.py, on a third of its questions.
ENTAILMENT_WEIGHT = 0.3
THRESHOLD = 0.475
CONTRADICTED = 0.5
LIKELY = 0.5
CERTAIN = 0.9


@dataclass(frozen=True)
class Signals:
    entailment: float
    contradiction: float
    overlap: float
    clashes: bool
    adds: bool = False

    def supported(self, weight: float = ENTAILMENT_WEIGHT, threshold: float = THRESHOLD) -> bool:
        if self.entailment >= CERTAIN:  # however few words are shared
            return True
        if self.clashes or self.contradiction >= CONTRADICTED:
            return False
        if self.adds and self.entailment < LIKELY:  # new words may be a paraphrase
            return False
        return self.overlap + weight * self.entailment >= threshold


class OverlapJudge:
    premise = staticmethod(evidence.premise)

    def __init__(self, name: str, model: str) -> None:
        # In fp32 on any machine, so that the figures of stored runs do not move.
        self.name, self.reader = name, Reader(model, HardwareSettings(precision="fp32"))
        self.identity = json.dumps([METHOD, self.reader.identity])

    def supports(self, checks: Sequence[Check]) -> list[bool | None]:
        return [each.supported() for each in self.signals(checks)]

    def signals(self, checks: Sequence[Check]) -> list[Signals]:
        found, pairs = {}, {}
        for check in checks:
            if evidence.is_disputed(check):  # the model sees the shared words, and agrees
                found[check] = Signals(0, 1, 0, clashes=True)
            elif evidence.is_verbatim(check):
                found[check] = Signals(1, 0, 1, clashes=False)
            elif premise := evidence.premise(check):
                pairs[check] = premise, check.statement
            else:
                found[check] = Signals(0, 0, 0, clashes=False)
        readings = self.reader.read(pairs.values())
        for (check, pair), reading in zip(pairs.items(), readings, strict=True):
            clashes, adds = evidence.clashes(check, pair[0]), evidence.adds(check, pair[0])
            found[check] = Signals(*reading, evidence.overlap(check), clashes, adds)
        return [found[check] for check in checks]
