"""The bytes that a model takes on one device, from its config alone.

Weights, gradients and Adam's moments are counted exactly. Activations are a rule of thumb.
"""

from dataclasses import dataclass
from typing import Any

import torch

from ...policy.checkpoint import load_config
from ...policy.engine.sampler import TOKENS_PER_PASS
from ...policy.fitting.tuning import trainable, tune
from ...policy.settings import TuningSettings

Parts = dict[str, float]  # bytes, by what holds them

FP32 = 4
LOGIT_BYTES = 20  # a logit is scaled, masked and normalised in fp32, and each step is a copy


@dataclass(frozen=True)
class Machine:
    device: str
    bf16: bool
    ranks: int = 1
    sharded: bool = False

    @property
    def number(self) -> int:
        """The bytes of a number in the arithmetic."""
        return 2 if self.bf16 else FP32

    @property
    def shards(self) -> int:
        return self.ranks if self.sharded else 1


class Footprint:
    """A model on the meta device, frozen and given adapters as training would."""

    def __init__(
        self, loader: Any, name: str, machine: Machine, tuning: TuningSettings, halved: bool
    ) -> None:
        """`halved`: the layers under LoRA's adapters are kept in bf16."""
        self.machine, self.tuning = machine, tuning
        with torch.device("meta"):
            model = loader.from_config(load_config(name), dtype=torch.float32)
            self.parameters: int = model.num_parameters()
            tune(model, tuning, halved)
        self.trained = sum(each.numel() for each in trainable(model).values())
        self.weight_bytes = sum(each.numel() * each.itemsize for each in model.parameters())

        config = model.config.get_text_config()
        self.depth, self.width = config.num_hidden_layers, config.hidden_size
        self.heads, self.vocabulary = config.num_attention_heads, config.vocab_size
        self.inner = getattr(config, "intermediate_size", None) or 4 * self.width
        self.context = getattr(config, "max_position_embeddings", 2**20)
        head = getattr(config, "head_dim", None) or self.width // self.heads
        self.key_width = head * (getattr(config, "num_key_value_heads", None) or self.heads)
        ends = filter(None, (model.get_input_embeddings(), model.get_output_embeddings()))
        self.embeddings = sum(weight.numel() for weight in {each.weight for each in ends})
        self.layer = (self.parameters - self.embeddings) / self.depth
        self.trained_layers = min(tuning.trainable_layers or self.depth, self.depth)

    def learning(self, keeps_best: bool) -> Parts:
        """What stays on a rank from one update to the next."""
        copy = FP32 * self.trained / self.machine.shards
        return {
            "weights": self.weight_bytes / self.machine.shards,
            "optimizer": 2 * copy,
            "averaged and best weights": (bool(self.tuning.ema_decay) + keeps_best) * copy,
        }

    def twin(self) -> float:
        """A reference or a value model. Unless it is sharded, it shares the frozen weights."""
        machine = self.machine
        return self.weight_bytes / machine.ranks if machine.sharded else FP32 * self.trained

    def update(self, tokens: int, row: int, targets: int, by_layer: bool = True) -> Parts:
        """A pass forward and back over `tokens`, in rows of `row`, with logits at `targets`."""
        machine, width = self.machine, self.width
        # For a token in a layer: the feed-forward's and the attention's tensors, and two norms'.
        saved = machine.number * (4 * self.inner + 8 * width) + 4 * FP32 * width
        if machine.device == "cpu" and machine.bf16:  # its attention is not fused
            saved += self.heads * row
        if self.tuning.gradient_checkpointing:
            saved += self.trained_layers * FP32 * width
        else:
            saved *= self.trained_layers

        if machine.sharded:  # whole for a moment, with their gradients
            gathered = self.embeddings + 2 * self.layer if by_layer else self.parameters
            copies = (2 * machine.number + FP32) * gathered
        else:  # autocast keeps a bf16 copy of each fp32 weight that the backward pass needs
            copies = 2 * machine.bf16 * self.trained
        return {
            "gradients": FP32 * self.trained / machine.shards,
            "working copies": copies,
            "activations": tokens * saved,
            "logits": targets * self.vocabulary * LOGIT_BYTES,
        }

    def packed(self, layers: int) -> Parts:
        """On a CPU, layers that run without a backward pass keep a copy in its kernels' layout."""
        is_cpu = self.machine.device == "cpu"
        return {"packed weights": is_cpu * self.machine.number * self.layer * layers}

    def cache(self, tokens: float) -> float:
        return tokens * self.depth * 2 * self.key_width * self.machine.number

    def sampling(self, cached: int, rows: int) -> Parts:
        """Our own sampler, with `cached` tokens in its cache and `rows` actions being written."""
        read = min(TOKENS_PER_PASS[self.machine.device], cached)
        return {
            "key-value cache": self.cache(cached),
            "activations": read * self.machine.number * (3 * self.inner + 8 * self.width),
            "logits": rows * self.vocabulary * LOGIT_BYTES,
        }
