"""Running a transformers `Trainer` as a stage: progress, averaged weights and early stopping."""

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainerState, TrainingArguments

from ..data.files import write_text
from ..data.progress import progress
from .hardware import choose_device, uses_bf16
from .settings import HardwareSettings, TrainerSettings

LOG = "log.jsonl"
# TRL turns this on by default, and transformers 5.23 renamed it.
CHECKPOINTING = (
    "activation_checkpointing"
    if hasattr(TrainingArguments, "activation_checkpointing")
    else "gradient_checkpointing"
)


def trainer_arguments(
    folder: Path, settings: TrainerSettings, hardware: HardwareSettings, seed: int
) -> dict[str, Any]:
    return {
        "output_dir": str(folder),
        "num_train_epochs": settings.epochs,
        "learning_rate": settings.learning_rate,
        "per_device_train_batch_size": settings.micro_batch_size,
        "gradient_accumulation_steps": settings.accumulation_steps,
        "warmup_steps": 2,
        "seed": seed,
        "use_cpu": choose_device(hardware).type == "cpu",
        "bf16": uses_bf16(hardware),
        CHECKPOINTING: False,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
        "logging_steps": 0.04,  # of all steps
        "save_strategy": "no",
        "disable_tqdm": True,
        "report_to": "none",
    }


class ProgressBar(TrainerCallback):
    def __init__(self, label: str) -> None:
        self.label = label

    def on_train_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self.bar = progress(self.label, total=state.max_steps)

    def on_step_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self.bar.update()

    def on_train_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self.bar.close()


class Selection(TrainerCallback):
    """Watches a validation figure, and decides which weights the model ends with.

    With `ema_decay`, a moving average of the weights is what is measured and kept, as in the
    paper. With `patience`, training stops after that many checks without a gain, and the best
    check is kept. `measure` gives None if there is nothing to validate on.
    """

    def __init__(
        self,
        model: nn.Module,
        name: str,
        measure: Callable[[], float | None],
        *,
        checks_per_epoch: int = 1,
        patience: int | None = None,
        ema_decay: float = 0,
    ) -> None:
        self.weights = [each for each in model.parameters() if each.requires_grad]
        self.name, self.measure, self.checks_per_epoch = name, measure, checks_per_epoch
        self.patience, self.ema_decay = patience, ema_decay
        self.average: list[Tensor] | None = None
        self.best: list[Tensor] | None = None
        self.best_value, self.checks, self.checks_since_gain = -math.inf, 0, 0
        self.log: list[dict[str, float]] = []

    def on_train_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if self.ema_decay:
            self.average = [each.detach().clone() for each in self.weights]
        self._record(state)

    def on_step_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if self.average:
            # The decay starts low, or a short run would end near its first weights.
            decay = min(self.ema_decay, state.global_step / (state.global_step + 9))
            for mean, weight in zip(self.average, self.weights, strict=True):
                mean.lerp_(weight.detach(), 1 - decay)
        due = state.global_step * self.checks_per_epoch * state.num_train_epochs // state.max_steps
        if due > self.checks:
            self.checks = due
            self._swap_average()
            self._check(state, control)
            self._swap_average()

    def on_train_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        with torch.no_grad():
            for weight, kept in zip(self.weights, self.best or self.average or (), strict=False):
                weight.copy_(kept)

    def _check(self, state: TrainerState, control: Any) -> None:
        value = self._record(state)
        if value is None or self.patience is None:
            return
        self.checks_since_gain = 0 if value > self.best_value else self.checks_since_gain + 1
        if value >= self.best_value:
            self.best_value = value
            self.best = [each.detach().to("cpu", copy=True) for each in self.weights]
        if self.checks_since_gain >= self.patience:
            control.should_training_stop = True

    def _record(self, state: TrainerState) -> float | None:
        if (value := self.measure()) is not None:
            self.log.append({"step": state.global_step, self.name: value})
        return value

    @torch.no_grad()
    def _swap_average(self) -> None:
        for weight, mean in zip(self.weights, self.average or (), strict=False):
            current = weight.clone()
            weight.copy_(mean)
            mean.copy_(current)


def run_trainer(trainer: Trainer, label: str) -> list[dict[str, float]]:
    """Trains, and returns the loss curve."""
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(ProgressBar(label))
    trainer.train()
    rows = trainer.state.log_history
    return [{"step": row["step"], "loss": row["loss"]} for row in rows if "loss" in row]


def write_log(folder: Path, rows: Iterable[dict[str, float]]) -> None:
    write_text(folder / LOG, "".join(json.dumps(row) + "\n" for row in rows))
