"""PPO over whole episodes, as in the paper's section 3.2.

One departure: the value model is a small network on the frozen reference's hidden states, which
the KL penalty computes anyway. It shares nothing with the policy and costs almost nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from statistics import fmean

import torch
from pydantic import Field
from torch import Tensor, nn

from ..data.errors import UserError
from ..data.progress import note
from ..data.records import Episode, Settings
from ..policy.model import Policy
from ..policy.rollouts import Actor, Rollout
from ..policy.sampler import TOKENS_PER_PASS
from ..policy.turns import Turn, packs, score_turns
from .advantages import bounded_exp, clipped_loss, gae, token_rewards

Scorer = Callable[[Sequence[Episode]], list[float | None]]  # None where there is no answer

MAX_BAD_GRADIENTS = 3


class PPOSettings(Settings):
    iterations: int = Field(default=20, ge=1)
    questions: int = Field(default=16, ge=1)  # in each iteration
    samples: int = Field(default=4, ge=1)  # for each question
    minibatches: int = Field(default=2, ge=1)
    epochs: int = Field(default=1, ge=1)
    learning_rate: float = Field(default=1e-5, gt=0)
    value_learning_rate: float = Field(default=1e-3, gt=0)
    kl_coefficient: float = Field(default=0.02, ge=0)
    clip: float = Field(default=0.2, gt=0)
    gamma: float = Field(default=1.0, gt=0, le=1)
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    trainable_layers: int | None = Field(default=None, ge=1)  # from the top; None is everything
    validate_every: int = Field(default=5, ge=1)  # iterations, if there are validation questions
    validation_questions: int = Field(default=64, ge=1)  # at most


class ValueModel(nn.Sequential):
    def __init__(self, features: int) -> None:
        output = nn.Linear(64, 1)
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        super().__init__(
            nn.LayerNorm(features), nn.Linear(features, 64), nn.GELU(), output, nn.Flatten(0)
        )


@dataclass
class Experience:
    """A batch of rollouts. Each tensor has a row for every decision, episode after episode."""

    rollouts: list[Rollout]
    rows: dict[Turn, range]
    old_log_probs: Tensor
    features: Tensor
    advantages: Tensor
    returns: Tensor


class PPO:
    def __init__(
        self, actor: Actor, reference: Policy, scorer: Scorer, settings: PPOSettings
    ) -> None:
        self.actor, self.reference, self.scorer, self.settings = actor, reference, scorer, settings
        self.policy = actor.policy  # left in eval mode: with dropout, two passes would disagree
        self.policy.train_only_top(settings.trainable_layers)
        features = reference.model.get_output_embeddings().in_features
        self.value = ValueModel(features).to(self.policy.device)
        weights = [each for each in self.policy.model.parameters() if each.requires_grad]
        self.optimizer = torch.optim.Adam(weights, settings.learning_rate, fused=True)
        self.value_optimizer = torch.optim.Adam(
            self.value.parameters(), settings.value_learning_rate
        )
        self.bad_gradients = 0

    def iterate(self, questions: Sequence[str], seed: int | str) -> dict[str, float]:
        """Samples episodes for the questions, learns from them, and returns what to log."""
        rollouts = list(self.actor.roll_out(questions, self.settings.samples, seed))
        experience, log = self.assess(rollouts)
        random, updates = Random(seed), []
        for _ in range(self.settings.epochs):
            # A question's samples stay together, as they share most of their prompts.
            order = random.sample(range(len(questions)), len(questions))
            count = min(self.settings.minibatches, len(questions))
            for groups in (set(order[start::count]) for start in range(count)):
                turns = [turn for each in rollouts if each.group in groups for turn in each.turns]
                updates.append(self.update(experience, turns))
        log |= {name: fmean(update[name] for update in updates) for name in updates[0]}
        return log | {"sampler_gap": updates[0]["sampler_gap"]}  # later, the policy has moved

    @torch.no_grad()
    def assess(self, rollouts: list[Rollout]) -> tuple[Experience, dict[str, float]]:
        """Rewards, values and advantages."""
        turns = [turn for rollout in rollouts for turn in rollout.turns]
        rows, count = {}, 0
        for turn in turns:
            rows[turn] = range(count, count := count + len(turn.decisions))
        reference, features = self._read(self.reference, rows)
        if self.policy.bf16:  # there, a cached pass and a whole one differ by as much as the clip
            old, _ = self._read(self.policy, rows)
        else:
            old = reference.new_tensor([each.log_prob for turn in turns for each in turn.decisions])

        settings, log_ratios, values = self.settings, old - reference, self.value(features)
        lengths = [sum(len(turn.decisions) for turn in rollout.turns) for rollout in rollouts]
        scores = self.scorer([rollout.episode for rollout in rollouts])
        groups = [rollout.group for rollout in rollouts]
        rewards = token_rewards(scores, log_ratios.split(lengths), groups, settings.kl_coefficient)
        advantages = torch.cat(
            [
                gae(reward, value, settings.gamma, settings.gae_lambda)
                for reward, value in zip(rewards, values.split(lengths), strict=True)
            ]
        )
        normalized = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-6)

        answered = [score for score in scores if score is not None]
        steps = sum(len(rollout.episode.steps) for rollout in rollouts)
        log = {
            **({"reward": fmean(answered)} if answered else {}),
            "answered": len(answered) / len(rollouts),
            "failed_actions": sum(rollout.failed_actions for rollout in rollouts) / steps,
            # Nats an episode: the penalty's own estimate, and one that is never negative.
            "kl": log_ratios.sum().item() / len(rollouts),
            "kl_k3": (bounded_exp(-log_ratios) - 1 + log_ratios).sum().item() / len(rollouts),
        }
        return Experience(rollouts, rows, old, features, normalized, advantages + values), log

    def update(self, experience: Experience, turns: Sequence[Turn]) -> dict[str, float]:
        """One step for the policy and one for the value model."""
        minibatch = [row for turn in turns for row in experience.rows[turn]]
        entropy = clipped = gap = 0.0
        for pack, rows in self._packs(turns, experience.rows):
            log_probs, entropies = score_turns(self.policy, pack)
            old, advantages = experience.old_log_probs[rows], experience.advantages[rows]
            loss = clipped_loss(log_probs, old, advantages, self.settings.clip)
            (loss.sum() / len(minibatch)).backward()

            sampled = old.new_tensor([each.log_prob for turn in pack for each in turn.decisions])
            gap = max(gap, (log_probs - sampled).abs().max().item())
            clipped += ((bounded_exp(log_probs - old) - 1).abs() > self.settings.clip).sum().item()
            entropy += entropies.sum().item()
        self._step(self.optimizer)

        values = self.value(experience.features[minibatch])
        value_loss = nn.functional.mse_loss(values, experience.returns[minibatch])
        value_loss.backward()
        self._step(self.value_optimizer)
        return {
            "entropy": entropy / len(minibatch),
            "clip_share": clipped / len(minibatch),
            "value_loss": value_loss.item(),
            "sampler_gap": gap,
        }

    def _step(self, optimizer: torch.optim.Optimizer) -> None:
        if nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1.0).isfinite():
            optimizer.step()
        else:
            self.bad_gradients += 1
            note("warning: skipped a gradient that was not finite")
        optimizer.zero_grad()
        if self.bad_gradients >= MAX_BAD_GRADIENTS:
            raise UserError("PPO's gradients keep being non-finite; lower ppo.learning_rate")

    def _packs(
        self, turns: Sequence[Turn], rows: dict[Turn, range]
    ) -> Iterator[tuple[list[Turn], list[int]]]:
        # A backward pass keeps every layer's activations, so passes are smaller than in sampling.
        for pack in packs(turns, min(TOKENS_PER_PASS[self.policy.device.type], 2048)):
            yield pack, [row for turn in pack for row in rows[turn]]

    def _read(self, policy: Policy, rows: dict[Turn, range]) -> tuple[Tensor, Tensor]:
        """At every decision, the log-probability and the hidden state that predicts it."""
        log_probs, order = [], []
        with _hidden_states(policy) as hidden:
            for pack, places in self._packs(list(rows), rows):
                log_probs.append(score_turns(policy, pack)[0])
                order += places
        unsort = torch.tensor(order).argsort()
        return torch.cat(log_probs)[unsort], torch.cat(hidden)[unsort].float()


@contextmanager
def _hidden_states(policy: Policy) -> Iterator[list[Tensor]]:
    """Collects what goes into the output layer."""
    seen: list[Tensor] = []
    layer = policy.model.get_output_embeddings()
    with layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0])):
        yield seen
