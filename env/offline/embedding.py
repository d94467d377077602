"""Sentence embeddings for semantic search. Only a search or a build imports this, and torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from transformers import AutoModel, AutoTokenizer

from ...data.errors import UserError

BATCH = 32
MAX_TOKENS = 256


class Embedder:
    def __init__(self, name: str) -> None:
        try:
            self._model: Any = AutoModel.from_pretrained(name, dtype=torch.float32)
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name)
        except (OSError, ValueError, SafetensorError) as error:
            cause = str(error).strip().split("\n")[0]
            raise UserError(f"cannot load the embedding model {name} ({cause})") from error
        config = self._model.config
        if config.is_encoder_decoder or self._tokenizer.pad_token is None:
            raise UserError(f"{name} is not a sentence encoder; choose another embedding model")
        self._model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        self._limit = min(MAX_TOKENS, getattr(config, "max_position_embeddings", MAX_TOKENS))
        self.size: int = config.hidden_size

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.empty((len(texts), self.size), np.float32)
        order = sorted(range(len(texts)), key=lambda number: len(texts[number]))  # less padding
        for start in range(0, len(order), BATCH):
            batch = order[start : start + BATCH]
            chosen = [texts[number] for number in batch]
            vectors[batch] = mean_states(self._model, self._tokenizer, chosen, self._limit)
        return vectors


@torch.no_grad()
def mean_states(model: Any, tokenizer: Any, texts: list[str], limit: int) -> NDArray[np.float32]:
    """For each text, the mean of an encoder's last layer, at unit length."""
    inputs = tokenizer(
        texts,
        padding=True,
        truncation=True,
        max_length=limit,
        split_special_tokens=True,
        return_tensors="pt",
    ).to(model.device)
    states = model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
    return torch.nn.functional.normalize(states.sum(dim=1)).cpu().numpy()
