"""Rollouts laid out for learning: a row for each decision, and packs that each fit one pass."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import torch
from torch import Tensor

from ...data.runtime.ranks import gather
from ...policy.fitting.tuning import Trunk
from ...policy.grammar import is_free_text
from ...policy.hardware import is_sharded
from ...policy.model import Policy
from ...policy.rollouts import Rollout
from ...policy.turns import Decision, Turn, decision_slots, packs
from .settings import RLSettings

T = TypeVar("T")

# A backward pass keeps every layer's activations, and small passes stay in a processor's cache.
TOKENS_PER_PASS = {"cpu": 640, "mps": 2048, "cuda": 2048}
FILLER = Turn((0,), [0], [Decision(0, None, 1.0, 0.0)])


@dataclass
class Pack:
    """The turns of one forward pass, and their decisions' rows in the batch."""

    turns: list[Turn]
    rows: list[int]  # none in a filler
    trunk: Trunk

    def read(self, policy: Policy, reader: Callable[[Policy, list[Turn]], T]) -> T:
        with self.trunk.shared_with(policy.model):
            return reader(policy, self.turns)


@dataclass
class Minibatch:
    """The packs of one optimizer step."""

    size: int  # decisions, over all ranks
    packs: list[Pack] = field(default_factory=list)


class Batch:
    """One rank's rollouts. Rows run through each episode's turns, episode after episode.

    A question's samples stay in one minibatch, as they share most of their tokens.
    """

    def __init__(self, rollouts: list[Rollout], policy: Policy, settings: RLSettings) -> None:
        self.rollouts, self.device = rollouts, policy.device
        self.lengths = [sum(len(turn.decisions) for turn in each.turns) for each in rollouts]
        self.rows: dict[Turn, range] = {}
        self.size = 0
        for turn in (turn for each in rollouts for turn in each.turns):
            self.rows[turn] = range(self.size, self.size + len(turn.decisions))
            self.size += len(turn.decisions)
        turns: list[list[Turn]] = [[] for _ in range(settings.minibatches)]
        for each in rollouts:
            turns[each.group % len(turns)] += each.turns
        minibatches = [self._minibatch(each, policy, settings) for each in turns]
        self.minibatches = [each for each in minibatches if each.size]

    @property
    def groups(self) -> list[tuple[int, int | None]]:
        """Episodes are compared with those of their question, or of their references."""
        return [(each.group, each.origin) for each in self.rollouts]

    @property
    def states(self) -> list[Hashable]:
        """For each row. They are equal where a group's episodes stood before the same choice."""
        slots = decision_slots([turn for turn in self.rows if turn.decisions])
        groups = (
            group
            for group, length in zip(self.groups, self.lengths, strict=True)
            for _ in range(length)
        )
        return [(group, slot) for group, (_, slot) in zip(groups, slots, strict=True)]

    @property
    def is_text(self) -> list[bool]:
        """For each row: whether it chose a word of a query or an answer, and not a command.

        A group's only episode has none, as its words could then never be learned.
        """
        sizes = Counter(self.groups)
        return [
            sizes[group] > 1 and is_free_text(each.allowed)
            for rollout, group in zip(self.rollouts, self.groups, strict=True)
            for turn in rollout.turns
            for each in turn.decisions
        ]

    @property
    def packs(self) -> Iterator[Pack]:
        return (pack for minibatch in self.minibatches for pack in minibatch.packs)

    def by_episode(self, values: Tensor) -> list[Tensor]:
        """[rows] as a view for each episode, of [its decisions]."""
        return list(values.split(self.lengths)) if self.lengths else []

    def by_row(self, values: Sequence[float]) -> Tensor:
        """One value for each episode, as [rows]."""
        repeats = torch.tensor(self.lengths, dtype=torch.long)
        return torch.tensor(values, dtype=torch.float).repeat_interleave(repeats).to(self.device)

    def _minibatch(self, turns: list[Turn], policy: Policy, settings: RLSettings) -> Minibatch:
        trainable_layers = settings.trainable_layers
        size = settings.tokens_per_pass or TOKENS_PER_PASS[self.device.type]
        minibatch = Minibatch(sum(gather(sum(len(turn.decisions) for turn in turns))))
        for pack in packs(turns, size, padded=not policy.engine.shares_prefixes):
            rows = [row for turn in pack for row in self.rows[turn]]
            minibatch.packs.append(Pack(pack, rows, Trunk(trainable_layers)))
        if is_sharded():  # each pass needs every rank's shards, so all make as many passes
            missing = max(gather(len(minibatch.packs))) - len(minibatch.packs)
            minibatch.packs += [Pack([FILLER], [], Trunk(trainable_layers)) for _ in range(missing)]
        return minibatch
