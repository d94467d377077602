"""The paper's way to train a reward model: fine-tune the whole backbone on comparisons."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer, TrainingArguments

from ..data.errors import UserError
from ..data.records import Comparison
from ..data.runtime.checkpoints import Checkpoints
from ..data.runtime.progress import note
from ..policy.fitting.log import Trackers
from ..policy.fitting.trainer import Selection, run_trainer, trainer_arguments
from ..policy.fitting.tuning import tune
from ..policy.settings import HardwareSettings
from .evaluate import accuracy
from .model import RewardModel, Windows
from .settings import RewardSettings
from .signals.weights import preference_loss

Pair = tuple[Windows, Windows, float]


class RewardTrainer(Trainer):
    """TRL's reward trainer has no soft labels, and drops an encoder's token types."""

    def compute_loss(self, model: nn.Module, inputs: Any, *_: Any, **__: Any) -> Tensor:  # type: ignore[override]
        by_answer = model(inputs["batch"]).split(inputs["windows"])
        first, second = torch.stack([each.mean() for each in by_answer]).chunk(2)
        return preference_loss(first, second, inputs["scores"])


def encode_pairs(model: RewardModel, comparisons: Sequence[Comparison]) -> list[Pair]:
    """A pair that reads the same on both sides teaches nothing."""
    pairs = [
        (model.windows(each.answers[0]), model.windows(each.answers[1]), each.score)
        for each in comparisons
    ]
    distinct = [pair for pair in pairs if pair[0] != pair[1]]
    if identical := len(pairs) - len(distinct):
        note(f"Left out {identical} comparison(s) with identical sides.")
    if long := sum(len(first) + len(second) > 2 for first, second, _ in distinct):
        note(
            f"{long} comparison(s) with an answer over {model.max_tokens} tokens: read in windows."
        )
    return distinct


def finetune(
    model: RewardModel,
    training: Sequence[Comparison],
    validation: Sequence[Comparison],
    settings: RewardSettings,
    hardware: HardwareSettings,
    seed: int,
    checkpoints: Checkpoints | None = None,
    trackers: Trackers | None = None,
) -> list[dict[str, float]]:
    """Trains `model` in place, and returns the curves."""
    if not (pairs := encode_pairs(model, training)):
        raise UserError("no comparisons to train on: in each, both sides read the same")

    def collate(rows: list[Pair]) -> dict[str, Any]:
        firsts, seconds, scores = zip(*rows, strict=True)
        return {
            "batch": model.collate([row for each in firsts + seconds for row in each]),
            "windows": [len(each) for each in firsts + seconds],
            "scores": torch.tensor(scores),
        }

    tune(model.model, settings, bf16=False)
    model.output_layers().requires_grad_(True)
    selection = Selection(
        model,
        "validation_accuracy",
        lambda: accuracy(model, validation),
        checks_per_epoch=settings.checks_per_epoch,
        patience=settings.patience,
        ema_decay=settings.ema_decay,
    )
    with tempfile.TemporaryDirectory() as unused:
        trainer = RewardTrainer(
            model=model,
            args=TrainingArguments(**trainer_arguments(Path(unused), settings, hardware, seed)),
            train_dataset=pairs,  # type: ignore[arg-type]
            data_collator=collate,
        )
        return run_trainer(
            trainer, "reward model", selection=selection, checkpoints=checkpoints, trackers=trackers
        )
