"""The reward model, its training and evaluation, and best-of-n."""

from .crossval import cross_validate
from .evaluate import evaluate_reward
from .model import RewardModel
from .selection import best_of_n
from .settings import RewardSettings, recommended_settings
from .train import train_reward

__all__ = [
    "RewardModel",
    "RewardSettings",
    "best_of_n",
    "cross_validate",
    "evaluate_reward",
    "recommended_settings",
    "train_reward",
]
