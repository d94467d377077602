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
