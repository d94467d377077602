"""The device and precision that the hardware settings stand for."""

import os

import torch

from ..data.errors import UserError
from ..data.runtime.ranks import world_size
from .settings import HardwareSettings


def choose_device(hardware: HardwareSettings) -> torch.device:
    """It also readies the libraries, so call it before a model is loaded."""
    if os.environ.get("ACCELERATE_USE_DEEPSPEED", "").lower() == "true":
        raise UserError("DeepSpeed is not supported; launch with DDP or with FSDP2")
    # With accelerate's default, only the first rank would get weights. Each runs its models.
    if "FSDP_CPU_RAM_EFFICIENT_LOADING" in os.environ:
        os.environ["FSDP_CPU_RAM_EFFICIENT_LOADING"] = "false"
    if hardware.device == "cuda" and not torch.cuda.is_available():
        raise UserError("hardware.device is cuda, but PyTorch finds no GPU")
    if hardware.device == "mps":
        if not torch.backends.mps.is_available():
            raise UserError("hardware.device is mps, but PyTorch finds no Apple GPU")
        return torch.device("mps")
    if hardware.device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    # On Hopper, masked attention goes to cuDNN, which spends 0.4 s on planning each new shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda")


def place(model: torch.nn.Module, device: torch.device) -> None:
    """Copies weights even to the CPU: mapped from their file they are misaligned, and slow."""
    for weight in model.parameters():
        weight.data = weight.data.to(device, copy=True)
    model.to(device).eval()


def uses_bf16(hardware: HardwareSettings) -> bool:
    """Only native bf16 counts: emulated, it is slower than fp32."""
    if hardware.precision != "auto":
        return hardware.precision == "bf16"
    if (device := choose_device(hardware).type) == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def is_sharded() -> bool:
    """Whether `accelerate launch` was asked for FSDP."""
    if world_size() == 1 or os.environ.get("ACCELERATE_USE_FSDP", "").lower() != "true":
        return False
    if os.environ.get("FSDP_VERSION") != "2":
        raise UserError("only FSDP2 is supported; launch with --fsdp_version 2")
    return True
