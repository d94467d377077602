"""The stage that improves a cloned policy against a reward: by PPO, by GRPO or on winners."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from transformers import set_seed

from ...data.errors import UserError
from ...data.importers.questions import read_questions
from ...data.records import BrowserSettings
from ...data.runtime.checkpoints import Checkpoints, RuntimeSettings
from ...data.runtime.progress import note
from ...data.runtime.ranks import is_main, world_size
from ...data.runtime.stage import mark_stale, run_stage
from ...data.splits import question_id
from ...env.browser import check_parts
from ...env.webs import open_web, web_as_input
from ...evaluation.report.page import write_episodes_page
from ...policy.checkpoint import as_input
from ...policy.fitting.log import Trackers
from ...policy.fitting.tuning import unsharded
from ...policy.hardware import is_sharded
from ...policy.model import Policy
from ...policy.rollouts import Actor
from ...policy.settings import HardwareSettings, SamplerSettings
from ..pipeline.run_file import trained_card
from .episode_log import read_iterations
from .grpo import GRPO
from .learner import Learner
from .loop import Loop, Sources, Task
from .parts import ESTIMATORS, LOSSES
from .ppo import PPO
from .rejection_sampling import Winners
from .rewards import RewardSource, load_reward, reward_as_input, reward_values
from .settings import GRPOSettings, PPOSettings, RLSettings, WinnersSettings

VALUE_WEIGHTS = "value.safetensors"
LEARNERS: dict[type[RLSettings], tuple[str, type[Learner[Any]]]] = {
    PPOSettings: ("ppo", PPO),
    GRPOSettings: ("grpo", GRPO),
    WinnersSettings: ("winners", Winners),
}


def train_rl(
    questions: Path | Sequence[tuple[Path, float]],
    model: str | Path,
    reward: RewardSource,
    corpus: Path,
    out: Path,
    *,
    settings: PPOSettings | GRPOSettings | WinnersSettings | None = None,
    validation: Path | None = None,
    validation_reward: RewardSource | None = None,
    exclude: Sequence[Path] = (),
    browser: BrowserSettings | None = None,
    sampler: SamplerSettings | None = None,
    hardware: HardwareSettings | None = None,
    runtime: RuntimeSettings | None = None,
    seed: int = 0,
    force: bool = False,
) -> None:
    """Trains `model` into `out`, by the method that `settings` is for (by default, PPO).

    Args:
        questions: a file, or several with the weights to mix them by.
        reward: a reward model, or a function of an episode and its question.
        validation: questions on which the best weights are chosen. Without them, the last are kept.
        validation_reward: a second reward, which is logged and makes that choice.
        exclude: files of questions that are never trained on.
        browser, sampler: by default, those that the model was cloned with.
        force: train again, even if the stage seems up to date.
    """
    card, trackers = trained_card(model), Trackers(out, runtime)
    settings, hardware = settings or PPOSettings(), hardware or HardwareSettings()
    browser = browser or card.browser or BrowserSettings()
    sampler = sampler or card.sampler or SamplerSettings()
    method, make_learner = LEARNERS[type(settings)]
    sources = [(questions, 1.0)] if isinstance(questions, Path) else list(questions)
    rewards = [each for each in (reward, validation_reward) if each]
    check_rl(method, settings, browser)

    def work(folder: Path) -> None:
        mixed, web = _read_sources(sources, exclude), open_web(corpus)
        texts = [each.question for pool, _ in mixed for each in pool]
        card.warn_of_overlap(texts, model)
        trained_against, *others = (load_reward(each, hardware, texts) for each in rewards)
        held_out = read_questions(validation) if validation else ()
        task = Task(mixed, trained_against, held_out, *others)
        set_seed(seed)
        policy = Policy(model, hardware, train=True)
        learner = make_learner(policy, settings)
        # Ranks sample at their own pace, which shards of a model cannot.
        needs_copy = is_sharded() and not sampler.vllm_url
        actor = Actor(Policy(model, hardware) if needs_copy else policy, web, browser, sampler)
        seen = Loop(learner, actor, task, seed).run(folder, Checkpoints(folder, runtime), trackers)
        trained = card.having_seen(method, (each.question for each in seen))
        policy.card = trained.model_copy(update={"browser": browser, "sampler": sampler})
        policy.save(folder)
        if value := learner.optimizers.get("value"):
            weights = {name: unsharded(each).cpu() for name, each in value.weights.items()}
            if is_main():
                save_file(weights, folder / VALUE_WEIGHTS)
        if is_main():
            write_episodes_page(folder, method, read_iterations(folder))

    names, models = zip(as_input(model), *map(reward_as_input, rewards), strict=True)
    web_name, web_files = web_as_input(corpus)
    config = (
        web_name
        | reward_values(*rewards)
        | {
            "models": names,
            "weights": [weight for _, weight in sources],
            method: _as_config(settings),
            "browser": browser,
            "sampler": sampler,
            "hardware": hardware,
            "seed": seed,
        }
    )
    files = [
        *(path for path, _ in sources),
        *([validation] if validation else []),
        *exclude,
        *web_files,
    ]
    files += [path for each in models for path in each]
    if force:
        mark_stale(out)
    run_stage(out, config, files, work, on_all_ranks=True)


def _as_config(settings: RLSettings) -> dict[str, Any]:
    """Stored stages may lack these two, and stay up to date while they are at their defaults."""
    changed = settings.model_dump(exclude_defaults=True)
    return settings.model_dump(mode="json", exclude={"branch_baseline", "scale"} - changed.keys())


def _read_sources(sources: Sequence[tuple[Path, float]], exclude: Sequence[Path]) -> Sources:
    if not any(weight for _, weight in sources) or not all(0 <= w < math.inf for _, w in sources):
        raise UserError("weights must be 0 or more, and not all 0")
    barred = {question_id(each.question) for path in exclude for each in read_questions(path)}
    pools = []
    for path, weight in sources:
        rows = read_questions(path)
        if not (kept := [each for each in rows if question_id(each.question) not in barred]):
            raise UserError(f"{path}: all of its questions are held out")
        if len(kept) < len(rows):
            note(f"{path}: left out {len(rows) - len(kept)} held-out question(s).")
        pools.append((kept, weight))
    return pools


def check_rl(method: str, settings: RLSettings, browser: BrowserSettings) -> None:
    """Finds the mistakes that would otherwise show only after the models have loaded."""
    check_parts(browser)
    for parts, setting in ((ESTIMATORS, "advantage"), (LOSSES, "loss")):
        if name := getattr(settings, setting, None):
            parts[name]
    if settings.questions < world_size():
        raise UserError(f"{method}.questions must be at least {world_size()}: one for each rank")
    if settings.answer_episodes == 1:
        raise UserError(f"{method}.answer_episodes must be 0, or 2 or more to compare")
    if (settings.min_actions or 0) > browser.max_actions:
        raise UserError(f"{method}.min_actions is over browser.max_actions, {browser.max_actions}")
