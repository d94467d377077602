"""The parts of RL that a user may write: an advantage estimator and a loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from ...data.records import Episode
from ...data.runtime.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor

    from .settings import GradientSettings


@dataclass(frozen=True)
class Group:
    """The episodes of one question, or the answers that were written from the same references."""

    episodes: Sequence[Episode]
    rewards: "Tensor"  # [episodes]; one with no answer gets a margin below the batch's worst
    log_ratios: "Sequence[Tensor]"  # for each episode, [decisions]: log policy - log reference
    settings: "GradientSettings"


@dataclass(frozen=True)
class Decisions:
    """Tokens where the grammar left the policy a choice. Each tensor is [decisions].

    One call gets a part of a minibatch, which may hold only some of an episode's decisions.
    """

    log_probs: "Tensor"  # now; the only one with gradients
    old_log_probs: "Tensor"  # when the episodes were sampled
    reference_log_probs: "Tensor"  # under the starting weights
    advantages: "Tensor"
    episode_lengths: "Tensor"  # how many decisions each one's episode has
    settings: "GradientSettings"


# For each episode: one number, or a tensor with one for each of its decisions.
Estimator = Callable[[Group], "Tensor | Sequence[float] | Sequence[Tensor]"]
Loss = Callable[[Decisions], "Tensor"]  # at each decision; the step takes the minibatch's mean
E = TypeVar("E", bound=Estimator)
L = TypeVar("L", bound=Loss)

ESTIMATORS = Registry[Estimator]("advantage estimator", "advantage", {})
LOSSES = Registry[Loss]("loss", "loss", {})


def register_advantage(estimator: E) -> E:
    """Lets `grpo.advantage` name this function, which maps a `Group` to its advantages."""
    ESTIMATORS.add(getattr(estimator, "__name__", ""), estimator)
    return estimator


def register_loss(loss: L) -> L:
    """Lets `ppo.loss` and `grpo.loss` name this function, which maps `Decisions` to losses."""
    LOSSES.add(getattr(loss, "__name__", ""), loss)
    return loss
