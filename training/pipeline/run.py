"""A run's folder, and answering new questions with the models in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ...data.errors import UserError
from ...data.files import read_json, validate, write_text
from ...data.records import Episode, Record
from ...env.webs import open_web
from ...evaluation.answering.answerer import Answerer, Pool, Watcher
from ...evaluation.judges import load_judge
from ...policy.model import Policy
from ...policy.rollouts import Actor
from ...reward.model import RewardModel
from ...reward.selection import highest_reward, with_rewards
from ..rl.settings import Method
from .paths import RUN_FILE, check_run
from .recipe import Recipe
from .threshold import read_threshold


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


class Run(Answerer):
    """A trained run. By default it is the paper's best system: best-of-n over the cloned policy.

    With `interactive`, a person is waiting: a live web reports an outage within seconds.
    With `check`, each sentence of an answer is checked against its quote.
    """

    def __init__(
        self,
        folder: Path,
        *,
        corpus: Path | None = None,
        policy: Literal["bc"] | Method = "bc",
        interactive: bool = False,
        check: bool = True,
    ) -> None:
        self.recipe = read_recipe(folder)
        check_run(folder, policy, "reward")
        self.web = open_web(corpus or folder / "corpus", interactive)
        # A run may be used on another machine than the one that trained it.
        hardware = self.recipe.hardware.model_copy(update={"device": "auto"})
        model = Policy(folder / policy, hardware)
        browser = model.card.browser or self.recipe.browser
        self.system, self.n = policy, self.recipe.evaluation.n
        self.judge = load_judge(self.recipe.rag.judge, strict=True) if check else None
        self.threshold = read_threshold(self.recipe, folder)
        self.actor = Actor(model, self.web, browser, self.recipe.sampler)
        self.reward_model = RewardModel(folder / "reward", hardware)

    def draft(self, questions: Sequence[str], n: int, seed: int, watcher: Watcher) -> list[Pool]:
        pools: list[list[Episode]] = [[] for _ in questions]
        named = {"system": f"{self.system} best-of-{n}"}
        for rollout in self.actor.roll_out(questions, n, seed, watch=watcher.step):
            pools[rollout.group].append(rollout.episode.model_copy(update=named))
        watcher.phase("scoring")
        scored = with_rewards(self.reward_model, pools)
        return [Pool(pool, pool.index(highest_reward(pool))) for pool in scored]
