"""The reward model, its training and evaluation, and best-of-n."""

from typing import TYPE_CHECKING

from ..data.runtime.modules import on_first_use
from .settings import RewardSettings, recommended_settings

if TYPE_CHECKING:
    from .crossval import cross_validate
    from .evaluate import evaluate_reward
    from .model import RewardModel
    from .selection import best_of_n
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

# So that a recipe is checked without torch.
__getattr__ = on_first_use(
    __name__,
    cross_validate=".crossval",
    evaluate_reward=".evaluate",
    RewardModel=".model",
    best_of_n=".selection",
    train_reward=".train",
)
