"""A run's folder, and answering new questions with the models in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..data.errors import UserError
from ..data.files import read_json, validate, write_text
from ..data.records import Episode, Record
from ..env.webs import open_web
from ..policy.model import Policy
from ..policy.rollouts import Actor
from ..reward.model import RewardModel
from ..reward.selection import best_of_n
from .recipe import Recipe
from .rl_settings import Method
from .run_folder import RUN_FILE, check_run


class RunFile(Record):
    recipe: Recipe


def start_run(folder: Path, recipe: Recipe) -> None:
    """Other settings redo some stages, but a slip of the hand must not replace a whole run."""
    if any(folder.glob("bc*")) and (folder / RUN_FILE).is_file():
        if _subject(read_recipe(folder)) != _subject(recipe):
            raise UserError(
                f"{folder} holds a run on another corpus or model; choose another --out"
            )
    elif folder.exists() and not (folder / RUN_FILE).is_file() and any(folder.iterdir()):
        raise UserError(f"{folder} exists and is not a run; choose a new or empty folder")
    write_text(folder / RUN_FILE, RunFile(recipe=recipe).model_dump_json(indent=2) + "\n")


def _subject(recipe: Recipe) -> list[str]:
    """Last names only, so that the data may move."""
    return [
        Path(each).name
        for each in (recipe.model, *sorted(recipe.data.corpus or recipe.data.answers))
    ]


def read_recipe(folder: Path) -> Recipe:
    check_run(folder)
    path = folder / RUN_FILE
    return validate(RunFile, read_json(path), str(path)).recipe


class Run:
    """A trained run. By default it is the paper's best system: best-of-n over the cloned policy.

    With `interactive`, a person is waiting: a live web reports an outage within seconds.
    """

    def __init__(
        self,
        folder: Path,
        *,
        corpus: Path | None = None,
        policy: Literal["bc"] | Method = "bc",
        interactive: bool = False,
    ) -> None:
        self.recipe = read_recipe(folder)
        check_run(folder, policy, "reward")
        web = open_web(corpus or folder / "corpus", interactive)
        # A run may be used on another machine than the one that trained it.
        hardware = self.recipe.hardware.model_copy(update={"device": "auto"})
        model = Policy(folder / policy, hardware)
        browser = model.card.browser or self.recipe.browser
        self.system = policy
        self.actor = Actor(model, web, browser, self.recipe.sampler)
        self.reward_model = RewardModel(folder / "reward", hardware)

    def answer(
        self, questions: Sequence[str], n: int | None = None, seed: int = 0
    ) -> list[Episode]:
        """The best of `n` episodes for each question. Its `answer` is empty if none found one."""
        n = n or self.recipe.evaluation.n
        system = f"{self.system} best-of-{n}"
        best = best_of_n(self.reward_model, self.actor.sample(questions, n, seed))
        return [episode.model_copy(update={"system": system}) for episode in best]
