"""Which of a transformer's weights are trained, and saving the result as an ordinary model."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor
from torch.utils.checkpoint import checkpoint
from transformers.pytorch_utils import Conv1D

from ...data.errors import UserError
from ...data.runtime.ranks import is_main
from ..settings import TuningSettings

LORA_SCALE = 2  # alpha over rank


def blocks_of(model: Any) -> nn.ModuleList:
    depth = model.config.get_text_config().num_hidden_layers
    for stack in model.modules():
        if isinstance(stack, nn.ModuleList) and len(stack) == depth:
            return stack
    raise UserError(f"cannot find the layers of {model.name_or_path}; train all of its weights")


def trainable(model: nn.Module) -> dict[str, Tensor]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def tune(model: Any, settings: TuningSettings, bf16: bool) -> None:
    """Freezes what is not to be trained, so that the backward pass stops early."""
    if not (settings.trainable_layers or settings.lora_rank or settings.gradient_checkpointing):
        return
    top = blocks_of(model)[-(settings.trainable_layers or 0) :]
    if settings.lora_rank:
        _add_adapters(model, top, settings.lora_rank, bf16)
    elif settings.trainable_layers:
        model.requires_grad_(False)
        top.requires_grad_(True)
    if settings.gradient_checkpointing:
        # transformers' own switch works only in training mode, which would turn dropout on.
        for block in top:
            block.forward = partial(checkpoint, block.forward, use_reentrant=False)


def _add_adapters(model: Any, blocks: nn.Module, rank: int, bf16: bool) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    layers = {each for each in blocks.modules() if isinstance(each, nn.Linear | Conv1D)}
    config = LoraConfig(
        r=rank,
        lora_alpha=LORA_SCALE * rank,
        target_modules=[name for name, each in model.named_modules() if each in layers],
        fan_in_fan_out=any(isinstance(each, Conv1D) for each in layers),
    )
    inject_adapter_in_model(config, model)
    if bf16:  # these are never updated, so they need no more precision than the arithmetic has
        for layer in layers:
            layer.to(torch.bfloat16)


def plain_weights(model: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Whole tensors under their usual names, with adapters merged. All ranks must call this."""
    for name, weight in model.named_parameters():
        if ".lora_" in name:
            continue
        whole = unsharded(weight)
        if name.endswith(".base_layer.weight"):
            layer: Any = model.get_submodule(name.removesuffix(".base_layer.weight"))
            down, up = (unsharded(each["default"].weight) for each in (layer.lora_A, layer.lora_B))
            change = LORA_SCALE * up.float() @ down.float()
            whole = whole + (change.T if layer.fan_in_fan_out else change)
        yield _plain_name(name), whole


def _plain_name(name: str) -> str:
    """Adapters, activation checkpointing and torch.compile each put a wrapper in the path."""
    wrappers = ("base_layer", "_checkpoint_wrapped_module", "_orig_mod")
    return ".".join(part for part in name.split(".") if part not in wrappers)


def unsharded(tensor: Tensor) -> Tensor:
    return tensor.full_tensor().detach() if isinstance(tensor, DTensor) else tensor.detach()


def reshard(model: nn.Module) -> None:
    """After a pass with no backward, FSDP may keep whole copies that hide changes to the shards."""
    for part in model.modules():
        if isinstance(part, FSDPModule):
            part.reshard()


def save_model(model: Any, folder: Path) -> None:
    """An ordinary Hugging Face folder. All ranks must call this."""
    weights = {name: each.cpu() for name, each in plain_weights(model) if is_main()}
    saved = set(map(_plain_name, model.state_dict()))
    buffers = ((_plain_name(name), each) for name, each in model.named_buffers())
    weights |= {name: each.cpu() for name, each in buffers if name in saved}
    if is_main():
        model.save_pretrained(folder, state_dict=weights)


class Trunk:
    """What the frozen layers make of one input. Twins of a model compute it only once."""

    def __init__(self, trainable_layers: int | None) -> None:
        self.trainable_layers = trainable_layers
        self._output: list[Any] = []

    @contextmanager
    def shared_with(self, model: nn.Module) -> Iterator[None]:
        frozen = blocks_of(model)[: -self.trainable_layers] if self.trainable_layers else []
        if not frozen:
            yield
        elif not self._output:
            with frozen[-1].register_forward_hook(lambda _, __, out: self._output.append(out)):
                yield
        else:
            for block in frozen:
                block.forward = lambda *_, **__: self._output[0]
            try:
                yield
            finally:
                for block in frozen:
                    del block.forward
