"""A new RL method: REINFORCE with a leave-one-out baseline (Ahmadian et al., arXiv 2402.14740).

webgpt train grpo questions.txt --model bc --reward reward --corpus corpus --out rloo \
    --load examples/rloo.py --set grpo.advantage=rloo --set grpo.loss=reinforce \
    --set grpo.minibatches=1
"""

import torch

from webgpt.training import Decisions, Group, register_advantage, register_loss


@register_advantage
def rloo(group: Group) -> torch.Tensor:
    """A whole episode is one action. Its baseline is the mean return of the others."""
    kl = torch.stack([each.sum() for each in group.log_ratios])
    returns = group.rewards - group.settings.kl_coefficient * kl  # [episodes]
    others = (returns.sum() - returns) / (len(returns) - 1)
    return returns - others


@register_loss
def reinforce(decisions: Decisions) -> torch.Tensor:
    """There is no ratio and no clipping, so take one step for each batch of episodes."""
    return -decisions.advantages * decisions.log_probs
