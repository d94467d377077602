"""A trained policy as a system that answers: alone, or as best-of-n under a reward model."""

from collections.abc import Sequence
from pathlib import Path

from ..data.records import BrowserSettings, Episode
from ..env.web import Web
from ..env.webs import open_web
from ..evaluation.answering.answerer import Answerer, Pool, Watcher
from ..evaluation.judges import DEFAULT_JUDGE, load_judge
from ..policy.model import Policy
from ..policy.rollouts import Actor
from ..policy.settings import HardwareSettings, SamplerSettings
from ..reward.model import RewardModel
from ..reward.selection import highest_reward, with_rewards
from .pipeline.run_file import trained_card


class Checkpoint(Answerer):
    """A policy's folder or hub name. By default it browses and samples as it was trained to.

    Of several drafts it takes the one with the highest `reward`. Without a reward model it takes
    the one with most sentences that pass the check. A `judge` of None turns the check off.
    """

    def __init__(
        self,
        model: str | Path,
        web: Web | Path | str,
        reward: str | Path | None = None,
        *,
        browser: BrowserSettings | None = None,
        sampler: SamplerSettings | None = None,
        judge: str | None = DEFAULT_JUDGE,
        hardware: HardwareSettings | None = None,
    ) -> None:
        self.web = open_web(web) if isinstance(web, Path | str) else web
        self.system, self.n = Path(model).resolve().name, 1
        card = trained_card(model)
        browser = browser or card.browser or BrowserSettings()
        sampler = sampler or card.sampler or SamplerSettings()
        # A short answer is no sentence, and its grammar has already held it to its quote.
        self.judge = load_judge(judge, strict=True) if judge and not sampler.short_answers else None
        self.actor = Actor(Policy(model, hardware), self.web, browser, sampler)
        self.reward_model = RewardModel(reward, hardware) if reward else None

    @property
    def trained_on(self) -> frozenset[str]:
        """The ids of the questions that its models have seen."""
        models = filter(None, (self.actor.policy, self.reward_model))
        return frozenset(each for model in models for each in model.card.seen)

    def draft(self, questions: Sequence[str], n: int, seed: int, watcher: Watcher) -> list[Pool]:
        pools: list[list[Episode]] = [[] for _ in questions]
        named = {"system": f"{self.system} best-of-{n}"}
        for rollout in self.actor.roll_out(questions, n, seed, watch=watcher.step):
            pools[rollout.group].append(rollout.episode.model_copy(update=named))
        watcher.phase("scoring")
        if not self.reward_model:
            return [Pool(pool, self._best_supported(pool)) for pool in pools]
        scored = with_rewards(self.reward_model, pools)
        return [Pool(pool, pool.index(highest_reward(pool))) for pool in scored]

    def _best_supported(self, pool: list[Episode]) -> int:
        merits = [
            (bool(each.answer), sum(not sentence.fault for sentence in each.checked or []))
            for each in (self.shown(pool) if len(pool) > 1 else pool)
        ]
        return merits.index(max(merits))
