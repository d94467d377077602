"""Choosing between a local model and a remote one, by name."""

from ...data.errors import UserError
from ...policy.remote.client import RemoteModel, is_remote
from ...policy.settings import HardwareSettings
from .models import Model
from .remote import RemoteAgentModel


def open_model(
    name: str, base_url: str | None = None, hardware: HardwareSettings | None = None
) -> Model:
    """`openai:NAME` is on a server. Any other name is a Hugging Face model or a folder."""
    if is_remote(name):
        return RemoteAgentModel(RemoteModel(name, base_url))
    if base_url:
        raise UserError(f"--base-url is for a remote model, as in --model openai:{name}")
    from ...policy.model import Policy  # these import torch
    from .local import LocalAgentModel

    return LocalAgentModel(Policy(name, hardware), name)
