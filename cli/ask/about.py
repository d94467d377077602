"""What the page says before the first question: who answers, and from which pages."""

from collections.abc import Sized
from dataclasses import dataclass

from ...env.live.folder import live_settings
from ...env.live.web import LiveWeb
from ...evaluation.answering.system import System
from ...training.systems import Choice, name_of
from .examples import from_run, from_titles


@dataclass(frozen=True)
class About:
    system: str
    corpus: str
    pages: int | None  # None for a web that cannot count them
    examples: list[str]


def describe(system: System, choice: Choice) -> About:
    web, where = system.answerer.web, system.corpus.resolve()
    name, examples = where.name, []
    if isinstance(web, LiveWeb):
        name = f"the live web, searched with {live_settings(where).search}"
    elif (run := choice.paths) and where == run.corpus.resolve():  # its questions fit no other
        name, examples = f"the corpus of {name_of(choice.run or run.folder)}", from_run(run)
    pages = len(web) if isinstance(web, Sized) else None
    return About(system.name, name, pages, examples or from_titles(web))
