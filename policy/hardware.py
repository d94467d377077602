"""The device and precision that the hardware settings stand for."""

import os

import torch

from ..data.errors import UserError
from ..data.runtime.ranks import world_size
from .settings import HardwareSettings


def choose_device(hardware: HardwareSettings) -> torch.device:
    if hardware.device == "cuda" and not torch.cuda.is_available():
        raise UserError("hardware.device is cuda, but PyTorch finds no GPU")
    on_gpu = hardware.device != "cpu" and torch.cuda.is_available()
    return torch.device("cuda" if on_gpu else "cpu")


def place(model: torch.nn.Module, device: torch.device) -> None:
    """Copies weights even to the CPU: mapped from their file they are misaligned, and slow."""
    for weight in model.parameters():
        weight.data = weight.data.to(device, copy=True)
    model.to(device).eval()


def uses_bf16(hardware: HardwareSettings) -> bool:
    """Only native bf16 counts: emulated, it is slower than fp32."""
    if hardware.precision != "auto":
        return hardware.precision == "bf16"
    if choose_device(hardware).type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def is_sharded() -> bool:
    """Whether `accelerate launch` was asked for FSDP."""
    if world_size() == 1 or os.environ.get("ACCELERATE_USE_FSDP", "").lower() != "true":
        return False
    if os.environ.get("FSDP_VERSION") != "2":
        raise UserError("only FSDP2 is supported; launch with --fsdp_version 2")
    return True
