"""The reinforcement-learning stage: PPO from a cloned policy, against a reward model."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean

from safetensors.torch import save_file
from transformers import set_seed

from ..data.progress import progress
from ..data.questions import read_questions
from ..data.records import BrowserSettings
from ..data.stage import run_stage
from ..env.web import WebUnavailable
from ..env.webs import open_web, web_as_input
from ..policy.checkpoint import as_input, read_card
from ..policy.model import Policy
from ..policy.rollouts import Actor
from ..policy.settings import HardwareSettings, SamplerSettings
from ..policy.trainer import write_log
from ..reward.model import RewardModel
from ..reward.selection import score_answered
from .ppo import PPO, PPOSettings
from .stopped import StoppedPPO

VALUE_WEIGHTS = "value.safetensors"


def train_ppo(
    questions: Path,
    model: str | Path,
    reward: str | Path,
    corpus: Path,
    out: Path,
    *,
    validation: Path | None = None,
    settings: PPOSettings | None = None,
    browser: BrowserSettings | None = None,
    sampler: SamplerSettings | None = None,
    hardware: HardwareSettings | None = None,
    seed: int = 0,
) -> None:
    """Trains `model` into `out`. The browser and the sampler default to those it was cloned with.

    With `validation` questions the best checkpoint on them is kept, and otherwise the last.
    If a live web stops the work, the same call goes on from the last whole iteration.
    """
    card = read_card(model)
    settings, hardware = settings or PPOSettings(), hardware or HardwareSettings()
    browser = browser or card.browser or BrowserSettings()
    sampler = sampler or card.sampler or SamplerSettings()

    def work(folder: Path) -> None:
        texts = [each.question for each in read_questions(questions)]
        held_out = [each.question for each in read_questions(validation)] if validation else []
        web, reward_model = open_web(corpus), RewardModel(reward, hardware)
        card.warn_of_overlap(texts, model)
        reward_model.card.warn_of_overlap(texts, reward)
        set_seed(seed)
        policy, reference = (Policy(model, hardware, train=True) for _ in range(2))
        policy.card = card.model_copy(update={"browser": browser, "sampler": sampler})
        scorer = partial(score_answered, reward_model)
        ppo = PPO(Actor(policy, web, browser, sampler), reference, scorer, settings)

        stopped = StoppedPPO(out, [config, texts, held_out], [*web_files, *models])
        stream, (log, best) = _shuffled_forever(texts, seed), stopped.restore(ppo, folder)
        try:
            for step in progress("PPO", range(1, settings.iterations + 1)):
                batch = list(islice(stream, settings.questions))
                if step > len(log):
                    log.append({"step": step} | ppo.iterate(batch, f"{seed} {step}"))
                policy.card = policy.card.having_seen("ppo", batch)
                is_due = bool(held_out) and step % settings.validate_every == 0
                if step == settings.iterations or (is_due and step == len(log)):
                    result = _validate(ppo, held_out[: settings.validation_questions], seed)
                    log[-1] |= result
                    if best is None or tuple(result.values()) >= best:
                        best = tuple(result.values())
                        policy.save(folder)
                        save_file(ppo.value.state_dict(), folder / VALUE_WEIGHTS)
                write_log(folder, log)
        except WebUnavailable as error:
            if not log:
                raise
            stopped.save(ppo, folder, log, best)
            kept = f"{len(log)} iteration(s) are saved, and the same command goes on from there"
            raise WebUnavailable(f"{error} ({kept})") from None
        stopped.discard()

    (name, folders), (reward_name, reward_folders) = as_input(model), as_input(reward)
    (web_name, web_files), models = web_as_input(corpus), [*folders, *reward_folders]
    config = web_name | {
        "model": name,
        "reward_model": reward_name,
        "ppo": settings,
        "browser": browser,
        "sampler": sampler,
        "hardware": hardware,
        "seed": seed,
    }
    files = [questions, *([validation] if validation else [])]
    run_stage(out, config, [*files, *web_files, *models], work)


def _shuffled_forever(questions: Sequence[str], seed: int) -> Iterator[str]:
    random = Random(seed)
    while True:
        yield from random.sample(questions, len(questions))


def _validate(ppo: PPO, questions: Sequence[str], seed: int) -> dict[str, float]:
    """In order of importance: answering more questions comes before a higher reward."""
    if not questions:
        return {}
    episodes = [rollout.episode for rollout in ppo.actor.roll_out(questions, 1, seed)]
    scores = [score for score in ppo.scorer(episodes) if score is not None]
    result = {"validation_answered": len(scores) / len(episodes)}
    return result | ({"validation_reward": fmean(scores)} if scores else {})
