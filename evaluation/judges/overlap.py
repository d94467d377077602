"""The default judge: an NLI model reads the few relevant windows, and word overlap backs it up.

A small NLI model calls many supported sentences neutral, if only for a "this is why". Overlap
recognises those, but is blind to a "not" or another number. So each covers the other's blind spot.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..checks import Check
from . import evidence

if TYPE_CHECKING:
    from .model import NliModel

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


class NliJudge:
    def __init__(self, name: str) -> None:
        self.name = name
        # A folder may be trained again under the same name.
        files = sorted(path for path in Path(name).glob("*") if path.is_file())
        stamps = [
            (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files
        ]
        self.identity = json.dumps([METHOD, stamps or name])
        self.inferred: dict[tuple[str, str], tuple[float, float]] = {}

    @cached_property
    def model(self) -> "NliModel":
        from .model import NliModel

        return NliModel(self.name)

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
        # One citation alone often gives the premise that all of them gave together.
        if new := [pair for pair in pairs.values() if pair not in self.inferred]:
            self.inferred |= self.model.infer(new)
        for check, pair in pairs.items():
            clashes, adds = evidence.clashes(check, pair[0]), evidence.adds(check, pair[0])
            found[check] = Signals(*self.inferred[pair], evidence.overlap(check), clashes, adds)
        return [found[check] for check in checks]
