"""Forward passes with no padding and no repeated work.

Texts that begin alike form a tree of tokens. Several trees are laid end to end in one row, and
each token attends only to its ancestors.
"""

import sys
from bisect import bisect
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .attention import Segment, gathered
from .cache import KeyValueCache

__all__ = ["KeyValueCache", "TokenTree", "TreeEngine", "Wanted", "common_prefix"]

Wanted = Sequence[tuple["TokenTree", int]]  # slots, each with its tree


class TokenTree:
    """Each token has a slot, after its parent's. Continuations that begin alike share slots."""

    def __init__(self, prompt: Sequence[int] = (), cache: KeyValueCache | None = None) -> None:
        self.prompt = tuple(prompt)
        self.tokens = list(prompt)
        self.positions = list(range(len(prompt)))
        self.root = len(prompt) - 1  # the slot that predicts a continuation's first token
        self.cache = cache
        self.already_read = 0
        self._children: dict[tuple[int, int], int] = {}
        # A run is a stretch of slots that each follow the one before: its start, and its parent.
        self._runs = [(0, -1)] * len(prompt)

    def child(self, parent: int, token: int) -> int:
        if (parent, token) not in self._children:
            slot = self._children[parent, token] = len(self.tokens)
            self.tokens.append(token)
            self.positions.append(self.positions[parent] + 1 if parent >= 0 else 0)
            self._runs.append(self._runs[parent] if 0 <= parent == slot - 1 else (slot, parent))
        return self._children[parent, token]

    def predictors(self, action: Sequence[int]) -> list[int]:
        """Adds a continuation. For each of its tokens, the slot whose output predicts it.

        This is the only place where inputs and targets are shifted.
        """
        slots = [self.root]
        for token in action[:-1]:
            slots.append(self.child(slots[-1], token))
        return slots

    def inherit(self, donor: "TokenTree") -> None:
        """Takes the keys and values of as much of its prompt as the donor has read, or will.

        The donor must be read first: in an earlier pass, or earlier in the same one.
        """
        assert self.cache and donor.cache and not self.already_read
        shared = min(common_prefix(self.prompt, donor.prompt), self.root)
        slot, branch = donor.root, []
        for token in self.prompt[shared : self.root] if shared == len(donor.prompt) else ():
            slot = donor._children.get((slot, token), donor.already_read)
            if slot >= donor.already_read:
                break
            branch.append(slot)
        self.already_read = shared + len(branch)
        self.cache.donor, self.cache.branch = donor.cache if shared else None, branch

    def mark_read(self) -> None:
        if self.cache is not None:
            self.already_read, self.cache.donor = len(self.tokens), None

    def spans(self, slot: int) -> list[range]:
        """The slots from the tree's start to this one."""
        spans = []
        while slot >= 0:
            start, parent = self._runs[slot]
            spans.append(range(start, slot + 1))
            slot = parent
        return spans[::-1]

    @property
    def unread(self) -> int:
        return len(self.tokens) - self.already_read

    def mask(self, start: int, stop: int) -> np.ndarray:
        """[stop - start, stop]: which slots each of these slots may attend to."""
        mask = np.zeros((stop - start, stop), dtype=bool)
        while stop > start:
            run, parent = self._runs[stop - 1]
            rows = mask[max(run - start, 0) : stop - start]
            rows[:, run:stop] = np.tri(len(rows), stop - run, stop - run - len(rows), dtype=bool)
            while parent >= 0:
                rows[:, self._runs[parent][0] : parent + 1] = True
                parent = self._runs[parent][1]
            stop = run
        return mask


def common_prefix(first: Sequence[int], second: Sequence[int]) -> int:
    """Of two lists, or of two tuples. Slices are compared far faster than tokens are."""
    most = min(len(first), len(second))
    if first[:most] == second[:most]:
        return most
    return bisect(range(most), False, key=lambda at: first[: at + 1] != second[: at + 1])


class TreeEngine:
    shares_prefixes, in_step = True, False

    def rows_at_once(self, device: torch.device, longest: int, batch_size: int) -> int:
        return sys.maxsize

    def finish(self, tree: TokenTree) -> None:
        """A later prompt may go on from any of its branches."""

    def set_aside(self, tree: TokenTree) -> None:
        if tree.cache:
            tree.cache.leave_bank()

    def read(self, model: nn.Module, wanted: Wanted) -> Tensor:
        """Reads the trees' unread tokens."""
        device = next(model.parameters()).device
        if any(slot < tree.already_read for tree, slot in wanted):
            raise ValueError("a slot's output can only be had in the pass that reads it")
        trees = {
            Segment(tree.mask, tree.already_read, tree.positions, tree.cache, device): tree
            for tree in dict.fromkeys(tree for tree, _ in wanted)
        }
        crowd = gathered(list(trees))
        together = dict.fromkeys(crowd.segments if crowd else ())
        segments = [each for each in trees if each not in together]
        tokens: list[int] = []
        positions: list[int] = []
        offsets = {}
        for tree in (trees[each] for each in (*segments, *together)):
            offsets[tree] = len(tokens) - tree.already_read
            tokens += tree.tokens[tree.already_read :]
            positions += tree.positions[tree.already_read :]
        kept = [offsets[tree] + slot for tree, slot in wanted]
        output = model(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            logits_to_keep=torch.tensor(kept, device=device),
            segments=segments,
            crowd=crowd,
            use_cache=False,
        ).logits[0]
        for tree in offsets:
            tree.mark_read()
        return output
