"""Models that act: loading, the grammar, the sampler and whole episodes, here or on a server."""

from typing import TYPE_CHECKING

from ..data.runtime.modules import on_first_use
from .remote.client import RemoteError, RemoteModel, is_remote
from .settings import HardwareSettings, SamplerSettings

if TYPE_CHECKING:
    from .model import Policy
    from .rollouts import Actor

__all__ = [
    "Actor",
    "HardwareSettings",
    "Policy",
    "RemoteError",
    "RemoteModel",
    "SamplerSettings",
    "is_remote",
]

# So that a remote model starts without torch.
__getattr__ = on_first_use(__name__, Actor=".rollouts", Policy=".model")
