"""The reward model: any backbone with one output, reading a question, quotes and an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForSequenceClassification

from ..data.errors import UserError
from ..data.records import Answer, Reference
from ..env.observation import answer_prompt
from ..env.reserved import swap_reserved
from ..policy.checkpoint import (
    check_reward_backbone,
    is_encoder,
    load_tokenizer,
    pretrained,
    read_card,
)
from ..policy.hardware import choose_device, place, uses_bf16
from ..policy.settings import HardwareSettings

SCORING_BATCH = 16


@dataclass(frozen=True)
class Encoded:
    tokens: tuple[int, ...]
    token_types: tuple[int, ...] | None
    whole: bool  # False if even the answer had to be cut


class RewardModel(nn.Module):
    """A difference of two scores is the logit of preferring one answer to the other."""

    def __init__(
        self, name: str | Path, hardware: HardwareSettings | None = None, *, train: bool = False
    ) -> None:
        super().__init__()
        check_reward_backbone(name)
        hardware = hardware or HardwareSettings()
        self.device, self.bf16 = choose_device(hardware), uses_bf16(hardware)
        self.is_encoder = is_encoder(pretrained(AutoConfig, name))
        self.model, loading = pretrained(
            AutoModelForSequenceClassification,
            name,
            num_labels=1,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        if not train and (loading["missing_keys"] or loading["mismatched_keys"]):
            raise UserError(f"{name} is not a reward model; make one with `webgpt train reward`")
        self.tokenizer: Any = load_tokenizer(name)
        self.card = read_card(name)
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", 2**20)
        self.max_tokens: int = min(context, self.tokenizer.model_max_length)
        place(self, self.device)

    def encode(self, answer: Answer) -> Encoded:
        """The answer comes first in the budget: the longest quotes are shortened until it fits."""
        limit = max((len(each.extract) for each in answer.references), default=0)
        tokens, types = self._tokenize(answer.question, answer.references, answer.answer)
        while len(tokens) > self.max_tokens and limit:
            limit = int(limit * min(0.9, self.max_tokens / len(tokens)))
            references = [
                each.model_copy(update={"extract": each.extract[:limit]})
                for each in answer.references
            ]
            tokens, types = self._tokenize(
                answer.question, references if limit else [], answer.answer
            )
        if len(tokens) <= self.max_tokens:
            return Encoded(tokens, types, whole=True)
        tokens, types = self._tokenize(answer.question, [], answer.answer, cut=True)
        return Encoded(tokens, types, whole=False)

    def _tokenize(
        self, question: str, references: Sequence[Reference], answer: str, cut: bool = False
    ) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
        answer = swap_reserved(answer)
        if self.is_encoder:
            # Cross-encoders know a query and a passage, and the passage's start counts most.
            pair = self.tokenizer(
                swap_reserved(question),
                (answer + answer_prompt("", references)).replace("■", " ■ "),  # or it joins a word
                truncation=cut,
                max_length=self.max_tokens if cut else None,
                split_special_tokens=True,
                verbose=False,
            )
            types = pair.get("token_type_ids")
            return tuple(pair["input_ids"]), tuple(types) if types else None
        text = answer_prompt(question, references) + answer
        tokens = self.tokenizer.encode(text, split_special_tokens=True, verbose=False)
        tokens = (*tokens, self.tokenizer.eos_token_id)
        return tokens[-self.max_tokens :] if cut else tokens, None

    def collate(self, rows: Sequence[Encoded]) -> dict[str, Tensor]:
        """Pads on the right, whatever side the tokenizer prefers."""

        def padded(sequences: list[Sequence[int]], value: int = 0) -> Tensor:
            tensors = [torch.tensor(sequence) for sequence in sequences]
            return nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value)

        batch = {
            "input_ids": padded([row.tokens for row in rows], self.tokenizer.pad_token_id or 0),
            "attention_mask": padded([[1] * len(row.tokens) for row in rows]),
        }
        if rows[0].token_types:
            batch["token_type_ids"] = padded([row.token_types or () for row in rows])
        return batch

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        batch = {name: tensor.to(self.device) for name, tensor in batch.items()}
        # In bf16, close scores would round to ties. So the head, or all of an encoder, is in fp32.
        if self.is_encoder:
            return self.model(**batch).logits[:, 0].float()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            hidden = self.model.base_model(**batch, use_cache=False).last_hidden_state
        # By length, not by looking for padding, which is often the end-of-text token too.
        last = batch["attention_mask"].sum(dim=1) - 1
        return self.model.score(hidden[range(len(last)), last].float())[:, 0].float()

    @torch.no_grad()
    def score(self, answers: Sequence[Answer]) -> list[float]:
        """Only the question, the references and the answer's text are read."""
        self.eval()
        rows = [self.encode(answer) for answer in answers]
        distinct = sorted(dict.fromkeys(rows), key=lambda row: len(row.tokens))
        scores: dict[Encoded, float] = {}
        for start in range(0, len(distinct), SCORING_BATCH):
            batch = distinct[start : start + SCORING_BATCH]
            scores.update(zip(batch, self(self.collate(batch)).tolist(), strict=True))
        return [scores[row] for row in rows]

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        self.card.save(folder)
