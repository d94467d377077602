"""The reward model, its training, and best-of-n."""

from .model import RewardModel
from .selection import best_of_n
from .train import RewardSettings, train_reward

__all__ = ["RewardModel", "RewardSettings", "best_of_n", "train_reward"]
