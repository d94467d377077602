"""The system that `answer` and `eval` are pointed at: a run, or a remote model and a corpus."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..data.errors import UserError
from .models import prepare_for_models

if TYPE_CHECKING:
    from ..data.records import BrowserSettings, Episode
    from ..env.web import Web

RunOption = Annotated[Path | None, typer.Option(help="A folder made by `webgpt run`.")]
ModelOption = Annotated[
    str | None, typer.Option(metavar="openai:NAME", help="A remote model browses, by prompting.")
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The remote model's server; by default OPENAI_BASE_URL."),
]
CorpusOption = Annotated[
    Path | None,
    typer.Option(help="Browse this corpus, ZIM file or live web, not the run's corpus."),
]
SamplesOption = Annotated[
    int | None, typer.Option("-n", min=1, max=4096, help="Samples; by default the run's.")
]
PolicyOption = Annotated[
    Literal["bc", "ppo", "grpo", "winners"], typer.Option(help="Which of a run's models browses.")
]
SeedOption = Annotated[int, typer.Option(help="Another seed gives other samples.")]
RecipeOption = Annotated[
    str | None, typer.Option(help="The remote model gets this recipe's browser settings.")
]
RemoteOverrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="For the remote model: temperature, max_tokens or browser.NAME.",
    ),
]


@dataclass(frozen=True)
class Choice:
    """What the command line said."""

    run: Path | None
    model: str | None
    base_url: str | None
    corpus: Path | None
    n: int | None
    policy: Literal["bc", "ppo", "grpo", "winners"]
    seed: int
    recipe: str | None
    overrides: list[str] | None

    def check(self) -> None:
        """Finds the mistakes that need no model to be loaded. `open` does this too."""
        from ..policy.remote import is_remote
        from . import checks

        if self.model:
            if not is_remote(self.model):
                raise UserError(f"--model names a remote model, as in openai:{self.model}")
            if (self.n or 1) > 1:
                raise UserError("-n is for a run's own models; a remote model answers once")
        elif not self.run:
            raise UserError("give --run RUN, or --model openai:NAME with --corpus CORPUS")
        elif self.recipe or self.overrides:
            raise UserError("--recipe and --set are for --model; a run has its own settings")
        if self.run:
            from ..training.run_folder import check_run

            check_run(self.run, *(() if self.model else (self.policy, "reward")))
        checks.web(self.web())

    def web(self) -> Path:
        if where := self.corpus or (self.run and self.run / "corpus"):
            return where
        raise UserError("--model needs --corpus CORPUS, --search SERVICE, or --run RUN")

    def open(self) -> "RunSystem | RemoteSystem":
        self.check()
        if self.model:
            return RemoteSystem(self, self.model)
        assert self.run
        return RunSystem(self, self.run)


class RunSystem:
    """Best-of-n under the run's reward model."""

    def __init__(self, choice: Choice, folder: Path) -> None:
        prepare_for_models()
        from ..training import Run

        self.run = Run(folder, corpus=choice.corpus, policy=choice.policy)
        self.n, self.seed = choice.n or self.run.recipe.evaluation.n, choice.seed
        self.name = f"{folder.resolve().name} {choice.policy} best-of-{self.n}"
        self.corpus = choice.web()
        self.web: Web = self.run.actor.web
        self.browser: BrowserSettings = self.run.actor.browser
        self._models = [folder / choice.policy, folder / "reward"]
        self.trained_on = self.run.actor.policy.card.seen | self.run.reward_model.card.seen

    def answer(self, questions: Sequence[str], saved: Path | None) -> dict[str, "Episode"]:
        """Each question's episode. Those in the file `saved` are not browsed again."""
        from ..data.progress import progress
        from ..data.records import Episode
        from ..policy.journal import Journal

        folders = map(_fingerprint, [*self._models, self.corpus])
        journal = Journal(saved, Episode, [*folders, self.run.actor.sampler, self.n, self.seed])
        left, size = journal.missing(questions), max(1, self.run.actor.sampler.batch_size // self.n)
        with progress("answering", total=len(left)) as bar:
            for start in range(0, len(left), size):
                batch = left[start : start + size]
                for question, best in zip(
                    batch, self.run.answer(batch, self.n, self.seed), strict=True
                ):
                    journal.add(question, best)
                bar.update(len(batch))
        named = {"system": self.name}
        return {each: journal.done[each].model_copy(update=named) for each in questions}


class RemoteSystem:
    """One episode for each question. Beside a run, it gets that run's corpus and browser."""

    def __init__(self, choice: Choice, name: str) -> None:
        from ..data.settings import with_overrides
        from ..env.webs import open_web
        from ..policy.prompted import PromptedSettings, RemoteActor
        from ..policy.remote import RemoteModel

        model, corpus = RemoteModel(name, choice.base_url), choice.web()
        browser = _browser_settings(choice)
        settings = PromptedSettings(browser=browser) if browser else PromptedSettings()
        settings = with_overrides(settings, choice.overrides or [])
        self.corpus, self.web, self.browser = corpus, open_web(corpus), settings.browser
        self.actor = RemoteActor(model, self.web, settings)
        self.name, self.seed = self.actor.model.system, choice.seed
        self.trained_on: set[str] = set()

    def answer(self, questions: Sequence[str], saved: Path | None) -> dict[str, "Episode"]:
        """As for a run, but a question that the server refused has no episode."""
        from ..data.progress import note
        from ..data.records import Episode
        from ..env.browser import is_command
        from ..policy.journal import Journal

        model = [self.name, self.actor.model.address]
        setup = [*model, _fingerprint(self.corpus), self.actor.settings, self.seed]
        journal = Journal(saved, Episode, setup)
        journal.fill(questions, self.actor.model, self.actor.episode, "browsing")
        found = {each: journal.done[each] for each in questions if each in journal.done}
        commands = [step.command for episode in found.values() for step in episode.steps]
        if invalid := sum(not is_command(each) for each in commands):
            note(f"warning: {invalid} of {len(commands)} replies of {self.name} held no command")
        return found


def printable(text: str) -> str:
    """Outside text, without its terminal escapes."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)


def show(text: str) -> None:
    print(printable(text))


def _browser_settings(choice: Choice) -> "BrowserSettings | None":
    from ..data.files import read_json, validate
    from ..data.records import BrowserSettings
    from ..training.run_folder import RUN_FILE

    if choice.recipe:
        from ..training import load_recipe

        return load_recipe(choice.recipe).browser
    if choice.run:
        path = choice.run / RUN_FILE
        try:
            return validate(BrowserSettings, read_json(path)["recipe"]["browser"], str(path))
        except (KeyError, TypeError) as error:
            raise UserError(f"{choice.run}: not a run") from error
    return None


def _fingerprint(folder: Path) -> list[str]:
    """A stage's manifest and an index's list of segments both change with every build."""
    from ..env.webs import web_as_input

    if named := web_as_input(folder)[0]:
        return list(named.values())
    files = [folder / "stage.json", folder / "index" / "meta.json"]
    return [each.read_text(encoding="utf-8") for each in files if each.is_file()] or [str(folder)]
