"""What PPO, GRPO and cloning on winners share: reading a batch, and stepping on its minibatches.

Only decisions are learned from: tokens where the grammar left the policy a choice.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from ...data.errors import UserError
from ...data.runtime.ranks import gather
from ...policy.fitting.log import Row
from ...policy.fitting.tuning import tune
from ...policy.model import Policy
from ...policy.rollouts import Rollout
from ...policy.turns import Readout, score_turns
from .advantages import bounded_exp, k3
from .batch import Batch, Minibatch
from .optimizer import Optimizer, shard
from .parts import LOSSES, Decisions
from .settings import GradientSettings, RLSettings

S = TypeVar("S", bound=RLSettings)


@dataclass
class Experience:
    """An iteration's episodes, ready to learn from. Each tensor is [the batch's decisions]."""

    batch: Batch
    scores: Sequence[float | None]  # for each episode; None where it has no answer
    old_log_probs: Tensor
    reference: Readout
    advantages: Tensor
    returns: Tensor  # what a value model learns


class Learner(ABC, Generic[S]):
    """A method says how to give `credit` and what the `loss` is. The rest is here."""

    def __init__(self, policy: Policy, settings: S) -> None:
        """The policy is left in eval mode: with dropout, two passes would disagree."""
        self.policy, self.settings = policy, settings
        tune(policy.model, settings, policy.bf16)
        self.reference = shard(policy.twin())
        self.optimizers = self.other_optimizers()
        self.optimizers["policy"] = Optimizer(shard(policy).model, settings.learning_rate)

    def other_optimizers(self) -> dict[str, Optimizer]:
        """Called while the policy is still whole."""
        return {}

    @abstractmethod
    def credit(self, experience: Experience) -> Row:
        """Fills in the advantages, and returns what to log."""

    @abstractmethod
    def loss(self, log_probs: Tensor, experience: Experience, rows: list[int]) -> Tensor:
        """[rows], from the policy's present `log_probs` at those rows of the batch."""

    @torch.no_grad()
    def assess(
        self, rollouts: list[Rollout], scores: Sequence[float | None]
    ) -> tuple[Experience, Row]:
        """The old log-probabilities are read afresh: in bf16, the sampler's are too far off."""
        batch = Batch(rollouts, self.policy, self.settings)
        old, reference = (self._read(each, batch) for each in (self.policy, self.reference))
        blank = torch.zeros_like(old.log_probs)
        experience = Experience(batch, scores, old.log_probs, reference, blank, blank.clone())
        # An episode that only answers is a fraction of one, and would dilute the mean.
        is_whole = [each.origin is None for each in rollouts]
        log_ratios = (old.log_probs - reference.log_probs)[batch.by_row(is_whole).bool()]
        episodes = sum(gather(sum(is_whole))) or 1
        sampled = [each.log_prob for turn in batch.rows for each in turn.decisions]
        gaps = (old.log_probs - blank.new_tensor(sampled)).abs().nan_to_num().tolist()
        log = {
            # Nats an episode: the penalty's own estimate, and one that is never negative.
            "kl": total(log_ratios) / episodes,
            "kl_k3": total(k3(log_ratios)) / episodes,
            "entropy": total(old.entropy) / (sum(gather(batch.size)) or 1),
            "sampler_gap": max(gather(max(gaps, default=0.0))),
        }
        return experience, log | self.credit(experience)

    def learn(
        self, experience: Experience, seed: int | str, after: Callable[[int], None] | None = None
    ) -> Row:
        """`after` is told the number of each update."""
        random, minibatches, updates = Random(seed), experience.batch.minibatches, []
        for _ in range(self.settings.epochs):
            for minibatch in random.sample(minibatches, len(minibatches)):
                updates.append(self.update(experience, minibatch))
                if after:
                    after(self.optimizers["policy"].steps)
        return {name: fmean(update[name] for update in updates) for name in (updates or [{}])[0]}

    def update(self, experience: Experience, minibatch: Minibatch) -> Row:
        """One step for the policy."""
        ratios = [experience.old_log_probs[:0]]
        for pack in minibatch.packs:
            log_probs = pack.read(self.policy, score_turns).log_probs[: len(pack.rows)]
            (self.loss(log_probs, experience, pack.rows).sum() / minibatch.size).backward()
            ratios.append(bounded_exp(log_probs.detach() - experience.old_log_probs[pack.rows]))
        log = {"grad_norm": self.optimizers["policy"].step()}
        if clip := getattr(self.settings, "clip", None):
            log["clip_share"] = total((torch.cat(ratios) - 1).abs() > clip) / minibatch.size
        return log

    def tensors(self) -> dict[str, Any]:
        """All that changes as it learns."""
        return {name: optimizer.tensors() for name, optimizer in self.optimizers.items()}

    def _read(self, policy: Policy, batch: Batch) -> Readout:
        width = policy.model.get_output_embeddings().in_features
        shapes = (batch.size,), (batch.size,), (batch.size, width)
        scores = Readout(*(torch.zeros(shape, device=policy.device) for shape in shapes))
        for pack in batch.packs:
            for column, values in zip(scores, pack.read(policy, score_turns), strict=True):
                column[pack.rows] = values[: len(pack.rows)]
        return scores


def users_loss(
    settings: GradientSettings, log_probs: Tensor, experience: Experience, rows: list[int]
) -> Tensor:
    """The registered loss that the settings name."""
    batch = experience.batch
    decisions = Decisions(
        log_probs=log_probs,
        old_log_probs=experience.old_log_probs[rows],
        reference_log_probs=experience.reference.log_probs[rows],
        advantages=experience.advantages[rows],
        episode_lengths=batch.by_row(batch.lengths)[rows],
        settings=settings,
    )
    losses = LOSSES[settings.loss or ""](decisions)
    if not (isinstance(losses, Tensor) and losses.shape == log_probs.shape):
        raise UserError(
            f"the loss {settings.loss} must give a tensor of one value for each decision"
        )
    if not losses.requires_grad:
        raise UserError(f"the loss {settings.loss} must depend on `log_probs`")
    return losses


def total(values: Tensor) -> float:
    """Over all ranks."""
    return sum(gather(values.sum().item()))
