"""A cross-encoder, which reads a query beside a passage and scores the passage's relevance."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...data.errors import UserError

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
BATCH = 8  # on a CPU, padding costs more than larger batches save
MAX_TOKENS = 320
REMEMBERED = 50_000  # scores; the samples for one question mostly repeat each other's searches


class Reranker:
    """Any sequence classifier with one output. Threads may share it."""

    def __init__(self, name: str) -> None:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        from ...data.runtime.linear import use_packed_weights

        try:
            self._model, loading = AutoModelForSequenceClassification.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True
            )
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name)
        except Exception as error:  # a damaged file can raise any kind
            cause = str(error).strip().split("\n")[0]
            raise UserError(f"cannot load the reranker {name} ({cause})") from error
        config = self._model.config
        if loading["missing_keys"] or config.num_labels != 1 or not self._tokenizer.pad_token:
            raise UserError(f"{name} cannot rerank: it is not a cross-encoder with one score")
        self._model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        use_packed_weights(self._model)
        self._limit = min(MAX_TOKENS, getattr(config, "max_position_embeddings", MAX_TOKENS))
        self._known: OrderedDict[tuple[str, str], float] = OrderedDict()
        self._lock = threading.Lock()

    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        """Logits: with the default model, about 10 for a direct answer and -10 for none."""
        with self._lock:
            new = [each for each in dict.fromkeys(passages) if (query, each) not in self._known]
            new.sort(key=len)
            for start in range(0, len(new), BATCH):
                batch = new[start : start + BATCH]
                for passage, score in zip(batch, self._read(query, batch), strict=True):
                    self._known[query, passage] = score
            scores = [self._known[query, each] for each in passages]
            while len(self._known) > REMEMBERED:
                self._known.popitem(last=False)
            return scores

    def _read(self, query: str, passages: list[str]) -> list[float]:
        import torch

        inputs = self._tokenizer(
            [query] * len(passages),
            passages,
            padding=True,
            truncation=True,
            max_length=self._limit,
            split_special_tokens=True,
            return_tensors="pt",
        )
        with torch.inference_mode():
            return self._model(**inputs.to(self._model.device)).logits[:, 0].tolist()


_loading = threading.Lock()
_load = lru_cache(maxsize=4)(Reranker)


def load_reranker(name: str) -> Reranker:
    """All of a process's browsers share one copy."""
    with _loading:
        return _load(name)
