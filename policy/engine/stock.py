"""Reading trees with the model's own attention and cache: a padded row for each branch.

Any causal model can do this, on any device, in one batched call for each layer. No row has a hole,
which a sliding window or a recurrent state would notice: rows without a cache are padded on the
right, and those with one on the left.
"""

import inspect
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers import DynamicCache

from .tree import KeyValueCache, TokenTree, Wanted, common_prefix

TOKENS_PER_PASS = {"cpu": 2048, "mps": 4096, "cuda": 16384}  # of prompts
CACHE_NAMES = ("cache", "past_key_values", "cache_params")  # by model, and by transformers' version

Place = tuple[int, int]  # a row, and a position among its tokens


@dataclass(eq=False)
class Rows:
    """A cache, and the tokens that it holds. Each row ends in the last of its `width` columns."""

    tokens: list[list[int]]
    width: int
    cache: Any


class Held(NamedTuple):
    """What the trees of one batch share."""

    latest: Rows
    prompts: Rows | None  # as they were first read, for the next prompts to go on from


class Match(NamedTuple):
    source: Rows
    donors: list[int]  # for each row, the source's nearest
    unread: int  # the most tokens that a row has beyond its donor's


HELD: WeakKeyDictionary[KeyValueCache, Held] = WeakKeyDictionary()


@dataclass(frozen=True)
class StockEngine:
    """A cache that `rewinds` has only keys and values. One that `steps` has a recurrent state."""

    cache: Literal["rewinds", "steps", "none"]
    in_step: bool = True
    shares_prefixes = False

    def read(self, model: nn.Module, wanted: Wanted) -> Tensor:
        rows, places = _rows(wanted)
        trees = list(dict.fromkeys(tree for tree, _ in wanted))
        caches = [tree.cache for tree in trees if tree.cache]
        if self.cache == "none" or len(caches) < len(trees):
            width = max(map(len, rows))
            ids = _tensor(model, [row + [0] * (width - len(row)) for row in rows])
            return _output(model, places, input_ids=ids, use_cache=False)[0]
        logits = self._read_on(model, rows, places, caches)
        for tree in trees:
            tree.mark_read()
        return logits

    def _read_on(
        self, model: Any, rows: list[list[int]], places: list[Place], caches: list[KeyValueCache]
    ) -> Tensor:
        held, rewinds = HELD.get(caches[0]), self.cache == "rewinds"
        start, state = self._resumed(rows, places, held, caches)
        pads = [state.width - len(row) for row in rows]
        columns = [(row, pads[row] + position) for row, position in places]
        # Long prompts are read in parts, which bounds the activations.
        size = max(TOKENS_PER_PASS[model.device.type] // len(rows), 16)
        first = min(column for _, column in columns)
        while rewinds and start + size < first:
            _advance(model, state, start, start + size, [(0, start)])
            start += size
        logits = _advance(model, state, start, state.width, columns)

        if held:
            vars(held.latest).update(vars(state))  # in place, or finished trees would keep the old
        else:
            held = Held(state, _taken(state) if rewinds else None)
        HELD.update(dict.fromkeys(caches, held))
        return logits

    def _resumed(
        self,
        rows: list[list[int]],
        places: list[Place],
        held: Held | None,
        caches: list[KeyValueCache],
    ) -> tuple[int, Rows]:
        """The first column to read, and a cache for the rows that holds all before it."""
        width, rewinds = max(map(len, rows)), self.cache == "rewinds"
        usable = [len(row) for row in rows]
        for row, position in places:
            usable[row] = min(usable[row], position)

        matches = [_match(held.latest, rows, usable)] if held else []
        if matches and _is_one_step(matches[0], rows):
            source, donors, _ = matches[0]
            if donors != list(range(len(source.tokens))):
                source.cache.reorder_cache(torch.tensor(donors))
            return source.width, Rows(rows, source.width + 1, source.cache)
        if not rewinds:
            return 0, Rows(rows, width, None)
        if not held:
            earlier = [HELD.get(each.donor) for each in caches if each.donor]
            sources = dict.fromkeys(each.prompts for each in earlier if each)
            matches = [_match(each, rows, usable) for each in sources if each]
        best = min(matches, key=lambda each: each.unread, default=None)
        if not best or best.unread == width:
            return 0, Rows(rows, width, DynamicCache())
        return width - best.unread, Rows(rows, width, _rewound(best, rows, width))


def _rows(wanted: Wanted) -> tuple[list[list[int]], list[Place]]:
    """The fewest rows that pass through the wanted slots, and where each of those is."""
    by_tree: dict[TokenTree, set[int]] = defaultdict(set)
    for tree, slot in wanted:
        by_tree[tree].add(slot)
    rows: list[list[int]] = []
    row_of: dict[tuple[TokenTree, int], int] = {}
    for tree, slots in by_tree.items():
        while slots:
            spans = tree.spans(max(slots))
            passed = {slot for span in spans for slot in _among(slots, span)}
            row_of |= {(tree, slot): len(rows) for slot in passed}
            slots -= passed
            rows.append([])
            for span in spans:
                rows[-1] += tree.tokens[span.start : span.stop]
    return rows, [(row_of[tree, slot], tree.positions[slot]) for tree, slot in wanted]


def _among(slots: set[int], span: range) -> Iterator[int]:
    fewer, more = (span, slots) if len(span) < len(slots) else (slots, span)
    return (slot for slot in fewer if slot in more)


def _match(source: Rows, rows: Sequence[list[int]], usable: Sequence[int]) -> Match:
    order = sorted(range(len(source.tokens)), key=source.tokens.__getitem__)
    donors, unread = [], 0
    for row, most in zip(rows, usable, strict=True):
        at = bisect(order, row, key=source.tokens.__getitem__)
        neighbours = order[max(at - 1, 0) : at + 1]
        shared, donor = max((common_prefix(source.tokens[n], row), -n) for n in neighbours)
        donors.append(-donor)
        unread = max(unread, len(row) - min(shared, most))
    return Match(source, donors, unread)


def _is_one_step(match: Match, rows: Sequence[list[int]]) -> bool:
    lengths = (len(match.source.tokens[donor]) + 1 for donor in match.donors)
    return match.unread == 1 and list(lengths) == [len(row) for row in rows]


def _rewound(match: Match, rows: Sequence[list[int]], width: int) -> DynamicCache:
    """Every row without its last `unread` tokens. Reading some again costs what padding would."""
    source, cache = match.source, DynamicCache()
    device = source.cache.layers[0].keys.device
    shifts = [
        (source.width - len(source.tokens[donor])) - (width - len(row))
        for donor, row in zip(match.donors, rows, strict=True)
    ]
    donors, shift = torch.tensor([match.donors, shifts], device=device)[:, :, None]
    columns = (torch.arange(width - match.unread, device=device) + shift).clamp(min=0)
    for number, layer in enumerate(source.cache.layers):
        states = (each[donors, :, columns].transpose(1, 2) for each in (layer.keys, layer.values))
        cache.update(next(states), next(states), number)
    return cache


def _taken(state: Rows) -> Rows:
    """It shares the tensors, which a cache replaces as it grows and never writes to."""
    cache = DynamicCache()
    cache.layers = [copy(layer) for layer in state.cache.layers]
    return Rows(state.tokens, state.width, cache)


def _advance(model: Any, state: Rows, start: int, stop: int, columns: Sequence[Place]) -> Tensor:
    """Reads these columns into the cache."""
    pads = [state.width - len(row) for row in state.tokens]
    ids = [
        [0] * (min(pad, stop) - start) + row[max(start - pad, 0) : max(stop - pad, 0)]
        for row, pad in zip(state.tokens, pads, strict=True)
    ]
    positions = torch.arange(stop, device=model.device) - _tensor(model, pads)[:, None]
    accepted = inspect.signature(model.forward).parameters
    name = next(each for each in CACHE_NAMES if each in accepted)
    inputs = {"input_ids": _tensor(model, ids), "use_cache": True, name: state.cache}
    if any(pads):  # without a mask, attention can take its fastest kernel
        inputs["attention_mask"] = (positions >= 0).long()
    if "position_ids" in accepted:
        inputs["position_ids"] = positions[:, start:].clamp(min=0)
    logits, output = _output(model, [(row, column - start) for row, column in columns], **inputs)
    state.cache = next(output[each] for each in CACHE_NAMES if each in output)
    return logits


def _output(model: Any, places: Sequence[Place], **inputs: Any) -> tuple[Tensor, Any]:
    """The output layer is given only these places, as one row."""
    rows, columns = _tensor(model, list(places)).T
    output_layer = getattr(model, "module", model).get_output_embeddings()  # DDP wraps a model
    with output_layer.register_forward_pre_hook(
        lambda _, given: (given[0][rows, columns][None], *given[1:]), prepend=True
    ):
        output = model(**inputs)
    return output.logits[0], output


def _tensor(model: nn.Module, numbers: list[Any]) -> Tensor:
    return torch.tensor(numbers, device=next(model.parameters()).device)
