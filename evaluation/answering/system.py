"""An answerer at work on many questions, which resumes where it was stopped."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...data.records import BrowserSettings, Episode
from ...data.runtime.progress import note, progress
from ...env.commands import recognize
from ...policy.remote.client import RemoteModel
from ...policy.remote.journal import Journal
from .answerer import QUIET, Answerer, Watcher


@dataclass(frozen=True)
class System:
    """An answerer whose drafts are saved as they come."""

    answerer: Answerer
    name: str
    corpus: Path
    browser: BrowserSettings
    n: int
    seed: int
    setup: list[Any]  # a saved draft is used again only under the same
    together: int = 1  # questions in a batch
    remote: RemoteModel | None = None
    trained_on: frozenset[str] = frozenset()

    def answer(
        self, questions: Sequence[str], saved: Path | None, watcher: Watcher | None = None
    ) -> dict[str, Episode]:
        """Each question's episode, as a user gets it."""
        drafts = self.drafts(questions, saved, watcher)
        return dict(zip(drafts, self.answerer.shown([*drafts.values()], watcher), strict=True))

    def drafts(
        self, questions: Sequence[str], saved: Path | None, watcher: Watcher | None = None
    ) -> dict[str, Episode]:
        """Before the check. A question that a remote server refused has none."""

        def draft(batch: Sequence[str]) -> list[Episode]:
            pools = self.answerer.draft(batch, self.n, self.seed, watcher or QUIET)
            return [each.chosen for each in pools]

        journal = Journal(saved, Episode, self.setup)
        if self.remote:
            journal.fill(
                questions, self.remote, lambda each: draft([each])[0], "browsing", shown=not watcher
            )
        else:
            left = journal.missing(questions)
            with progress("answering", total=len(left), shown=not watcher) as bar:
                for start in range(0, len(left), self.together):
                    batch = left[start : start + self.together]
                    for question, best in zip(batch, draft(batch), strict=True):
                        journal.add(question, best)
                    bar.update(len(batch))
        found = {each: journal.done[each] for each in questions if each in journal.done}
        commands = [step.command for episode in found.values() for step in episode.steps]
        if self.remote and (invalid := sum(not recognize(each, self.browser) for each in commands)):
            note(f"warning: {invalid} of {len(commands)} replies of {self.name} held no command")
        return {text: each.model_copy(update={"system": self.name}) for text, each in found.items()}
