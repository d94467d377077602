"""GRPO: PPO's objective with no value model. A question's other samples are the baseline."""

from torch import Tensor

from ...policy.fitting.log import Row
from .advantages import centred, clipped_loss, k3, less_branch_means
from .learner import Experience, Learner
from .settings import GRPOSettings


class GRPO(Learner[GRPOSettings]):
    def credit(self, experience: Experience) -> Row:
        """Every decision of an episode gets that episode's standard score within its group."""
        batch = experience.batch
        standard = centred(experience.scores, batch.groups, self.settings.scale)
        for advantages, score in zip(
            batch.by_episode(experience.advantages), standard, strict=True
        ):
            advantages.fill_(score)
        if self.settings.branch_baseline:
            experience.advantages = less_branch_means(
                experience.advantages, batch.states, batch.is_text
            )
        return {}

    def loss(self, log_probs: Tensor, experience: Experience, rows: list[int]) -> Tensor:
        """The KL penalty is a term of the loss, and not of the reward."""
        old, advantages = experience.old_log_probs[rows], experience.advantages[rows]
        penalty = k3(log_probs - experience.reference.log_probs[rows])
        clipped = clipped_loss(log_probs, old, advantages, self.settings.clip)
        return clipped + self.settings.kl_coefficient * penalty
