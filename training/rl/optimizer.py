"""Adam over all ranks: with whole copies of the weights (DDP), or with shards of them (FSDP)."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor

from ...data.runtime.ranks import world_size
from ...policy.fitting.tuning import blocks_of, trainable, unsharded
from ...policy.fitting.weights import GradientGuard
from ...policy.hardware import is_sharded
from ...policy.model import Policy

MAX_GRADIENT_NORM = 1.0
BUCKET_BYTES = 2**27


def shard(policy: Policy) -> Policy:
    """In place, if FSDP was asked for."""
    if is_sharded():
        mesh = init_device_mesh(policy.device.type, (world_size(),))
        halved = torch.bfloat16 if policy.bf16 else None
        precision = MixedPrecisionPolicy(halved, torch.float32, cast_forward_inputs=False)
        for part in (*blocks_of(policy.model), policy.model):
            fully_shard(part, mesh=mesh, mp_policy=precision, reshard_after_forward=True)
    return policy


class Optimizer:
    """Each rank's loss is its share of the whole, so their gradients are summed."""

    def __init__(self, model: nn.Module, learning_rate: float) -> None:
        self.weights, self.guard = trainable(model), GradientGuard()
        self.adam = torch.optim.Adam(self.weights.values(), learning_rate, fused=True)
        for weight in self.weights.values():  # made now, so that a checkpoint can fill them
            moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            self.adam.state[weight] = {"step": torch.zeros((), device=weight.device), **moments}

    @property
    def steps(self) -> int:
        return int(next(iter(self.adam.state.values()))["step"])

    def step(self) -> float:
        """Returns the norm of the gradient before clipping, or 0 if it was skipped."""
        if world_size() > 1:
            self._sum_gradients()
        norm = unsharded(nn.utils.clip_grad_norm_(self.weights.values(), MAX_GRADIENT_NORM))
        if self.guard.accepts(norm):
            self.adam.step()
        self.adam.zero_grad()
        return norm.nan_to_num(0, 0).item()

    def tensors(self) -> dict[str, Any]:
        return {
            name: {"weight": weight.detach(), **self.adam.state[weight]}
            for name, weight in self.weights.items()
        }

    def _sum_gradients(self) -> None:
        """Once an update, so that ranks may make different numbers of backward passes."""
        whole = []
        for weight in self.weights.values():
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
            if isinstance(weight, DTensor):
                weight.grad *= world_size()  # FSDP has averaged them
            else:
                whole.append(weight.grad)
        for bucket in _buckets(whole):
            flat = torch.cat([each.flatten() for each in bucket])
            torch.distributed.all_reduce(flat)
            for each, summed in zip(bucket, flat.split([e.numel() for e in bucket]), strict=True):
                each.copy_(summed.view_as(each))


def _buckets(tensors: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """Each exchange waits for every rank, so few large ones beat many small ones."""
    bucket: list[Tensor] = []
    size = 0
    for each in tensors:
        if bucket and size + each.nbytes > BUCKET_BYTES:
            yield bucket
            bucket, size = [], 0
        bucket.append(each)
        size += each.nbytes
    if bucket:
        yield bucket
