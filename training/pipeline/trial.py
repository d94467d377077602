"""A short trial of each training stage, which measures what the estimate can only reckon.

The models are built from their configs, so no weights are fetched. Every row is as long as the
recipe allows.
"""

import gc
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    PreTrainedTokenizerFast,
)

from ...data.records import Answer, Comparison, Episode
from ...data.runtime.progress import note
from ...data.starter_set import STARTER_PAGES
from ...policy.checkpoint import load_config
from ...policy.engine.sampler import PromptMemory, sample_turns
from ...policy.fitting.trainer import run_trainer, trainer_arguments
from ...policy.fitting.tuning import tune
from ...policy.hardware import choose_device
from ...policy.model import Policy
from ...policy.prompts import Prompt
from ...policy.rollouts import Rollout
from ...policy.turns import Turn
from ...reward.finetune import finetune
from ...reward.model import RewardModel
from ..bc import IGNORED, cloning_trainer
from ..rl.settings import PPOSettings, RLSettings
from ..rl.stage import LEARNERS
from .estimate import COMMAND_CHOICES, Plan
from .memory import FP32

STEPS = 2  # the second finds the optimizer's state in memory
END = "<|end|>"
ENDLESS = "start: /[a-z ]{4000,}/"  # no action stops before its limit


@dataclass
class Measured:
    memory: int | None  # at the peak, in bytes; None if there was not enough
    seconds: float


def measure(work: Callable[[], Any], device: torch.device) -> Measured:
    """On a GPU, memory is PyTorch's tensors. On a CPU, it is all that the process holds."""
    gc.collect()
    peak, is_over = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while True:
            is_mps = device.type == "mps"
            peak = max(peak, torch.mps.current_allocated_memory() if is_mps else _resident())
            if is_over.wait(0.02):
                return

    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    watcher, started = threading.Thread(target=watch), time.monotonic()
    watcher.start()
    try:
        work()
    except torch.OutOfMemoryError:
        return Measured(None, time.monotonic() - started)
    finally:
        is_over.set()
        watcher.join()
    peak = torch.cuda.max_memory_allocated() if device.type == "cuda" else peak
    return Measured(peak, time.monotonic() - started)


def _resident() -> int:
    """Without mapped files, which the system can take back."""
    held = psutil.Process().memory_info()
    return held.rss - getattr(held, "shared", 0)


def build_model(config: Any, loader: Any, folder: Path, device: torch.device) -> Path:
    """Saves random weights, with a tokenizer that is learned from the starter's pages."""
    bpe = ByteLevelBPETokenizer()
    pages = (each.read_text(encoding="utf-8") for each in sorted(STARTER_PAGES.rglob("*.html")))
    size = min(config.get_text_config().vocab_size, 8000)
    bpe.train_from_iterator(pages, size, show_progress=False, special_tokens=[END])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token=END, pad_token=END
    )
    tokenizer.save_pretrained(folder)
    config.get_text_config().update({"eos_token_id": 0, "pad_token_id": 0})
    with device:
        loader.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return folder


def why_not(plan: Plan, needed: int) -> str | None:
    """What stands in the way of a trial on this machine."""
    if plan.machine.ranks > 1:
        return "it runs on one rank"
    if plan.recipe.sampler.vllm_url:
        return "it samples without vLLM"
    if plan.machine.device != "cuda":
        return None if needed < psutil.virtual_memory().available else "too little memory is free"
    if not torch.cuda.is_available():
        return "there is no GPU here"
    fits = FP32 * plan.policy.parameters < torch.cuda.mem_get_info()[0]
    return None if fits else "the model alone does not fit the GPU"


def try_stages(plan: Plan) -> dict[str, Measured]:
    """By the stages' names in the estimate."""
    recipe = plan.recipe
    with TemporaryDirectory() as folder:
        trial = Trial(plan, Path(folder))
        stages: dict[str, Callable[[], None]] = {"bc": trial.bc}
        if plan.fine_tunes_reward:
            stages["reward"] = trial.reward
        for method in recipe.methods:
            stages[method] = partial(trial.improve, getattr(recipe, method))
        measured = {}
        for name, stage in stages.items():
            note(f"Trying {name}.")
            measured[name] = measure(stage, trial.device)
        return measured


class Trial:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.recipe, self.folder = plan, plan.recipe, folder
        self.device, self.random = choose_device(self.recipe.hardware), Random(0)
        config, backbone = load_config(self.recipe.model), self.recipe.reward_model
        self.model = build_model(config, AutoModelForCausalLM, folder / "policy", self.device)
        self.backbone = self.model
        if backbone:
            loader = AutoModelForSequenceClassification
            self.backbone = build_model(load_config(backbone), loader, folder / "rm", self.device)

    def bc(self) -> None:
        recipe, plan = self.recipe, self.plan
        settings = recipe.bc.model_copy(update={"epochs": 1, "accumulation_steps": 1})
        policy = Policy(self.model, recipe.hardware, train=True)
        tune(policy.model, settings, policy.bf16)
        texts = [self._tokens(plan.row) for _ in range(STEPS * settings.micro_batch_size)]
        unread = max(plan.row - plan.answer, 1)
        rows = [{"input_ids": each, "labels": [IGNORED] * unread + each[unread:]} for each in texts]
        arguments = trainer_arguments(self.folder, settings, recipe.hardware, seed=0)
        run_trainer(cloning_trainer(policy, rows, arguments), "cloning")
        policy.save(self.folder / "bc")

    def reward(self) -> None:
        recipe = self.recipe
        settings = recipe.reward.model_copy(update={"epochs": 1, "accumulation_steps": 1})
        model = RewardModel(self.backbone, recipe.hardware, train=True)
        length = max(min(self.plan.answered, model.max_tokens) - 16, 1)
        first, second = (Answer(question="Why?", answer=w * length) for w in (" the", " and"))
        pair = Comparison(question="Why?", answers=(first, second), score=1, source="rule")
        finetune(
            model, [pair] * STEPS * settings.micro_batch_size, [], settings, recipe.hardware, 0
        )

    def improve(self, settings: RLSettings) -> None:
        """One iteration, in which each episode has one command and then its answers."""
        recipe, plan = self.recipe, self.plan
        count = plan.reward_models - bool(recipe.reward_function)
        scorers = [RewardModel(self.backbone, recipe.hardware, train=True) for _ in range(count)]
        policy = Policy(self.model, recipe.hardware, train=True)
        if isinstance(settings, PPOSettings):  # or the policy would make no update
            settings = settings.model_copy(update={"value_warmup": 0})
        learner = LEARNERS[type(settings)][1](policy, settings)
        episodes = min(settings.questions * settings.samples, recipe.sampler.batch_size)
        memory, answers = PromptMemory(), 1 + settings.answer_episodes

        def turns(length: int, choices: int, each: int) -> list[Turn]:
            texts = [tuple(self._tokens(length)) for _ in range(episodes)]
            prompts = [Prompt("", ENDLESS, choices, tokens=text) for text in texts] * each
            randoms = [Random(number) for number in range(len(prompts))]
            return sample_turns(policy, prompts, randoms, recipe.sampler, memory)

        commands = turns(plan.prompt, COMMAND_CHOICES, 1)
        written = turns(plan.answer_row - plan.answer, plan.answer, answers)
        memory.trees.clear()
        episode = Episode(
            question="?", answer="Yes", steps=[], stop_reason="answer", source="model"
        )
        rollouts = [
            Rollout(episode, [*commands[at : at + 1], turn], at % episodes // settings.samples, 0)
            for at, turn in enumerate(written)
        ]
        experience, _ = learner.assess(rollouts, [self.random.random() for _ in rollouts])
        learner.learn(experience, seed=0)
        policy.save(self.folder / "rl")
        del scorers

    def _tokens(self, length: int) -> list[int]:
        return self.random.choices(range(1, 256), k=length)
