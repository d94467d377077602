"""The system that a command is pointed at: a run, or any model and a corpus."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..data.errors import UserError
from .models import prepare_for_models

if TYPE_CHECKING:
    from ..data.records import BrowserSettings, Episode
    from ..evaluation.answering.answerer import Answerer, Watcher
    from ..evaluation.answering.rag import RagSettings
    from ..policy.remote.client import RemoteModel

RunOption = Annotated[Path | None, typer.Option(help="A folder made by `webgpt run`.")]
ModelOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The model that answers without a run: a Hugging Face name, a folder or openai:NAME.",
        show_default="SmolLM2-360M-Instruct",
    ),
]
BrowseOption = Annotated[
    Literal["expert", "model"] | None,
    typer.Option(
        help="Who browses: the untrained expert, or --model itself.",
        show_default="expert, but model for openai:NAME",
    ),
]
SentencesOption = Annotated[
    int | None,
    typer.Option(min=1, max=10, help="The expert's quotes, and so the answer's most sentences."),
]
CheckOption = Annotated[
    bool, typer.Option("--check/--no-check", help="Check each sentence against its quote.")
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The remote model's server; by default OPENAI_BASE_URL."),
]
CorpusOption = Annotated[
    Path | None,
    typer.Option(help="Browse this corpus, ZIM file or live web. By default, the run's corpus."),
]
SamplesOption = Annotated[
    int | None,
    typer.Option("-n", min=1, max=4096, help="Samples to choose from; by default the run's, or 1."),
]
PolicyOption = Annotated[
    Literal["bc", "ppo", "grpo", "winners"], typer.Option(help="Which of a run's models browses.")
]
SeedOption = Annotated[int, typer.Option(help="Another seed gives other samples.")]
RecipeOption = Annotated[
    str | None, typer.Option(help="The model gets this recipe's browser settings.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Without a run's models: temperature, max_tokens, judge, browser.NAME or expert.NAME.",
    ),
]


@dataclass(frozen=True)
class Choice:
    """What the command line said. Beside `model`, a run lends its corpus and its browser."""

    run: Path | None
    model: str | None
    base_url: str | None
    corpus: Path | None
    n: int | None
    policy: Literal["bc", "ppo", "grpo", "winners"] = "bc"
    seed: int = 0
    recipe: str | None = None
    overrides: list[str] | None = None
    browse: Literal["expert", "model"] | None = None
    sentences: int | None = None
    checked: bool = True

    @property
    def is_run(self) -> bool:
        return bool(self.run and not self.model)

    @property
    def model_browses(self) -> bool:
        from ..policy.remote.client import is_remote

        return self.browse == "model" if self.browse else is_remote(self.model or "")

    def check(self) -> None:
        """Finds the mistakes that need no model to be loaded. `open` does this too."""
        from ..training.pipeline.paths import check_run
        from . import checks

        if self.is_run and (self.recipe or self.overrides):
            raise UserError("--recipe and --set are for --model; a run has its own settings")
        if self.is_run and (self.browse == "expert" or self.sentences):
            raise UserError("a run browses and writes as it was trained; give --corpus, not --run")
        if self.sentences and self.model_browses:
            raise UserError("--sentences needs --browse expert")
        if self.run:
            check_run(self.run, *((self.policy, "reward") if self.is_run else ()))
        checks.web(self.web())
        if not self.is_run:
            checks.rag(self.settings())

    def web(self) -> Path:
        if where := self.corpus or (self.run and self.run / "corpus"):
            return where
        raise UserError("give --corpus CORPUS, --search SERVICE, or --run RUN")

    def settings(self) -> "RagSettings":
        from ..data.settings import with_overrides
        from ..evaluation.answering.rag import DEFAULT_WRITER, RagSettings, default_browser

        model = self.model or DEFAULT_WRITER
        browser = _lent_browser(self) or default_browser(model, self.model_browses)
        length: dict[str, Any] = {"sentences": self.sentences} if self.sentences else {}
        settings = RagSettings(model=model, browser=browser, **length)
        return with_overrides(settings, self.overrides or [])

    def open(self, interactive: bool = False) -> "System":
        """With `interactive`, a person is waiting."""
        self.check()
        return _open_run(self, interactive) if self.is_run else _open_rag(self, interactive)


@dataclass(frozen=True)
class System:
    """An answerer whose drafts are saved as they come."""

    answerer: "Answerer"
    name: str
    corpus: Path
    browser: "BrowserSettings"
    n: int
    seed: int
    setup: list[Any]  # a saved draft is used again only under the same
    together: int = 1  # questions in a batch
    remote: "RemoteModel | None" = None
    trained_on: frozenset[str] = frozenset()

    def answer(
        self, questions: Sequence[str], saved: Path | None, watcher: "Watcher | None" = None
    ) -> dict[str, "Episode"]:
        """Each question's episode, as a user gets it."""
        drafts = self.drafts(questions, saved, watcher)
        return dict(zip(drafts, self.answerer.shown([*drafts.values()], watcher), strict=True))

    def drafts(
        self, questions: Sequence[str], saved: Path | None, watcher: "Watcher | None" = None
    ) -> dict[str, "Episode"]:
        """Before the check. A question that a remote server refused has none."""
        from ..data.records import Episode
        from ..data.runtime.progress import note, progress
        from ..env.browser import is_command
        from ..evaluation.answering.answerer import QUIET
        from ..policy.remote.journal import Journal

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
        if self.remote and (invalid := sum(not is_command(each) for each in commands)):
            note(f"warning: {invalid} of {len(commands)} replies of {self.name} held no command")
        return {text: each.model_copy(update={"system": self.name}) for text, each in found.items()}


def _open_run(choice: Choice, interactive: bool) -> System:
    prepare_for_models()
    from ..training import Run

    folder, policy = choice.run, choice.policy
    assert folder
    run = Run(
        folder, corpus=choice.corpus, policy=policy, interactive=interactive, check=choice.checked
    )
    n, sampler = choice.n or run.n, run.actor.sampler
    folders = map(_fingerprint, [folder / policy, folder / "reward", choice.web()])
    return System(
        run,
        f"{folder.resolve().name} {policy} best-of-{n}",
        choice.web(),
        run.actor.browser,
        n,
        choice.seed,
        setup=[*folders, sampler, n, choice.seed],
        together=max(1, sampler.batch_size // n),
        trained_on=frozenset(run.actor.policy.card.seen | run.reward_model.card.seen),
    )


def _open_rag(choice: Choice, interactive: bool) -> System:
    from ..env.webs import open_web
    from ..evaluation.answering.rag import TOGETHER, Rag
    from ..policy.checkpoint import read_card
    from ..policy.remote.client import is_remote
    from ..policy.remote.prompted import RemoteWriter

    settings, corpus, n = choice.settings(), choice.web(), choice.n or 1
    # A remote model that browses alone, unchecked, starts without torch.
    is_alone = is_remote(settings.model) and choice.model_browses and n == 1
    if choice.checked or settings.browser.reranker or not is_alone:
        prepare_for_models()
    rag = Rag(
        open_web(corpus, interactive),
        settings,
        model_browses=choice.model_browses,
        check=choice.checked,
        base_url=choice.base_url,
    )
    remote = rag.writer.model if isinstance(rag.writer, RemoteWriter) else None
    # One draft is saved before the check, whose judge may change without its being paid again.
    used = {"browser", "temperature", "max_tokens"} if is_alone else None
    setup = [
        rag.system,
        remote.address if remote else _fingerprint(Path(settings.model)),
        _fingerprint(corpus),
        settings.model_dump(mode="json", include=used, exclude={"judge"} if n == 1 else None),
        choice.seed,
    ]
    return System(
        rag,
        rag.system + f" best-of-{n}" * (n > 1),
        corpus,
        settings.browser,
        n,
        choice.seed,
        setup=setup + [n, choice.checked] * (n > 1),
        together=max(1, TOGETHER // n),
        remote=remote,
        trained_on=frozenset(() if remote else read_card(settings.model).seen),
    )


def printable(text: str) -> str:
    """Outside text, without its terminal escapes."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)


def show(text: str) -> None:
    print(printable(text))


def _lent_browser(choice: Choice) -> "BrowserSettings | None":
    from ..data.files import read_json, validate
    from ..data.records import BrowserSettings
    from ..training.pipeline.paths import RUN_FILE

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
