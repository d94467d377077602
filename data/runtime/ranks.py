"""The processes that `accelerate launch` starts, which share one file system.

With a single process, nothing here imports torch.
"""

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

from ..errors import UserError

T = TypeVar("T")

PATIENCE = timedelta(days=7)  # the others wait while the first builds a corpus


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def is_main() -> bool:
    return rank() == 0


def gather(value: T) -> list[T]:
    """Every rank's value, in order. All of them must call this."""
    if world_size() == 1:
        return [value]
    import torch.distributed

    values: list[Any] = [None] * world_size()
    torch.distributed.all_gather_object(values, value, group=_group())
    return values


def pooled(items: Sequence[T]) -> tuple[list[T], slice]:
    """All the ranks' items, and where this one's are among them."""
    shares = gather(list(items))
    start = sum(map(len, shares[: rank()]))
    return [each for share in shares for each in share], slice(start, start + len(items))


def together(work: Callable[[], T]) -> T:
    """Each rank does its own work. If one fails for a reason that a user can mend, all do."""
    results, failure = [], None
    try:
        results.append(work())
    except (UserError, OSError) as error:
        failure = error
    if first := next(filter(None, gather(failure)), None):
        raise first
    return results[0]


def on_main(work: Callable[[], T]) -> T:
    """The first rank does the work, and all get its result."""
    result: Any = together(work if is_main() else lambda: None)
    return gather(result)[0]


@cache
def _group() -> Any:
    """Python objects go over the CPU, so that waiting keeps no GPU busy."""
    import torch
    from accelerate import PartialState

    PartialState(cpu=not torch.cuda.is_available(), timeout=PATIENCE)
    group = torch.distributed.new_group(backend="gloo", timeout=PATIENCE)
    atexit.register(_close_group)
    return group


def _close_group() -> None:
    """A gloo thread that frees a tensor while Python shuts down aborts the process.

    The default group is left: closing NCCL's can wait for ranks that are not stopping.
    """
    import torch.distributed

    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group(_group())
    _group.cache_clear()  # its threads end with the last reference
