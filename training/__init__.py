"""Behavior cloning, RL, and the pipeline that joins every stage."""

from typing import TYPE_CHECKING

from ..data.runtime.modules import on_first_use
from .pipeline.recipe import Recipe, load_recipe
from .rl.settings import GRPOSettings, PPOSettings, WinnersSettings
from .settings import BCSettings

if TYPE_CHECKING:
    from .bc import train_bc
    from .choose import choose_epoch
    from .pipeline.pipeline import run_pipeline
    from .pipeline.run import Run
    from .rl.stage import train_rl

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

# So that a recipe is checked without torch.
__getattr__ = on_first_use(
    __name__,
    train_bc=".bc",
    choose_epoch=".choose",
    run_pipeline=".pipeline.pipeline",
    train_rl=".rl.stage",
    Run=".pipeline.run",
)
