"""Behavior cloning, PPO, and the pipeline that joins every stage."""

from .bc import BCSettings, train_bc
from .pipeline import run_pipeline
from .ppo import PPOSettings
from .recipe import Recipe, load_recipe
from .rl import train_ppo
from .run import Run

__all__ = [
    "BCSettings",
    "PPOSettings",
    "Recipe",
    "Run",
    "load_recipe",
    "run_pipeline",
    "train_bc",
    "train_ppo",
]
