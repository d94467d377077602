"""Behavior cloning, RL, and the pipeline that joins every stage."""

from typing import TYPE_CHECKING

from ..data.runtime.modules import on_first_use
from .pipeline.recipe import Recipe, load_recipe
from .rl.parts import Decisions, Group, register_advantage, register_loss
from .rl.settings import GRPOSettings, PPOSettings, WinnersSettings
from .settings import BCSettings

if TYPE_CHECKING:
    from .bc import train_bc
    from .choose import choose_epoch
    from .pipeline.comparing import compare_runs
    from .pipeline.pipeline import run_pipeline
    from .pipeline.run import Run
    from .rl.stage import train_rl
    from .trained import Checkpoint

__all__ = [
    "BCSettings",
    "Checkpoint",
    "Decisions",
    "GRPOSettings",
    "Group",
    "PPOSettings",
    "Recipe",
    "Run",
    "WinnersSettings",
    "choose_epoch",
    "compare_runs",
    "load_recipe",
    "register_advantage",
    "register_loss",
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
    Checkpoint=".trained",
    compare_runs=".pipeline.comparing",
)
