"""What reading a corpus's sources turns up. `where` names the place for a person."""

from collections.abc import Callable
from dataclasses import dataclass

from ...data.records import Page


@dataclass(frozen=True)
class Job:
    """A page still to be made, perhaps in another process. `make` may raise `PageError`."""

    where: str
    make: Callable[[], Page]
    size: int  # of its input, in bytes


@dataclass(frozen=True)
class Made:
    where: str
    page: Page


@dataclass(frozen=True)
class Redirect:
    url: str
    target: str


@dataclass(frozen=True)
class Skipped:
    where: str
    reason: str


Done = Made | Redirect | Skipped
Found = Job | Done
