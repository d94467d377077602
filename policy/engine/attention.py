"""The attention that takes the place of a model's own, so that it can read trees of tokens."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

ATTENTION = "webgpt_tree"

# A block's scores should stay in a processor's cache; a GPU wants few, large calls.
QUERIES_PER_BLOCK = {"cpu": 96, "mps": 4096, "cuda": 4096}
# From this many queries on, two bf16 products on a CPU are twice as fast as the fused kernel.
MANY_QUERIES = 24
# Arguments that a model hands on to its attention, and that change no score.
HARMLESS = {"dropout", "is_causal", "position_ids", "cache_position", "logits_to_keep"}


class KeyValueCache:
    """One tree's keys and values: for each layer, [2, heads, slots, size] with room to grow."""

    SPARE = 64

    def __init__(self) -> None:
        self.buffers: dict[int, Tensor] = {}
        self.donor: KeyValueCache | None = None  # holds the slots before the first one written
        self.branch: list[int] = []  # the donor's slots for the last of those, past its prompt
        self.windows: dict[int, int | None] = {}  # each layer's sliding window

    def extend(self, layer: int, start: int, states: Tensor) -> Tensor:
        stop, buffer = start + states.shape[2], self.buffers.get(layer)
        if buffer is None or buffer.shape[2] < stop:
            donor = self.donor if buffer is None else None
            earlier, branch = (donor.buffers[layer], self.branch) if donor else (buffer, [])
            size = stop + (self.SPARE if buffer is None else max(self.SPARE, stop // 2))
            buffer = self.buffers[layer] = states.new_empty(
                *states.shape[:2], size, states.shape[3]
            )
            if earlier is not None:
                fork = start - len(branch)
                buffer[:, :, :fork] = earlier[:, :, :fork]
                if branch:
                    buffer[:, :, fork:start] = earlier[:, :, branch]
        buffer[:, :, start:stop] = states
        return buffer


class Block:
    """Some consecutive queries, and the keys that any of them may attend to."""

    def __init__(self, mask: np.ndarray, positions: Sequence[int], device: torch.device) -> None:
        self.queries, stop = mask.shape
        used = np.flatnonzero(mask.any(axis=0))
        if len(used) > 0.75 * stop:  # gathering them would cost more than it saves
            used, self.keys = np.arange(stop), slice(stop)
        else:
            self.keys = torch.from_numpy(used).to(device)
        self._mask, self._used, self._positions = mask[:, used], used, positions
        self._biases: dict[int | None, Tensor] = {}

    def bias(self, like: Tensor, groups: int, window: int | None) -> Tensor:
        """[queries * groups, keys], to add to the scores. It is made once for all the layers."""
        if window not in self._biases:
            mask = self._mask
            if window is not None:
                places = np.asarray(self._positions)[self._used]
                mask = mask & (places[-self.queries :, None] - places < window)
            bias = torch.from_numpy(np.where(mask, np.float32(0), np.float32("-inf")))
            self._biases[window] = bias.to(like).repeat_interleave(groups, dim=0)
        return self._biases[window]


class Segment:
    """One tree's share of a forward pass: its slots from `start` on."""

    def __init__(
        self,
        mask: Callable[[int, int], np.ndarray],
        start: int,
        positions: Sequence[int],
        cache: KeyValueCache | None,
        device: torch.device,
    ) -> None:
        self.start, self.length, self.cache = start, len(positions) - start, cache
        count = -(-self.length // QUERIES_PER_BLOCK[device.type])
        ends = [start + self.length * number // count for number in range(count + 1)]
        self.blocks = [
            Block(mask(first, stop), positions, device) for first, stop in pairwise(ends)
        ]


def tree_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    segments: Sequence[Segment],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """It never drops out, so that two passes agree."""
    for name, given in (others | {"attention_mask": attention_mask}).items():
        if given is not None and given is not False and name not in HARMLESS:
            raise NotImplementedError(f"tree attention does not honour {name}")
    (heads, length, size), key_heads = query.shape[1:], key.shape[1]
    groups = heads // key_heads
    # The query heads that share a key head become rows of one matrix: [key heads, rows, size].
    query = (query[0] * (scaling or size**-0.5)).to(value.dtype)
    query = query.unflatten(0, (key_heads, groups)).transpose(1, 2).flatten(1, 2)
    queries = iter(query.split([b.queries * groups for s in segments for b in s.blocks], dim=1))
    states = torch.cat([key.to(value.dtype), value]).split([s.length for s in segments], dim=2)
    outputs = []
    for segment, known in zip(segments, states, strict=True):
        if segment.cache is not None:
            layer = cast(int, module.layer_idx)
            segment.cache.windows[layer] = sliding_window
            known = segment.cache.extend(layer, segment.start, known)
        for block in segment.blocks:
            bias = block.bias(value, groups, sliding_window)
            outputs.append(_attend(next(queries), known[:, :, block.keys], bias, block.queries))
    output = torch.cat(outputs, dim=1).unflatten(1, (length, groups)).transpose(0, 1)
    return output.reshape(1, length, heads, size), None


def _attend(query: Tensor, states: Tensor, bias: Tensor, queries: int) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16 and queries >= MANY_QUERIES:
        keys, values = states.contiguous()
        return (query @ keys.transpose(1, 2)).add_(bias).softmax(-1) @ values
    keys, values = states.split(1)
    return nn.functional.scaled_dot_product_attention(query[None], keys, values, bias, scale=1)[0]


AttentionInterface.register(ATTENTION, tree_attention)
