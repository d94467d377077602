"""From an episode's reward to an advantage for each of its decisions.

Time steps are the tokens where the policy had a choice, in order across the episode's turns.
Prompts, forced tokens and padding never enter these tensors, so they cannot dilute the credit.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..reward.selection import with_floor

MAX_LOG_RATIO = 20.0


def bounded_exp(log_ratio: Tensor) -> Tensor:
    return log_ratio.clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp()


def token_rewards(
    scores: Sequence[float | None],
    log_ratios: Sequence[Tensor],
    groups: Sequence[int],
    kl_coefficient: float,
) -> list[Tensor]:
    """The KL penalty on every decision, and the episode's score on the last one.

    An episode with no answer (a score of None) gets a total, penalties included, of a margin below
    the batch's worst answer. So giving up pays neither in score nor by dodging the penalty.
    """
    penalties = [-kl_coefficient * each for each in log_ratios]
    totals = [
        None if score is None else score + penalty.sum().item()
        for score, penalty in zip(scores, penalties, strict=True)
    ]
    centred = _centre(torch.tensor(with_floor(totals), dtype=torch.float64), torch.tensor(groups))
    for penalty, total in zip(penalties, centred.tolist(), strict=True):
        penalty[-1] += total - penalty.sum()
    return penalties


def _centre(totals: Tensor, groups: Tensor) -> Tensor:
    """Comparisons fix scores only up to a constant for each question, so that is taken out."""
    peers = (groups[:, None] == groups).double()
    peers[peers.sum(dim=1) == 1] = 1  # a question's only sample is measured against the batch
    return totals - peers @ totals / peers.sum(dim=1)


def gae(rewards: Tensor, values: Tensor, gamma: float, lam: float) -> Tensor:
    """Generalized advantage estimation over one episode. Only its last decision is terminal."""
    following = torch.cat([values[1:], values.new_zeros(1)])
    advantages, running = [], 0.0
    for delta in reversed((rewards + gamma * following - values).tolist()):
        running = delta + gamma * lam * running
        advantages.append(running)
    return rewards.new_tensor(advantages[::-1])


def clipped_loss(log_probs: Tensor, old: Tensor, advantages: Tensor, epsilon: float) -> Tensor:
    """PPO's objective at each decision, as a loss."""
    ratio = bounded_exp(log_probs - old)
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - epsilon, 1 + epsilon) * advantages)
