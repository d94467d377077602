"""Training the reward model on comparisons."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from transformers import Trainer, TrainerCallback, TrainerState, TrainingArguments, set_seed

from ..data.errors import UserError
from ..data.files import read_records
from ..data.progress import note
from ..data.records import Comparison
from ..data.splits import question_id
from ..data.stage import run_stage
from ..policy.checkpoint import as_input
from ..policy.settings import HardwareSettings, TrainerSettings
from ..policy.trainer import run_trainer, trainer_arguments, write_log
from .model import Encoded, RewardModel

Pair = tuple[Encoded, Encoded, float]


class RewardSettings(TrainerSettings):
    epochs: int = Field(default=1, ge=1)
    learning_rate: float = Field(default=2e-5, gt=0)
    validation_share: float = Field(default=0.1, ge=0, lt=1)  # of questions


def preference_loss(first: Tensor, second: Tensor, scores: Tensor) -> Tensor:
    """The paper's cross-entropy. Only a score's sign counts, and a tie is a soft label of 0.5."""
    return nn.functional.binary_cross_entropy_with_logits(first - second, (scores.sign() + 1) / 2)


def accuracy(model: RewardModel, comparisons: Sequence[Comparison]) -> float:
    """Over decisive pairs. Equal scores count as half right."""
    decisive = [each for each in comparisons if each.score]
    scores = torch.tensor(model.score([answer for each in decisive for answer in each.answers]))
    agreement = (scores[::2] - scores[1::2]) * torch.tensor([each.score for each in decisive])
    return ((agreement.sign() + 1) / 2).mean().item()


class RewardTrainer(Trainer):
    """TRL's reward trainer has no soft labels, and drops an encoder's token types."""

    def compute_loss(self, model: nn.Module, inputs: Any, *_: Any, **__: Any) -> Tensor:  # type: ignore[override]
        first, second = model(inputs["batch"]).chunk(2)
        return preference_loss(first, second, inputs["scores"])


class Validation(TrainerCallback):
    """Accuracy on held-out questions, before training and after each epoch."""

    def __init__(self, model: RewardModel, comparisons: Sequence[Comparison]) -> None:
        self.model, self.comparisons = model, comparisons
        self.log: list[dict[str, float]] = []

    def on_epoch_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if any(each.score for each in self.comparisons):
            value = accuracy(self.model, self.comparisons)
            self.log.append({"step": state.global_step, "validation_accuracy": value})

    on_train_begin = on_epoch_end


def encode_pairs(model: RewardModel, comparisons: Sequence[Comparison]) -> list[Pair]:
    """A pair whose answers were cut, or that reads the same on both sides, teaches nothing."""
    pairs = [(*map(model.encode, each.answers), each.score) for each in comparisons]
    whole = [
        (first, second, score) for first, second, score in pairs if first.whole and second.whole
    ]
    distinct = [pair for pair in whole if pair[0] != pair[1]]
    if len(distinct) < len(pairs):
        note(
            f"Left out {len(pairs) - len(whole)} comparison(s) with an answer over "
            f"{model.max_tokens} tokens, and {len(whole) - len(distinct)} with identical sides."
        )
    return distinct


def train_reward(
    comparisons: Path,
    model: str | Path,
    out: Path,
    *,
    settings: RewardSettings | None = None,
    hardware: HardwareSettings | None = None,
    seed: int = 0,
) -> None:
    """Trains a reward model from `model`, a cloned policy or any other backbone, into `out`."""
    settings, hardware = settings or RewardSettings(), hardware or HardwareSettings()

    def work(folder: Path) -> None:
        training, validation = _split(read_records(comparisons, Comparison), settings)
        reward_model = load_backbone(model, hardware, seed)
        pairs = encode_pairs(reward_model, training)
        if not pairs:
            raise UserError(f"{comparisons}: no comparisons to train on")
        questions = [each.question for each in training]
        reward_model.card.warn_of_overlap(questions, model)

        def collate(rows: list[Pair]) -> dict[str, Any]:
            firsts, seconds, scores = zip(*rows, strict=True)
            return {"batch": reward_model.collate(firsts + seconds), "scores": torch.tensor(scores)}

        checks = Validation(reward_model, validation)
        trainer = RewardTrainer(
            model=reward_model,
            args=TrainingArguments(**trainer_arguments(folder, settings, hardware, seed)),
            train_dataset=pairs,  # type: ignore[arg-type]
            data_collator=collate,
            callbacks=[checks],
        )
        log = run_trainer(trainer, "reward model") + checks.log
        write_log(folder, sorted(log, key=lambda row: row["step"]))
        reward_model.card = reward_model.card.having_seen("reward", questions)
        reward_model.save(folder)

    name, folders = as_input(model)
    config = {"model": name, "reward": settings, "hardware": hardware, "seed": seed}
    run_stage(out, config, [comparisons, *folders], work)


def load_backbone(model: str | Path, hardware: HardwareSettings, seed: int) -> RewardModel:
    """The reward model before its training. A backbone with no such head gets a random one."""
    set_seed(seed)
    return RewardModel(model, hardware, train=True)


def _split(
    comparisons: list[Comparison], settings: RewardSettings
) -> tuple[list[Comparison], list[Comparison]]:
    """By a hash of the question, so that new comparisons move no old one."""
    training, validation = [], []
    for each in comparisons:
        # The id's end, as the pipeline picks its questions by their ids' starts.
        point = int(question_id(each.question)[-8:], 16) / 16**8
        (validation if point < settings.validation_share else training).append(each)
    return training, validation
