"""A turn is a prompt and the action sampled after it, kept as the very ids that were used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from .engine.tree import TokenTree, common_prefix
from .grammar import stacked, unpack
from .model import Policy

MAX_DECISIONS = 1024  # in a pack


@dataclass(frozen=True)
class Decision:
    """A token that the policy chose, as opposed to one that the grammar forced."""

    index: int  # into the action
    allowed: bytes | None  # a bit for each token; None without a grammar
    temperature: float
    log_prob: float


@dataclass(eq=False)
class Turn:
    prompt: tuple[int, ...]
    action: list[int] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)


def log_softmax(
    logits: Tensor, allowed: Sequence[bytes | None], temperatures: Sequence[float]
) -> Tensor:
    """The one distribution that is both sampled from and scored: [rows, vocabulary]."""
    scaled = logits / logits.new_tensor(temperatures)[:, None]
    return torch.where(_mask(allowed, logits), scaled, -torch.inf).log_softmax(-1)


def _mask(allowed: Sequence[bytes | None], logits: Tensor) -> Tensor:
    if logits.is_cpu:
        return torch.from_numpy(unpack(allowed, logits.shape[-1]))
    return unpack_on(logits.device, allowed, logits.shape[-1])


def unpack_on(device: torch.device, allowed: Sequence[bytes | None], size: int) -> Tensor:
    """As `unpack`, but only the bits of the distinct masks travel to the device."""
    rows = {bits: row for row, bits in enumerate(dict.fromkeys(allowed))}
    bits = torch.tensor(stacked(list(rows), size), device=device)
    each_bit = torch.tensor([1 << bit for bit in range(8)], dtype=torch.uint8, device=device)
    masks = (bits[:, :, None] & each_bit).flatten(1)[:, :size].bool()
    return masks[torch.tensor([rows[each] for each in allowed], device=device)]


def packs(turns: Sequence[Turn], max_tokens: int, padded: bool = False) -> Iterator[list[Turn]]:
    """Turns in groups that each fit one forward pass: as a tree, or as `padded` rows.

    A turn stays with one that goes on from it, so a transcript is never split.
    """
    rows: list[list[Turn]] = []  # each has its longest turn first
    for turn in sorted((turn for turn in turns if turn.decisions), key=_tokens, reverse=True):
        if rows and _tokens(rows[-1][0])[: len(_tokens(turn))] == _tokens(turn):
            rows[-1].append(turn)
        else:
            rows.append([turn])
    rows = sorted(rows, key=lambda row: -len(_tokens(row[0]))) if padded else rows[::-1]
    pack: list[Turn] = []
    size = decided = 0
    before: tuple[int, ...] = ()
    for row in rows:
        tokens = _tokens(row[0])
        shared = 0 if padded else common_prefix(before, tokens)
        cost = len(_tokens(pack[0])) if padded and pack else len(tokens) - shared
        # A row that is mostly shared costs less here, over the limit, than in a pass of its own.
        limit = 2 * max(max_tokens, len(tokens)) if 2 * shared > len(tokens) else max_tokens
        # Each decision that is not shared costs a row of logits, as wide as the vocabulary.
        places = {len(turn.prompt) + each.index for turn in row for each in turn.decisions}
        new = sum(place >= shared for place in places)
        if pack and (size + cost > limit or decided + new > MAX_DECISIONS):
            yield pack
            pack, size, decided, cost, new = [], 0, 0, len(tokens), len(places)
        pack, size, decided, before = pack + row, size + cost, decided + new, tokens
    if pack:
        yield pack


def decision_slots(turns: Sequence[Turn]) -> list[tuple[TokenTree, int]]:
    """The turns as one tree, and the slot that predicts each of their decisions, in order."""
    tree, wanted = TokenTree(), []
    for turn in turns:
        slots = tree.predictors(_tokens(turn))[len(turn.prompt) :]
        wanted += [(tree, slots[decision.index]) for decision in turn.decisions]
    return wanted


class Readout(NamedTuple):
    """What a model makes of each decision of some turns, in order."""

    log_probs: Tensor  # [decisions]
    entropy: Tensor  # [decisions]
    features: Tensor  # [decisions, width]: the hidden state that predicts each


def score_turns(policy: Policy, turns: Sequence[Turn]) -> Readout:
    """One pass over the turns, under the masks and temperatures that sampled them."""
    decisions = [decision for turn in turns for decision in turn.decisions]
    tokens = [turn.action[decision.index] for turn in turns for decision in turn.decisions]
    # Samples that agree so far stand before the same choice.
    choices = [
        (state, decision.allowed, decision.temperature)
        for state, decision in zip(decision_slots(turns), decisions, strict=True)
    ]
    rows = {choice: row for row, choice in enumerate(dict.fromkeys(choices))}
    states, allowed, temperatures = zip(*rows, strict=True)
    hidden: list[Tensor] = []
    output_layer = policy.model.get_output_embeddings()
    with output_layer.register_forward_pre_hook(lambda _, inputs: hidden.append(inputs[0][0])):
        log_probs = log_softmax(policy.logits(states), allowed, temperatures)
    with torch.no_grad():
        entropy = -(log_probs.softmax(-1).mul_(log_probs.clamp(min=-1e4))).sum(-1)
    places = [rows[choice] for choice in choices]
    return Readout(log_probs[places, tokens], entropy[places], hidden[0].detach()[places].float())


def _tokens(turn: Turn) -> tuple[int, ...]:
    """Up to the last decision: no loss depends on what follows it."""
    return (*turn.prompt, *turn.action[: turn.decisions[-1].index + 1])
