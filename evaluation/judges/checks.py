"""What a judge is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Passage:
    text: str
    title: str = ""


@dataclass(frozen=True)
class Check:
    """Do these passages, taken together, support this statement?"""

    statement: str
    passages: tuple[Passage, ...]


class Judge(Protocol):
    name: str

    def supports(self, checks: Sequence[Check]) -> list[bool | None]:
        """A verdict for each check, or None where the judge failed."""
        ...


def premise_of(judge: Judge, check: Check) -> str:
    """What it reads of the passages: all, unless it has a `premise` method that says otherwise."""
    if own := getattr(judge, "premise", None):
        return own(check)
    return "\n".join(each.text for each in check.passages)
