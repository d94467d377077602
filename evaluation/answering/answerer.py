"""What every system that answers has in common: drafts, a choice among them, and the check."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...data.records import Episode, Reference
from ...env.browser import Browser
from ...env.offline.passages import Passage
from ...env.offline.ranking import rank
from ...env.offline.reranker import load_reranker
from ...env.replay import as_not_found
from ...env.web import Web
from ..judges.checks import Judge
from .checking import check_answers

Phase = Literal["writing", "scoring", "checking"]
NEAREST = 3  # passages that are shown in place of an answer


class Watcher:
    """Hears of the work as it goes. Either method may raise to stop it."""

    def step(self, sample: int, browser: Browser) -> None: ...

    def phase(self, name: Phase) -> None: ...


class Pool(NamedTuple):
    """One question's episodes, as they were written."""

    episodes: list[Episode]
    best: int

    @property
    def chosen(self) -> Episode:
        return self.episodes[self.best]


class Threshold(NamedTuple):
    """An answer is not found if this reranker scores its quotes below `value`."""

    reranker: str
    value: float


class Answerer(ABC):
    system: str  # its name in records
    web: Web
    n: int  # drafts for each question, unless a caller says otherwise
    judge: Judge | None  # None turns the check off
    threshold: Threshold | None = None

    @abstractmethod
    def draft(self, questions: Sequence[str], n: int, seed: int, watcher: Watcher) -> list[Pool]:
        """`n` episodes for each question, or fewer if nothing was found to write from."""

    def answer(
        self, questions: Sequence[str], n: int | None = None, seed: int = 0
    ) -> list[Episode]:
        """The best of `n` episodes for each question, checked. `answer` is empty if not found."""
        return self.shown([each.chosen for each in self.draft(questions, n or self.n, seed, QUIET)])

    def shown(self, episodes: Sequence[Episode], watcher: Watcher | None = None) -> list[Episode]:
        if watcher and self.judge and any(each.answer for each in episodes):
            watcher.phase("checking")
        return as_shown(episodes, self.judge, self.threshold)


QUIET = Watcher()


def as_shown(
    episodes: Sequence[Episode], judge: Judge | None, threshold: Threshold | None
) -> list[Episode]:
    """As a user gets them: declined if their quotes are beside the point, and else checked."""

    def is_beside_the_point(episode: Episode) -> bool:
        if not (threshold and episode.answer):
            return False
        return _relevance(threshold.reranker, episode) < threshold.value

    kept = [as_not_found(each) if is_beside_the_point(each) else each for each in episodes]
    return check_answers(kept, judge) if judge else kept


def _relevance(reranker: str, episode: Episode) -> float:
    """Of the best quote, or of all together. As the expert scores, since it sets thresholds."""
    quotes = [(each.title, each.extract) for each in episode.references]
    quotes += [(title, " ".join(text for _, text in quotes)) for title, _ in quotes[:1]]
    read = [Passage("", title, text, (0, len(text)), frozenset()) for title, text in quotes]
    ranked = rank(load_reranker(reranker), episode.question, read)
    return ranked[0][0] if ranked else float("-inf")


def nearest_passages(episode: Episode) -> list[Reference]:
    """The first search's best snippets, for a question that has no answer."""
    results = next(iter(episode.searches.values()), [])
    shown = [Reference(title=r.title, url=r.url, extract=r.snippet) for r in results if r.snippet]
    return shown[:NEAREST]
