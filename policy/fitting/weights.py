"""The weights that training ends with, and saving tensors that may be sharded."""

import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.distributed.checkpoint.api import CheckpointException
from torch.distributed.checkpoint.state_dict_loader import load
from torch.distributed.checkpoint.state_dict_saver import save

from ...data.errors import UserError
from ...data.files import read_json, write_text
from ...data.runtime.progress import note
from ...data.runtime.ranks import is_main

MAX_BAD_GRADIENTS = 3  # in a row


class KeptWeights:
    """A moving average of the weights, as in the paper, and a copy of the best so far."""

    def __init__(self, weights: dict[str, Tensor], ema_decay: float, keeps_best: bool) -> None:
        self.weights = {name: each.detach() for name, each in weights.items()}
        self.ema_decay = ema_decay
        self.average = self._copy() if ema_decay else {}
        self.best = self._copy() if keeps_best else {}

    def update(self, step: int) -> None:
        # The decay starts low, or a short run would end near its first weights.
        decay = min(self.ema_decay, step / (step + 9))
        for name, mean in self.average.items():
            mean.lerp_(self.weights[name], 1 - decay)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """In here, the model has the average in place of its own weights."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def mark_best(self) -> None:
        for name, best in self.best.items():
            best.copy_(self.weights[name])

    def finish(self, with_best: bool) -> None:
        for name, kept in ((with_best and self.best) or self.average).items():
            self.weights[name].copy_(kept)

    def tensors(self) -> dict[str, Any]:
        return {"average": self.average, "best": self.best}

    def _copy(self) -> dict[str, Tensor]:
        return {name: each.clone() for name, each in self.weights.items()}

    def _swap(self) -> None:
        for name, mean in self.average.items():
            current = self.weights[name].clone()
            self.weights[name].copy_(mean)
            mean.copy_(current)


class GradientGuard:
    """One bad gradient is skipped. Several in a row end the run."""

    def __init__(self) -> None:
        self.in_a_row = 0

    def accepts(self, norm: Tensor) -> bool:
        self.in_a_row = 0 if norm.isfinite() else self.in_a_row + 1
        if self.in_a_row >= MAX_BAD_GRADIENTS:
            raise UserError("the gradients keep being non-finite; lower the learning rate")
        if self.in_a_row:
            note("warning: skipped a gradient that was not finite")
        return not self.in_a_row


def save_state(folder: Path, tensors: dict[str, Any], facts: dict[str, Any]) -> None:
    """Each rank writes its own shards, and any number of ranks can read them back."""
    _transfer(save, "save", folder, tensors)
    if is_main():
        write_text(folder / "facts.json", json.dumps(facts))


def load_state(folder: Path, tensors: dict[str, Any]) -> dict[str, Any]:
    """Fills `tensors` in place, and returns the facts. A missing tensor is an error."""
    _transfer(load, "load", folder, tensors)
    return read_json(folder / "facts.json")


def _transfer(move: Callable[..., Any], verb: str, folder: Path, tensors: dict[str, Any]) -> None:
    if not (tensors := {name: each for name, each in tensors.items() if each}):
        return
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():  # of a single process
            move(tensors, checkpoint_id=folder)
    except CheckpointException as error:
        cause = str(next(iter(error.failures.values()))[0]).split("\n")[0]
        raise UserError(f"cannot {verb} the checkpoint {folder} ({cause})") from None
