"""The engines that read trees of tokens, and finding the best one that is right for a model."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from ...data.errors import UserError
from ...data.runtime.progress import note
from .attention import ATTENTION
from .stock import StockEngine
from .tree import KeyValueCache, TokenTree, TreeEngine, Wanted


class Engine(Protocol):
    @property
    def shares_prefixes(self) -> bool:
        """Whether a tree costs its tokens, and not the sum of its branches."""
        ...

    @property
    def in_step(self) -> bool:
        """Whether a sampler should add one token to every row at a time, even a forced one."""
        ...

    def read(self, model: nn.Module, wanted: Wanted) -> Tensor:
        """[len(wanted), vocabulary]: the model's output at these slots alone."""
        ...

    def rows_at_once(self, device: torch.device, longest: int, batch_size: int) -> int:
        """About the most actions that should be written together."""
        ...

    def finish(self, tree: TokenTree) -> None:
        """Its batch has been written, so only the prompts' keys and values are still of use."""
        ...

    def set_aside(self, tree: TokenTree) -> None:
        """A tree that will be inherited from much later lets go of its neighbours' memory."""
        ...


@torch.no_grad()
def choose_engine(model: Any, row: list[int], asked: str, branching: bool = False) -> Engine:
    """The first that reads `row` as a plain pass does. The model is left with its attention.

    `branching`: a prompt will have hundreds of continuations, too many for a row each.
    """
    config, name = model.config.get_text_config(), model.name_or_path
    if getattr(config, "attn_logit_softcapping", None):  # PyTorch's fused attention has no cap
        model.set_attn_implementation("eager")
    # Trees take a call for each prompt in each layer, which only a CPU is slow enough to hide.
    tries_trees = asked == "tree" or (asked == "auto" and (branching or model.device.type == "cpu"))
    own, plain = model.config._attn_implementation, _plain(model, row)
    if tries_trees and _has_only_keys_and_values(model):
        with suppress(ValueError):
            model.set_attn_implementation(ATTENTION)
        if model.config._attn_implementation == ATTENTION:
            if _agrees(TreeEngine(), model, row, plain):
                return TreeEngine()
            model.set_attn_implementation(own)
    if asked == "tree":
        raise UserError(f"the tree engine cannot run {name}; set hardware.engine=auto")
    for engine in _stock_engines(model):
        if _agrees(engine, model, row, plain):
            if engine.cache == "none":
                note(f"warning: {name} cannot batch with its cache, so it samples slowly")
            return engine
    raise UserError(f"{name} cannot be a policy: what it makes of a token depends on later ones")


def _stock_engines(model: Any) -> Iterator[StockEngine]:
    if _has_only_keys_and_values(model):
        # A GPU takes hardly longer over a forced run in every row than over one token.
        yield StockEngine("rewinds", in_step=model.device.type != "cuda")
    yield StockEngine("steps")
    yield StockEngine("none", in_step=False)


def _has_only_keys_and_values(model: Any) -> bool:
    return {type(each) for each in _layers(model)} <= {DynamicLayer, DynamicSlidingWindowLayer}


def _layers(model: Any) -> list[Any]:
    try:
        return list(DynamicCache(config=model.config).layers)
    except (KeyError, AttributeError):  # it has a cache of its own
        return [None]


def _plain(model: Any, row: list[int]) -> Tensor:
    return model(torch.tensor([row], device=model.device), use_cache=False).logits[0].float()


def _agrees(engine: Engine, model: Any, row: list[int], plain: Tensor) -> bool:
    """It reads prompts of two lengths, a step of each with a fork, and a prompt that goes on."""
    short, long = (TokenTree(row[:length], KeyValueCache()) for length in (3, 7))
    later = TokenTree(row, KeyValueCache())
    try:
        read = [engine.read(model, [(short, short.root), (long, long.root)])]
        fork = short.child(short.root, row[3] ^ 1)
        steps = [(each, each.child(each.root, row[each.root + 1])) for each in (short, long)]
        read.append(engine.read(model, [(short, fork), *steps])[1:])
        later.inherit(long)
        read.append(engine.read(model, [(later, later.root)]))
        gap = torch.cat(read).float() - plain[[2, 6, 3, 7, -1]]
    except torch.OutOfMemoryError:
        raise
    except Exception:  # a model that cannot be driven this way may fail in any other
        return False
    if engine.shares_prefixes:
        # A window that the model keeps only in its mask would not show in so short a row.
        windows = [getattr(each, "sliding_window", None) for each in _layers(model)]
        if not later.cache or list(later.cache.windows.values()) != windows:
            return False
    tolerance = 0.2 if model.dtype == torch.bfloat16 else 1e-3
    return bool((gap.std(dim=-1) <= tolerance * plain.std()).all())
