"""Models that act: loading, the grammar, the sampler and whole episodes."""

from .model import Policy
from .rollouts import Actor
from .settings import HardwareSettings, SamplerSettings

__all__ = ["Actor", "HardwareSettings", "Policy", "SamplerSettings"]
