"""Behavior cloning, RL, and the pipeline that joins every stage."""

from .bc import BCSettings, train_bc
from .choose import choose_epoch
from .pipeline import run_pipeline
from .recipe import Recipe, load_recipe
from .rl import train_rl
from .rl_settings import GRPOSettings, PPOSettings, WinnersSettings
from .run import Run

__all__ = [
    "BCSettings",
    "GRPOSettings",
    "PPOSettings",
    "Recipe",
    "Run",
    "WinnersSettings",
    "choose_epoch",
    "load_recipe",
    "run_pipeline",
    "train_bc",
    "train_rl",
]
