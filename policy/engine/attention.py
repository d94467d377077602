"""The attention that takes the place of a model's own, so that it can read trees of tokens."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from statistics import median
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from .cache import Bank, KeyValueCache

ATTENTION = "webgpt_tree"

# A block's scores should stay in a processor's cache; a GPU wants few, large calls.
QUERIES_PER_BLOCK = {"cpu": 96, "mps": 4096, "cuda": 4096}
# From this many queries on, two bf16 products on a CPU are twice as fast as the fused kernel.
MANY_QUERIES = 24
# So many trees with so few new tokens attend faster together, padding and all.
LEAST_CROWD, FEW_QUERIES = 4, 8
# Arguments that a model hands on to its attention, and that change no score.
HARMLESS = {"dropout", "is_causal", "position_ids", "cache_position", "logits_to_keep"}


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
            places = np.asarray(self._positions)[self._used] if window else ()
            self._biases[window] = _bias(_within(self._mask, places, window), like, groups)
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
        self.mask, self.positions, self.cache, self.device = mask, positions, cache, device
        self.start, self.stop, self.length = start, len(positions), len(positions) - start

    @cached_property
    def blocks(self) -> list[Block]:
        """They end at round numbers, since a CPU compiles a kernel for each new shape."""
        size = QUERIES_PER_BLOCK[self.device.type]
        inner = range(self.start // size * size + size, self.stop, size)
        ends = [self.start, *(inner if self.length > size else ()), self.stop]
        return [Block(self.mask(*each), self.positions, self.device) for each in pairwise(ends)]


class Crowd:
    """Trees that each add a few tokens. They attend in one call, as the rows of a bank."""

    def __init__(self, bank: Bank, segments: Sequence[Segment]) -> None:
        self.bank, self.segments = bank, segments
        self.width = max(each.length for each in segments)
        places = [
            (each.cache.row, column, each.start + column)
            for each in segments
            if each.cache
            for column in range(each.length)
        ]
        self.rows, self.columns, self.slots = torch.tensor(places, device=segments[0].device).T
        self._biases: dict[int | None, Tensor] = {}

    def attend(self, layer: int, query: Tensor, states: Tensor, window: int | None) -> Tensor:
        """`query` and the result are [key heads, tokens, groups, size]."""
        known, (key_heads, _, groups, size) = self.bank.buffers[layer], query.shape
        known[:, self.rows, :, self.slots] = states.permute(2, 0, 1, 3)
        padded = query.new_zeros(self.bank.rows, key_heads, self.width, groups, size)
        padded[self.rows, :, self.columns] = query.transpose(0, 1)
        scores = padded.flatten(2, 3) @ known[0].transpose(2, 3)
        output = scores.add_(self._bias(query, groups, window)).softmax(-1) @ known[1]
        return output.view_as(padded)[self.rows, :, self.columns].transpose(0, 1)

    def _bias(self, like: Tensor, groups: int, window: int | None) -> Tensor:
        if window not in self._biases:
            mask = np.ones((self.bank.rows, 1, self.width, self.bank.slots), dtype=bool)
            for each in self.segments:
                assert each.cache
                own = mask[each.cache.row, 0, : each.length]
                own[:, each.stop :] = False
                own[:, : each.stop] = _within(
                    each.mask(each.start, each.stop), each.positions, window
                )
            self._biases[window] = _bias(mask, like, groups)
        return self._biases[window]


def gathered(segments: Sequence[Segment]) -> Crowd | None:
    """Those that gain by attending together. A bank serves until half of it is of no use."""
    going_on = {each.cache: each for each in segments if each.cache and each.cache.buffers}
    if sum(each.length <= FEW_QUERIES for each in going_on.values()) < LEAST_CROWD:
        return None
    fitting = (c.bank for c, each in going_on.items() if c.bank and each.stop <= c.bank.slots)
    bank, count = max(Counter(fitting).items(), key=itemgetter(1), default=(None, 0))
    if not bank or 2 * count <= max(bank.rows, len(going_on)):
        # Every row is padded to the longest.
        longest = 2 * median(each.stop for each in going_on.values())
        alike = {cache: each.start for cache, each in going_on.items() if each.stop <= longest}
        bank = Bank(list(alike), list(alike.values()))
    members = [
        each
        for cache, each in going_on.items()
        if cache.bank is bank and each.stop <= bank.slots and each.length <= FEW_QUERIES
    ]
    return Crowd(bank, members) if members else None


def tree_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    segments: Sequence[Segment],
    crowd: Crowd | None = None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """The crowd's tokens follow the segments'. It never drops out, so that two passes agree."""
    for name, given in (others | {"attention_mask": attention_mask}).items():
        if given is not None and given is not False and name not in HARMLESS:
            raise NotImplementedError(f"tree attention does not honour {name}")
    (heads, length, size), key_heads = query.shape[1:], key.shape[1]
    groups, layer = heads // key_heads, cast(int, module.layer_idx)
    # The query heads that share a key head become rows of one matrix: [key heads, rows, size].
    query = (query[0] * (scaling or size**-0.5)).to(value.dtype)
    query = query.unflatten(0, (key_heads, groups)).transpose(1, 2).flatten(1, 2)
    lengths = [each.length for each in segments]
    rest = length - sum(lengths)
    rows = [block.queries * groups for each in segments for block in each.blocks]
    queries = iter(query.split([*rows, rest * groups], dim=1))
    *states, theirs = torch.cat([key.to(value.dtype), value]).split([*lengths, rest], dim=2)
    outputs = []
    for segment, known in zip(segments, states, strict=True):
        if segment.cache is not None:
            segment.cache.windows[layer] = sliding_window
            known = segment.cache.extend(layer, segment.start, known)
        for block in segment.blocks:
            bias = block.bias(value, groups, sliding_window)
            outputs.append(_attend(next(queries), known[:, :, block.keys], bias, block.queries))
    if crowd:
        asked = next(queries).unflatten(1, (rest, groups))
        outputs.append(crowd.attend(layer, asked, theirs, sliding_window).flatten(1, 2))
    output = torch.cat(outputs, dim=1).unflatten(1, (length, groups)).transpose(0, 1)
    return output.reshape(1, length, heads, size), None


def _within(
    mask: np.ndarray, positions: Sequence[int] | np.ndarray, window: int | None
) -> np.ndarray:
    """The mask's rows are those of the last positions."""
    if window is None:
        return mask
    places = np.asarray(positions)
    return mask & (places[-len(mask) :, None] - places < window)


def _bias(mask: np.ndarray, like: Tensor, groups: int) -> Tensor:
    bias = torch.from_numpy(np.where(mask, np.float32(0), np.float32("-inf")))
    return bias.to(like).repeat_interleave(groups, dim=-2)


def _attend(query: Tensor, states: Tensor, bias: Tensor, queries: int) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16 and queries >= MANY_QUERIES:
        keys, values = states.contiguous()
        return (query @ keys.transpose(1, 2)).add_(bias).softmax(-1) @ values
    keys, values = states.split(1)
    return nn.functional.scaled_dot_product_attention(query[None], keys, values, bias, scale=1)[0]


AttentionInterface.register(ATTENTION, tree_attention)
