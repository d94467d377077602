"""A turn is a prompt and the action sampled after it, kept as the very ids that were used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from .grammar import unpack
from .model import Policy
from .tree import TokenTree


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
    """The one distribution that is both sampled from and scored."""
    mask = torch.from_numpy(unpack(allowed, logits.shape[-1])).to(logits.device)
    scaled = logits / logits.new_tensor(temperatures)[:, None]
    return torch.where(mask, scaled, -torch.inf).log_softmax(-1)


def packs(turns: Sequence[Turn], max_tokens: int) -> Iterator[list[Turn]]:
    """Turns in groups that each fit one forward pass, with equal prompts side by side."""
    pack: list[Turn] = []
    size = 0
    for turn in sorted((turn for turn in turns if turn.decisions), key=lambda turn: turn.prompt):
        shared = bool(pack) and pack[-1].prompt == turn.prompt
        cost = turn.decisions[-1].index + 1
        if pack and size + cost + (0 if shared else len(turn.prompt)) > max_tokens:
            yield pack
            pack, size, shared = [], 0, False
        pack.append(turn)
        size += cost + (0 if shared else len(turn.prompt))
    if pack:
        yield pack


def score_turns(policy: Policy, turns: Sequence[Turn]) -> tuple[Tensor, Tensor]:
    """The log-probability and the entropy at each decision of the turns, in order."""
    trees = {turn.prompt: TokenTree(turn.prompt) for turn in turns}
    wanted, tokens, allowed = [], [], []
    for turn in turns:
        tree = trees[turn.prompt]
        slots = tree.predictors(turn.action[: turn.decisions[-1].index + 1])
        for decision in turn.decisions:
            wanted.append((tree, slots[decision.index]))
            tokens.append(turn.action[decision.index])
            allowed.append(decision.allowed)
    temperatures = [decision.temperature for turn in turns for decision in turn.decisions]
    log_probs = log_softmax(policy.logits(wanted), allowed, temperatures)
    entropy = torch.special.entr(log_probs.detach().exp()).sum(-1)
    return log_probs[range(len(tokens)), tokens], entropy
