"""GRPO: PPO's objective with no value model. A question's other samples are the baseline."""

from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor

from ...data.errors import UserError
from ...data.runtime.ranks import pooled, together
from ...policy.fitting.log import Row
from ...reward.selection import with_floor
from .advantages import centred, clipped_loss, k3, less_branch_means
from .learner import Experience, Learner, users_loss
from .parts import ESTIMATORS, Group
from .settings import GRPOSettings


class GRPO(Learner[GRPOSettings]):
    def credit(self, experience: Experience) -> Row:
        """Every decision of an episode gets that episode's standard score within its group."""
        batch = experience.batch
        if self.settings.advantage:
            _estimate(experience, self.settings)
        else:
            standard = centred(experience.scores, batch.groups, self.settings.scale)
            experience.advantages = batch.by_row(standard)
        if self.settings.branch_baseline:
            experience.advantages = less_branch_means(
                experience.advantages, batch.states, batch.is_text
            )
        return {}

    def loss(self, log_probs: Tensor, experience: Experience, rows: list[int]) -> Tensor:
        """The KL penalty is a term of the loss, and not of the reward."""
        if self.settings.loss:
            return users_loss(self.settings, log_probs, experience, rows)
        old, advantages = experience.old_log_probs[rows], experience.advantages[rows]
        penalty = k3(log_probs - experience.reference.log_probs[rows])
        clipped = clipped_loss(log_probs, old, advantages, self.settings.clip)
        return clipped + self.settings.kl_coefficient * penalty


def _estimate(experience: Experience, settings: GRPOSettings) -> None:
    """Fills in the advantages by a user's estimator, one group at a time."""
    batch, name = experience.batch, settings.advantage or ""
    everyones, ours = pooled(experience.scores)
    rewards = experience.advantages.new_tensor(with_floor(everyones)[ours])
    log_ratios = batch.by_episode(experience.old_log_probs - experience.reference.log_probs)
    slots, members = batch.by_episode(experience.advantages), defaultdict(list)
    for at, key in enumerate(batch.groups):
        members[key].append(at)

    def fill() -> None:
        for group in members.values():
            episodes = [batch.rollouts[at].episode for at in group]
            ratios = [log_ratios[at] for at in group]
            given = ESTIMATORS[name](Group(episodes, rewards[group], ratios, settings))
            given = list(given) if isinstance(given, Iterator) else given  # its errors are its own
            try:
                for at, advantage in zip(group, given, strict=True):
                    slots[at].copy_(torch.as_tensor(advantage))
            except (TypeError, ValueError, RuntimeError) as error:
                raise UserError(
                    f"the estimator {name} must give, for each episode, a number or a tensor "
                    "with one for each of its decisions"
                ) from error
        if not experience.advantages.isfinite().all():
            raise UserError(f"the estimator {name} gave an advantage that is not finite")

    together(fill)
