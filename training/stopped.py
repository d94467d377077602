"""PPO's state when a live web stopped it, kept beside the stage until the stage is done."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..data.files import replacing
from ..data.progress import note
from ..data.stage import MANIFEST, read_manifest
from ..policy.journal import digest
from .ppo import PPO

FORMAT_VERSION = 1

Log = list[dict[str, float]]
Best = tuple[float, ...] | None


class StoppedPPO:
    """A state that was saved under another `setup`, or with other `folders`, is not used."""

    def __init__(self, out: Path, setup: Any, folders: Sequence[Path]) -> None:
        names = [
            read_manifest(each)["id"] if (each / MANIFEST).is_file() else str(each.resolve())
            for each in folders
        ]
        self._out, self._setup = out, digest([FORMAT_VERSION, setup, names])
        self._folder = out.resolve().with_name(f".{out.resolve().name}.stopped")
        self._state, self._checkpoint = self._folder / "state.pt", self._folder / "checkpoint"

    def save(self, ppo: PPO, checkpoint: Path, log: Log, best: Best) -> None:
        shutil.copytree(checkpoint, self._checkpoint, dirs_exist_ok=True)
        parts = [each.state_dict() for each in _parts(ppo)]
        with replacing(self._state) as scratch:
            torch.save({"setup": self._setup, "parts": parts, "log": log, "best": best}, scratch)

    def restore(self, ppo: PPO, checkpoint: Path) -> tuple[Log, Best]:
        """The log so far and the best validation result, with that checkpoint put back."""
        if not self._state.is_file():
            return [], None
        state = torch.load(self._state, map_location="cpu", weights_only=True)
        if state["setup"] != self._setup:
            note(f"{self._out}: was stopped under other settings, so it starts again")
            return [], None
        for part, values in zip(_parts(ppo), state["parts"], strict=True):
            part.load_state_dict(values)
        if state["best"] is not None:
            shutil.copytree(self._checkpoint, checkpoint, dirs_exist_ok=True)
        note(f"{self._out}: going on after iteration {len(state['log'])}")
        return state["log"], state["best"]

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _parts(ppo: PPO) -> list[Any]:
    return [ppo.policy.model, ppo.value, ppo.optimizer, ppo.value_optimizer]
