"""A text as the tokens between which calls can stand, and reading many of them in passes."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from ...policy.engine.tree import TokenTree
from ...policy.model import Policy
from ...tools.inline_decoding import plain_tokens

TOKENS_PER_PASS = {"cpu": 512, "mps": 2048, "cuda": 4096}

Slots = tuple[TokenTree, list[int]]


@dataclass(frozen=True)
class Words:
    """A call stands between two words, so the first word always belongs to what comes before."""

    first: str
    tokens: list[int]  # of the rest
    positions: dict[int, int]  # for the character offset of each gap, the token that follows it

    @classmethod
    def of(cls, policy: Policy, text: str) -> "Words":
        first, *rest = re.finditer(r"\s*\S+", text)
        tokens, positions = [], {}
        for word in rest:
            positions[word.start()] = len(tokens)
            tokens += plain_tokens(policy, word[0])
        return cls(first[0], tokens, positions)


def log_probs_at(policy: Policy, wanted: Sequence[Slots]) -> Iterator[Tensor]:
    """For each tree, [slots, vocabulary] log-probabilities. Small trees share a forward pass."""
    if not policy.engine.shares_prefixes:
        yield from (_row_by_row(policy, *each) for each in wanted)
        return
    start, size = 0, 0
    for stop, (tree, _) in enumerate(wanted, start=1):
        size += tree.unread
        if size >= TOKENS_PER_PASS[policy.device.type] or stop == len(wanted):
            group, start, size = wanted[start:stop], stop, 0
            with torch.no_grad():
                logits = policy.logits([(each, slot) for each, slots in group for slot in slots])
            yield from logits.log_softmax(-1).split([len(slots) for _, slots in group])


@torch.no_grad()
def _row_by_row(policy: Policy, tree: TokenTree, slots: list[int]) -> Tensor:
    """Without a cache, as each of its hundreds of branches would need a copy of the prompt's."""
    size = max(4 * TOKENS_PER_PASS[policy.device.type] // (max(tree.positions) + 1), 1)
    bare = copy(tree)
    bare.cache = None
    parts = ([(bare, slot) for slot in slots[at : at + size]] for at in range(0, len(slots), size))
    return torch.cat([policy.logits(each) for each in parts]).log_softmax(-1)
