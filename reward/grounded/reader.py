"""The three frozen models that read an answer for the head."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...data.errors import UserError
from ...data.records import Answer
from ...data.runtime.linear import use_packed_weights
from ...data.runtime.progress import progress
from ...env.offline.embedding import Embedder
from ...env.reserved import swap_reserved
from ...policy.hardware import choose_device, place, uses_bf16
from ...policy.settings import HardwareSettings
from ..entailment import NliModel
from ..signals.measures import query
from .evidence import Evidence, Examiner
from .head import Tokens

ENCODER, ENTAILMENT = "sentence-encoder", "entailment-model"  # folders inside a reward model's
ENCODER_TOKENS, ENTAILMENT_TOKENS, BACKBONE_TOKENS = 128, 160, 512
CHUNK = 512  # answers that are read together
BATCH_TOKENS = 2500

Key = tuple[str, str, tuple[tuple[str, str], ...]]
Said = tuple[str, str]  # a question and an answer's statements
States = tuple[Tensor, list[int], float]  # of tokens; where each ends; the backbone's output


class Reader:
    def __init__(
        self,
        backbone: Any,
        tokenizer: Any,
        max_tokens: int,
        helpers: tuple[str | Path, str | Path],
        hardware: HardwareSettings,
        has_output: bool,
    ) -> None:
        """`helpers` names the sentence encoder and the entailment model."""
        if not tokenizer.is_fast:
            raise UserError(f"{backbone.name_or_path} has no tokenizer.json; use another backbone")
        self.backbone, self.tokenizer, self.has_output = backbone, tokenizer, has_output
        self.max_tokens = min(max_tokens, BACKBONE_TOKENS)
        self.device, bf16 = choose_device(hardware), uses_bf16(hardware)
        self.autocast = partial(torch.autocast, self.device.type, torch.bfloat16, enabled=bf16)
        encoder, entailment = (
            Embedder(helpers[0], ENCODER_TOKENS),
            NliModel(str(helpers[1]), hardware),
        )
        entailment.max_tokens = min(entailment.max_tokens, ENTAILMENT_TOKENS)
        entailment.batch *= 4  # its pairs are short
        place(encoder.model, self.device)
        for model in (backbone, encoder.model):
            use_packed_weights(model)
        self.examiner = Examiner(encoder, entailment)
        self._kept: dict[Key, Tokens] = {}

    def keep(self, answers: Sequence[Answer]) -> list[Tokens]:
        """For training. Equal answers get one object, and none is read again."""
        new = {_key(each): each for each in answers if _key(each) not in self._kept}
        read = [each for chunk in self.chunks([*new.values()]) for each in chunk]
        self._kept.update(zip(new, read, strict=True))
        return [self._kept[_key(each)] for each in answers]

    def chunks(self, answers: Sequence[Answer]) -> Iterator[list[Tokens]]:
        starts = range(0, len(answers), CHUNK)
        for start in progress("reading answers", starts, shown=len(starts) > 1):
            chunk = answers[start : start + CHUNK]
            new = {_key(each): each for each in chunk if _key(each) not in self._kept}
            read = dict(zip(new, self._read([*new.values()]), strict=True))
            yield [self._kept.get(key) or read[key] for key in map(_key, chunk)]

    def save(self, folder: Path) -> None:
        self.examiner.encoder.save(folder / ENCODER)
        self.examiner.entailment.save(folder / ENTAILMENT)

    @torch.inference_mode()
    def _read(self, answers: list[Answer]) -> list[Tokens]:
        with self.autocast():
            evidence = self.examiner.examine(answers)
        said = [(query(a.question), e.text) for a, e in zip(answers, evidence, strict=True)]
        states = self._states([*dict.fromkeys(said)])
        return [_tokens(states[key], each) for key, each in zip(said, evidence, strict=True)]

    def _states(self, said: list[Said]) -> dict[Said, States]:
        """A long answer is read in windows, each after the question."""
        windows = {key: self._windows(*key) for key in said}
        rows = sorted((row for each in windows.values() for row in each), key=len, reverse=True)
        found: dict[int, tuple[Tensor, float]] = {}
        done = 0
        while done < len(rows):
            batch = rows[done : done + max(1, BATCH_TOKENS // max(1, len(rows[done])))]
            done += len(batch)
            for row, states, output in zip(batch, *self._forward(batch), strict=True):
                found[id(row)] = states[_answer_places(row)].bfloat16().cpu(), output
        return {
            key: (
                torch.cat([found[id(row)][0] for row in each]),
                [row.offsets[place][1] for row in each for place in _answer_places(row)],
                float(np.mean([found[id(row)][1] for row in each])),
            )
            for key, each in windows.items()
        }

    def _windows(self, question: str, text: str) -> list[Any]:
        encode = partial(self.tokenizer, add_special_tokens=False, split_special_tokens=True)
        asked, said = (
            encode(swap_reserved(each), verbose=False).encodings[0]
            for each in (f"{question or '?'}\n", text)
        )
        asked.truncate(self.max_tokens // 4)
        room = self.max_tokens - len(asked) - self.tokenizer.num_special_tokens_to_add(pair=True)
        said.truncate(room)
        parts = [said, *said.overflowing]
        return [self.tokenizer.backend_tokenizer.post_process(asked, part) for part in parts]

    def _forward(self, rows: list[Any]) -> tuple[Tensor, list[float]]:
        def padded(name: str, value: int = 0) -> Tensor:
            tensors = [torch.tensor(getattr(row, name)) for row in rows]
            return torch.nn.utils.rnn.pad_sequence(tensors, True, value).to(self.device)

        inputs = {
            "input_ids": padded("ids", self.tokenizer.pad_token_id or 0),
            "attention_mask": padded("attention_mask"),
        }
        if "token_type_ids" in self.tokenizer.model_input_names:
            inputs["token_type_ids"] = padded("type_ids")
        with self.autocast():
            if not self.has_output:
                return self.backbone.base_model(**inputs).last_hidden_state, [0.0] * len(rows)
            output = self.backbone(**inputs, output_hidden_states=True)
        return output.hidden_states[-1], output.logits[:, 0].tolist()


def _answer_places(row: Any) -> list[int]:
    return [place for place, sequence in enumerate(row.sequence_ids) if sequence == 1]


def _tokens(read: States, evidence: Evidence) -> Tokens:
    """A token gets the evidence of the word that it ends in."""
    states, ends, relevance = read
    words = np.searchsorted(evidence.starts, ends).clip(min=1) - 1
    return Tokens(states, torch.from_numpy(evidence.rows[words]).bfloat16(), relevance)


def _key(answer: Answer) -> Key:
    return answer.question, answer.answer, tuple((e.title, e.extract) for e in answer.references)
