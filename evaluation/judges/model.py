"""Any Hugging Face NLI classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from ...data.errors import UserError
from ...policy.checkpoint import load_config, load_tokenizer, pretrained
from ...policy.hardware import choose_device, place
from ...policy.settings import HardwareSettings

MAX_TOKENS = 512


class NliModel:
    def __init__(self, name: str) -> None:
        config = load_config(name)
        labels = {int(index): str(label).casefold() for index, label in config.id2label.items()}

        def find(*starts: str) -> int | None:
            return next((i for i, label in labels.items() if label.startswith(starts)), None)

        if (entailment := find("entail", "support")) is None or len(labels) < 2:
            shown = ", ".join(list(labels.values())[:5])
            raise UserError(f"{name} cannot judge: it needs an `entailment` label, and has {shown}")
        self.entailment, self.contradiction = entailment, find("contradict", "refute")
        self.tokenizer: Any = load_tokenizer(name)
        self.model, loading = pretrained(
            AutoModelForSequenceClassification, name, dtype=torch.float32, output_loading_info=True
        )
        if loading["missing_keys"]:
            raise UserError(f"{name} cannot judge: it has no trained classifier")
        context = getattr(config, "max_position_embeddings", MAX_TOKENS)
        self.max_tokens: int = min(MAX_TOKENS, context, self.tokenizer.model_max_length)
        self.device = choose_device(HardwareSettings())
        # On a CPU, padding costs more than larger batches save.
        self.batch = 8 if self.device.type == "cpu" else 64
        if self.tokenizer.pad_token is None or config.pad_token_id is None:
            self.batch = 1
        place(self.model, self.device)

    @torch.inference_mode()
    def infer(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], tuple[float, float]]:
        """The probabilities of entailment and of contradiction, for each (premise, statement)."""
        ordered = sorted(dict.fromkeys(pairs), key=lambda pair: len(pair[0]) + len(pair[1]))
        found = {}
        for start in range(0, len(ordered), self.batch):
            batch = ordered[start : start + self.batch]
            inputs = self.tokenizer(
                *map(list, zip(*batch, strict=True)),
                padding=len(batch) > 1,
                truncation=True,
                max_length=self.max_tokens,
                split_special_tokens=True,
                return_tensors="pt",
            )
            rows = self.model(**inputs.to(self.device)).logits.float().softmax(-1).tolist()
            for pair, row in zip(batch, rows, strict=True):
                entailed = row[self.entailment]
                # A model with two labels cannot say "neutral", so its no is final.
                denied = 1 - entailed if self.contradiction is None else row[self.contradiction]
                found[pair] = entailed, denied
        return found
