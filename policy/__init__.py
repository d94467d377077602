"""Models that act: loading, the grammar, the sampler and whole episodes, here or on a server."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .remote import RemoteError, RemoteModel, is_remote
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

_NEED_TORCH = {"Actor": ".rollouts", "Policy": ".model"}


def __getattr__(name: str) -> Any:
    """These load on first use, so that a remote model starts without torch."""
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_NEED_TORCH[name], __name__), name)
