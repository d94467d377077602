"""Forward passes with no padding and no repeated work.

A prompt and all its continuations form a tree of tokens. Several trees are laid end to end in one
row, and each token attends only to its ancestors. Sampling and training both read through here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

ATTENTION = "webgpt_tree"


class KeyValueCache:
    """One tree's keys and values, by layer, in buffers with room to grow."""

    SPARE = 48

    def __init__(self) -> None:
        self.buffers: dict[int, tuple[Tensor, Tensor]] = {}

    def extend(self, layer: int, start: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        stop = start + keys.shape[2]
        if layer not in self.buffers or self.buffers[layer][0].shape[2] < stop:
            size = stop + max(self.SPARE, start // 2)
            grown = [new.new_empty(1, new.shape[1], size, new.shape[3]) for new in (keys, values)]
            for buffer, old in zip(grown, self.buffers.get(layer, ()), strict=False):
                buffer[:, :, :start] = old[:, :, :start]
            self.buffers[layer] = grown[0], grown[1]
        all_keys, all_values = self.buffers[layer]
        all_keys[:, :, start:stop] = keys
        all_values[:, :, start:stop] = values
        return all_keys[:, :, :stop], all_values[:, :, :stop]


class TokenTree:
    """Each token has a slot. Continuations that begin alike share their slots."""

    def __init__(self, prompt: Sequence[int], cache: KeyValueCache | None = None) -> None:
        self.tokens = list(prompt)
        self.positions = list(range(len(prompt)))
        self.root = len(prompt) - 1  # the slot that predicts a continuation's first token
        self.cache = cache
        self.already_read = 0
        self._children: dict[tuple[int, int], int] = {}
        self._paths: dict[int, list[int]] = {self.root: []}  # the slots from the root down

    def child(self, parent: int, token: int) -> int:
        if (parent, token) not in self._children:
            slot = self._children[parent, token] = len(self.tokens)
            self.tokens.append(token)
            self.positions.append(self.positions[parent] + 1)
            self._paths[slot] = [*self._paths[parent], slot]
        return self._children[parent, token]

    def predictors(self, action: Sequence[int]) -> list[int]:
        """Adds a continuation. For each of its tokens, the slot whose output predicts it.

        This is the only place where inputs and targets are shifted.
        """
        slots = [self.root]
        for token in action[:-1]:
            slots.append(self.child(slots[-1], token))
        return slots

    @property
    def unread(self) -> int:
        return len(self.tokens) - self.already_read

    def mask(self) -> Tensor:
        """[unread, all] slots: who may attend to whom."""
        slots = torch.arange(len(self.tokens))
        mask = slots <= slots[self.already_read :, None].clamp(max=self.root)
        for slot in range(max(self.already_read, self.root + 1), len(self.tokens)):
            mask[slot - self.already_read, self._paths[slot]] = True
        return mask


@dataclass(frozen=True)
class Segment:
    """One tree's share of a forward pass."""

    mask: Tensor
    positions: Tensor
    cache: KeyValueCache | None


def tree_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    segments: Sequence[Segment],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Takes the place of a model's attention. It never drops out, so two passes agree."""
    lengths = [len(segment.mask) for segment in segments]
    parts = (states.split(lengths, dim=2) for states in (query, key, value))
    outputs = []
    for segment, queries, keys, values in zip(segments, *parts, strict=True):
        mask, start = segment.mask, segment.mask.shape[1] - len(segment.mask)
        if segment.cache is not None:
            keys, values = segment.cache.extend(cast(int, module.layer_idx), start, keys, values)
        if sliding_window is not None:
            mask = mask & (segment.positions[start:, None] - segment.positions < sliding_window)
        outputs.append(
            nn.functional.scaled_dot_product_attention(
                queries, keys, values, attn_mask=mask, scale=scaling, enable_gqa=True
            ).transpose(1, 2)
        )
    return torch.cat(outputs, dim=1), None


AttentionInterface.register(ATTENTION, tree_attention)


def read_trees(model: nn.Module, wanted: Sequence[tuple[TokenTree, int]]) -> Tensor:
    """Reads the trees' unread tokens, and gives the logits at the wanted slots alone."""
    device = next(model.parameters()).device
    tokens: list[int] = []
    positions: list[int] = []
    segments, offsets = [], {}
    for tree in dict.fromkeys(tree for tree, _ in wanted):
        offsets[tree] = len(tokens) - tree.already_read
        tokens += tree.tokens[tree.already_read :]
        positions += tree.positions[tree.already_read :]
        places = torch.tensor(tree.positions, device=device)
        segments.append(Segment(tree.mask().to(device), places, tree.cache))
        if tree.cache is not None:
            tree.already_read = len(tree.tokens)
    return model(
        input_ids=torch.tensor([tokens], device=device),
        position_ids=torch.tensor([positions], device=device),
        logits_to_keep=torch.tensor([offsets[tree] + slot for tree, slot in wanted], device=device),
        segments=segments,
        use_cache=False,
    ).logits[0]
