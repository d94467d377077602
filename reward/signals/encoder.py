"""Sentence embeddings, which tell a sentence on the subject from one that has strayed."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel

from ...data.errors import UserError
from ...data.runtime.progress import progress
from ...env.offline.embedding import mean_states
from ...policy.checkpoint import load_tokenizer, pretrained
from ...policy.hardware import place

FOLDER = "sentence-encoder"  # inside a reward model's
BATCH = 32
MAX_TOKENS = 128
REMEMBERED = 2**17

Vector = NDArray[np.float32]


class SentenceEncoder:
    def __init__(self, name: str | Path, device: torch.device) -> None:
        self.model: Any = pretrained(AutoModel, name, dtype=torch.float32)
        self.tokenizer = load_tokenizer(name)
        if self.model.config.is_encoder_decoder or self.tokenizer.pad_token is None:
            raise UserError(f"{name} is not a sentence encoder; set reward.sentence_encoder")
        self._known: dict[str, Vector] = {}
        place(self.model, device)

    def embed(self, texts: Iterable[str]) -> dict[str, Vector]:
        """A table that holds at least these texts."""
        if len(self._known) > REMEMBERED:
            self._known = {}
        new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
        for start in progress("embedding", range(0, len(new), BATCH)):
            batch = new[start : start + BATCH]
            vectors = mean_states(self.model, self.tokenizer, batch, MAX_TOKENS)
            self._known.update(zip(batch, vectors, strict=True))
        return self._known

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
