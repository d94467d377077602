"""Answering new questions with the models in a run's folder."""

from pathlib import Path
from typing import Literal

from ...data.records import BrowserSettings
from ...env.webs import open_web
from ...policy.checkpoint import read_card
from ...policy.settings import HardwareSettings, SamplerSettings
from ...reward.model import RewardModel
from ..rl.settings import Method
from ..trained import Checkpoint
from .paths import RunPaths
from .run_file import answering_hardware, read_recipe
from .threshold import read_threshold


class Run(Checkpoint):
    """A trained run. By default it is the paper's best system: best-of-n over the cloned policy.

    With `interactive`, a person is waiting: a live web reports an outage within seconds.
    With `check`, each sentence of an answer is checked against its quote.
    `reward`, `browser`, `sampler`, `judge` and `hardware` take the place of the run's own.
    """

    reward_model: RewardModel  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(
        self,
        folder: Path,
        *,
        corpus: Path | None = None,
        policy: Literal["bc"] | Method = "bc",
        interactive: bool = False,
        check: bool = True,
        reward: str | Path | None = None,
        browser: BrowserSettings | None = None,
        sampler: SamplerSettings | None = None,
        judge: str | None = None,
        hardware: HardwareSettings | None = None,
    ) -> None:
        run, recipe = RunPaths(folder), read_recipe(folder)
        run.check(policy, "reward")
        super().__init__(
            run.model(policy),
            open_web(corpus or run.corpus, interactive),
            reward or run.reward,
            browser=browser or read_card(run.model(policy)).browser or recipe.browser,
            sampler=sampler or recipe.sampler,
            judge=(judge or recipe.rag.judge) if check else None,
            hardware=hardware or answering_hardware(recipe),
        )
        self.recipe, self.system, self.n = recipe, policy, recipe.evaluation.n
        self.threshold = read_threshold(recipe, run)
