"""From an episode's reward to an advantage for each of its decisions.

Time steps are the tokens where the policy had a choice, in order across the episode's turns.
Prompts, forced tokens and padding never enter these tensors, so they cannot dilute the credit.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ...data.runtime.ranks import gather, pooled
from ...reward.selection import with_floor

MAX_LOG_RATIO = 20.0


def bounded_exp(log_ratio: Tensor) -> Tensor:
    return log_ratio.clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp()


def token_rewards(
    scores: Sequence[float | None],
    log_ratios: Sequence[Tensor],
    groups: Sequence[Hashable],
    kl_coefficient: float,
) -> list[Tensor]:
    """The KL penalty on every decision, and the episode's score on the last one.

    `log_ratios` and the result have a tensor of [decisions] for each episode.
    An episode with no answer (a score of None) gets a total, penalties included, of a margin below
    the batch's worst answer. So giving up pays neither in score nor by dodging the penalty.
    """
    penalties = [-kl_coefficient * each for each in log_ratios]
    totals = [
        None if score is None else score + penalty.sum().item()
        for score, penalty in zip(scores, penalties, strict=True)
    ]
    for penalty, total in zip(penalties, centred(totals, groups), strict=True):
        penalty[-1] += total - penalty.sum()
    return penalties


def centred(
    scores: Sequence[float | None],
    groups: Sequence[Hashable],
    scale: Literal["group", "batch"] | None = None,
) -> list[float]:
    """Each score less its group's mean, and over the standard deviation that `scale` names.

    Comparisons fix scores only up to a constant for each question, so that is taken out. A group's
    only member is measured against the whole batch, of all ranks.
    """
    (everyones, ours), (keys, _) = pooled(scores), pooled(groups)
    values, members = np.array(with_floor(everyones)), defaultdict(list)
    for row, key in enumerate(keys):
        members[key].append(row)
    result, whole = np.empty_like(values), (values.mean(), values.std())
    for rows in members.values():
        mean, deviation = (values[rows].mean(), values[rows].std()) if len(rows) > 1 else whole
        result[rows] = (values[rows] - mean) / (deviation + 1e-4 if scale == "group" else 1)
    if scale == "batch":
        result /= result.std() + 1e-4
    return result[ours].tolist()


def less_branch_means(
    advantages: Tensor, states: Sequence[Hashable], is_text: Sequence[bool]
) -> Tensor:
    """Each advantage less the mean of those in its state, so credit falls where episodes parted.

    The words of an answer then get none for the quote that was chosen before them. A choice of
    command that no other episode faced keeps its advantage, or it could never be learned.
    """
    numbers = {state: number for number, state in enumerate(dict.fromkeys(states))}
    rows, values = np.array([numbers[each] for each in states], int), advantages.cpu().numpy()
    totals, counts = np.bincount(rows, values)[rows], np.bincount(rows)[rows]
    has_baseline = (counts > 1) | np.array(is_text, bool)
    return advantages.new_tensor(values - has_baseline * totals / counts)


def normalized(values: Tensor, centre: bool = True) -> Tensor:
    mean, variance = moments(values)
    if centre:
        return (values - mean) / (variance**0.5 + 1e-6)
    return values / ((variance + mean**2) ** 0.5 + 1e-6)


def moments(values: Tensor) -> tuple[float, float]:
    """The mean and the variance, over all ranks."""
    sums = len(values), values.double().sum().item(), values.double().square().sum().item()
    count, total, squares = map(sum, zip(*gather(sums), strict=True))
    return total / count, max(squares / count - (total / count) ** 2, 0)


def k3(log_ratios: Tensor) -> Tensor:
    """An estimate of the KL divergence from the reference that is never negative."""
    return bounded_exp(-log_ratios) - 1 + log_ratios


def gae(rewards: Tensor, values: Tensor, gamma: float, lam: float) -> Tensor:
    """Generalized advantage estimation over one episode, all [decisions]. The last is terminal."""
    following = torch.cat([values[1:], values.new_zeros(1)])
    advantages, running = [], 0.0
    for delta in reversed((rewards + gamma * following - values).tolist()):
        running = delta + gamma * lam * running
        advantages.append(running)
    return rewards.new_tensor(advantages[::-1])


def clipped_loss(log_probs: Tensor, old: Tensor, advantages: Tensor, epsilon: float) -> Tensor:
    """PPO's objective at each decision, as a loss. All are [decisions]."""
    ratio = bounded_exp(log_probs - old)
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - epsilon, 1 + epsilon) * advantages)
