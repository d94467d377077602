"""Sentence embeddings, for semantic search and for the reward model's signals. It imports torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoTokenizer

from ...data.errors import UserError
from ...data.runtime.linear import use_packed_weights
from ...data.runtime.progress import progress

BATCH = 32
REMEMBERED = 2**17

Vectors = NDArray[np.float32]


class Embedder:
    """A text's vector is the mean of an encoder's last layer, at unit length."""

    def __init__(self, name: str | Path, max_tokens: int = 256) -> None:
        try:
            model, loading = AutoModel.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True
            )
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name)
        except Exception as error:  # a damaged file can raise any kind
            cause = str(error).strip().split("\n")[0]
            raise UserError(f"cannot load the embedding model {name} ({cause})") from error
        self.model: Any = model
        config, tokenizer = self.model.config, self._tokenizer
        has_words = len(tokenizer) > len(tokenizer.all_special_ids)
        if config.is_encoder_decoder or tokenizer.pad_token is None or not has_words:
            raise UserError(f"{name} is not a sentence encoder; choose another embedding model")
        if missing := [each for each in loading["missing_keys"] if not each.startswith("pooler.")]:
            raise UserError(f"{name} lacks {len(missing)} of its weights, such as {min(missing)}")
        self.model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        use_packed_weights(self.model)
        self._limit = min(max_tokens, getattr(config, "max_position_embeddings", max_tokens))
        self._known: dict[str, Vectors] = {}
        self.size: int = config.hidden_size

    def embed(self, texts: Sequence[str], shown: bool = False) -> Vectors:
        """[texts, size]."""
        vectors = np.empty((len(texts), self.size), np.float32)
        order = sorted(range(len(texts)), key=lambda number: len(texts[number]))  # less padding
        for start in progress("embedding", range(0, len(order), BATCH), shown=shown):
            batch = order[start : start + BATCH]
            vectors[batch] = self._mean_states([texts[number] for number in batch])
        return vectors

    def table(self, texts: Iterable[str], shown: bool = True) -> dict[str, Vectors]:
        """A vector for at least these texts. Those of earlier calls are not embedded again."""
        if len(self._known) > REMEMBERED:
            self._known = {}
        new = sorted(set(texts) - self._known.keys())
        self._known.update(zip(new, self.embed(new, shown), strict=True))
        return self._known

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    @torch.inference_mode()
    def _mean_states(self, texts: list[str]) -> Vectors:
        inputs = self._tokenizer(
            texts,
            padding=True,
            truncation=True,
            max_length=self._limit,
            split_special_tokens=True,
            return_tensors="pt",
        ).to(self.model.device)
        states = self.model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
        return torch.nn.functional.normalize(states.float().sum(dim=1)).cpu().numpy()
