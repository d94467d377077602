"""Linear layers that keep a copy of their weights in the layout of the CPU's matrix kernels."""

import math
import platform
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.weak import WeakTensorKeyDictionary
from transformers.pytorch_utils import Conv1D

# By weight, so that models which share a layer share its copy too.
PACKED = WeakTensorKeyDictionary()
# Without AVX-512, the ordinary product is a seventh faster once there are this many rows.
MAX_ROWS = 48 if torch.backends.cpu.get_cpu_capability() == "AVX2" else math.inf


class PackedLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if not _may_pack(self.weight, input):
            return super().forward(input)
        return _product(input, self.weight, self.bias, transposed=False)


class PackedConv1D(Conv1D):
    """GPT-2's linear layer, whose weights are transposed."""

    def forward(self, x: Tensor) -> Tensor:
        if not _may_pack(self.weight, x):
            return super().forward(x)
        return _product(x, self.weight, self.bias, transposed=True)


def use_packed_weights(model: nn.Module, bf16: bool) -> None:
    """Does nothing where oneDNN has no such kernels."""
    has_kernels = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
    if has_kernels and (not bf16 or torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        for layer in model.modules():
            layer.__class__ = {nn.Linear: PackedLinear, Conv1D: PackedConv1D}.get(
                type(layer), type(layer)
            )


def _may_pack(weight: Tensor, input: Tensor) -> bool:
    """The kernel has no backward pass. Weights that are being trained use it only to sample."""
    is_constant = not (weight.requires_grad or input.requires_grad)
    pays = weight.is_cpu and input.shape[:-1].numel() <= MAX_ROWS
    return pays and (is_constant or torch.is_inference_mode_enabled())


def _product(input: Tensor, weight: Tensor, bias: Tensor | None, transposed: bool) -> Tensor:
    dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else weight.dtype
    state, stored = (weight._version, weight.data_ptr(), dtype), PACKED.get(weight)
    if stored is None or stored[0] != state:
        rows = (weight.T if transposed else weight).detach().to(dtype).contiguous()
        stored = PACKED[weight] = state, torch.ops.mkldnn._reorder_linear_weight(rows, 256)
    bias = None if bias is None else bias.detach().to(dtype)
    return torch.ops.mkldnn._linear_pointwise(input.to(dtype), stored[1], bias, "none", [], "")


def _forget(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    """A fused optimizer changes weights without changing their version."""
    for group in optimizer.param_groups:
        for weight in group["params"]:
            PACKED.pop(weight, None)


register_optimizer_step_post_hook(_forget)
