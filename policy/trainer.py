"""Running a transformers `Trainer` as a stage: our progress bar, and a log on disk."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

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


def run_trainer(trainer: Trainer, label: str) -> list[dict[str, float]]:
    """Trains, and returns the loss curve."""
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(ProgressBar(label))
    trainer.train()
    rows = trainer.state.log_history
    return [{"step": row["step"], "loss": row["loss"]} for row in rows if "loss" in row]


def write_log(folder: Path, rows: Iterable[dict[str, float]]) -> None:
    write_text(folder / LOG, "".join(json.dumps(row) + "\n" for row in rows))
