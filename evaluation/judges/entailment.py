"""The default judge: a sentence is supported only if a model reads it in the passages.

A model lets some made-up additions through, so it must be surer of a sentence that has many words
of its own. Shared words never pass a sentence that the model refuses.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ...env.offline.terms import query_terms, stems
from .checks import Check
from .premise import premise
from .reader import Reader

METHOD = "entailment 1"  # raise it with any change here or in premise.py, or verdicts go stale

# Chosen on the fitting third of the questions of benchmarks/judge.py. The lower bar is low since
# the model calls many supported sentences neutral, and gives most others less than 0.02.
ENTAILED = 0.1
CERTAIN = 0.9
HIGH_OVERLAP = 0.6
LOW_OVERLAP = 0.3
# For the check of answers. There a wrong pass shows a falsehood, and a wrong refusal only a quote.
STRICTLY_ENTAILED = 0.7


@dataclass(frozen=True)
class Signals:
    entailment: float
    contradiction: float
    overlap: float

    def supported(self, bar: float = ENTAILED) -> bool:
        doubt = (HIGH_OVERLAP - self.overlap) / (HIGH_OVERLAP - LOW_OVERLAP)
        needed = bar + (CERTAIN - bar) * min(max(doubt, 0), 1)
        return self.entailment >= needed and self.entailment > self.contradiction


class EntailmentJudge:
    premise = staticmethod(premise)

    def __init__(self, name: str, strict: bool = False) -> None:
        self.name, self.reader = name, Reader(name)
        self.bar = STRICTLY_ENTAILED if strict else ENTAILED
        self.identity = json.dumps([METHOD, self.bar, self.reader.identity])

    def supports(self, checks: Sequence[Check]) -> list[bool | None]:
        return [each.supported(self.bar) for each in self.signals(checks)]

    def signals(self, checks: Sequence[Check]) -> list[Signals]:
        pairs = {check: (text, check.statement) for check in checks if (text := premise(check))}
        readings = dict(zip(pairs, self.reader.read(pairs.values()), strict=True))
        return [Signals(*readings.get(check, (0.0, 0.0)), overlap(check)) for check in checks]


def overlap(check: Check) -> float:
    """The mean of two shares found in the passages: of content words, and of adjacent words."""
    quoted = stems(" ".join(f"{each.title} {each.text}" for each in check.passages))
    words, pairs = set(query_terms(check.statement)), set(pairwise(stems(check.statement)))
    of_words = len(words.intersection(quoted)) / max(len(words), 1)
    of_pairs = len(pairs.intersection(pairwise(quoted))) / len(pairs) if pairs else of_words
    return (of_words + of_pairs) / 2
