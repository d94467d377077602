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
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers import DynamicCache

from .tree import KeyValueCache, TokenTree, Wanted, common_prefix

TOKENS_PER_PASS = {"cpu": 2048, "mps": 4096, "cuda": 16384}  # of prompts
FEW_TOKENS = 32  # rows that lack no more than this are read together
CACHE_NAMES = ("cache", "past_key_values", "cache_params")  # by model, and by transformers' version

Place = tuple[int, int]  # a row, and a position among its tokens


@dataclass(eq=False)
class Rows:
    """A cache, and the tokens that it holds. Each row ends in the last of its `width` columns."""

    tokens: list[list[int]]
    width: int
    cache: Any
    order: list[int] = field(init=False)  # of the rows, by their tokens

    def __post_init__(self) -> None:
        self.order = sorted(range(len(self.tokens)), key=self.tokens.__getitem__)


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

    def rows_at_once(self, device: torch.device, longest: int, batch_size: int) -> int:
        """A recurrent state is not read in parts, so only its batch bounds the activations."""
        fitting = max(4 * TOKENS_PER_PASS[device.type] // longest, 1)
        return batch_size if self.cache == "rewinds" else min(fitting, batch_size)

    def finish(self, tree: TokenTree) -> None:
        if held := tree.cache and HELD.get(tree.cache):
            held.latest.cache = None

    def set_aside(self, tree: TokenTree) -> None:
        held, prompt = tree.cache and HELD.get(tree.cache), list(tree.prompt)
        if tree.cache and held and held.prompts and len(held.prompts.tokens) > 1:
            match = _match(held.prompts, [prompt], [len(prompt)])
            own = _shortened([prompt], len(prompt), match.unread, [(match, [0])])
            HELD[tree.cache] = Held(own, own)

    def _read_on(
        self, model: Any, rows: list[list[int]], places: list[Place], caches: list[KeyValueCache]
    ) -> Tensor:
        held, rewinds = HELD.get(caches[0]), self.cache == "rewinds"
        usable = [len(row) for row in rows]
        for row, position in places:
            usable[row] = min(usable[row], position)
        source = held and held.latest
        if rewinds and not held:
            earlier = (HELD.get(each.donor) for each in caches if each.donor)
            sources = list(dict.fromkeys(each.prompts for each in earlier if each and each.prompts))
            starts = [row[:most] for row, most in zip(rows, usable, strict=True) if most]
            source = _prefilled(model, starts, sources) if starts else None
        start, state = self._resumed(rows, usable, source)
        pads = [state.width - len(row) for row in rows]
        columns = [(row, pads[row] + position) for row, position in places]
        logits = _advance(model, state, start, state.width, columns)

        if held:
            vars(held.latest).update(vars(state))  # in place, or finished trees would keep the old
        else:
            held = Held(state, _taken(state) if rewinds else None)
        HELD.update(dict.fromkeys(caches, held))
        return logits

    def _resumed(
        self, rows: list[list[int]], usable: list[int], source: Rows | None
    ) -> tuple[int, Rows]:
        """The first column to read, and a cache for the rows that holds all before it."""
        width, match = max(map(len, rows)), source and _match(source, rows, usable)
        if match and _is_one_step(match, rows):
            source, donors, _ = match
            if donors != list(range(len(source.tokens))):
                source.cache.reorder_cache(torch.tensor(donors))
            return source.width, Rows(rows, source.width + 1, source.cache)
        if self.cache != "rewinds":
            return 0, Rows(rows, width, None)
        unread = match.unread if match else width
        parts = [(match, list(range(len(rows))))] if match else []
        return width - unread, Rows(rows, width, _shortened(rows, width, unread, parts).cache)


def _prefilled(model: Any, rows: list[list[int]], sources: Sequence[Rows]) -> Rows:
    """Reads what no source has. A row goes with others that lack about as much as it does."""
    groups: dict[int, dict[Rows | None, list[tuple[list[int], Match | None]]]] = {}
    each_source = [[_match(each, [row], [len(row)]) for row in rows] for each in sources]
    for row, *matches in zip(rows, *each_source, strict=True):
        best = min(matches, key=lambda each: each.unread, default=None)
        size = max(best.unread if best else len(row), FEW_TOKENS).bit_length()
        groups.setdefault(size, {}).setdefault(best and best.source, []).append((row, best))
    read = []
    for group in groups.values():
        members = [each for own in group.values() for each in own]
        tokens, parts = [row for row, _ in members], []
        width = max(map(len, tokens))
        unread = max(match.unread if match else width for _, match in members)
        for source, own in group.items():
            first = sum(len(places) for _, places in parts)
            if source:
                donors = [match.donors[0] for _, match in own if match]
                parts.append((Match(source, donors, unread), list(range(first, first + len(own)))))
        state = Rows(tokens, width, _shortened(tokens, width, unread, parts).cache)
        size = max(TOKENS_PER_PASS[model.device.type] // len(tokens), 16)  # bounds the activations
        for start in range(width - unread, width, size):
            _advance(model, state, start, min(start + size, width), [(0, start)])
        read.append(state)
    return read[0] if len(read) == 1 else _joined(read)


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
    order, donors, unread = source.order, [], 0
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


def _shortened(
    rows: Sequence[list[int]], width: int, unread: int, parts: Sequence[tuple[Match, list[int]]]
) -> Rows:
    """Every row without its last `unread` tokens. Reading some again costs what padding would.

    Each part is a match for the rows at those places, and the parts are in the rows' order.
    """
    shorter = [row[: max(len(row) - unread, 0)] for row in rows]
    if unread == width:
        return Rows(shorter, 0, DynamicCache())
    taken = []
    for (source, donors, _), places in parts:
        cache, device = DynamicCache(), source.cache.layers[0].keys.device
        shifts = [
            (source.width - len(source.tokens[donor])) - (width - len(rows[at]))
            for donor, at in zip(donors, places, strict=True)
        ]
        index, shift = torch.tensor([donors, shifts], device=device)[:, :, None]
        columns = (torch.arange(width - unread, device=device) + shift).clamp(min=0)
        for number, layer in enumerate(source.cache.layers):
            states = (e[index, :, columns].transpose(1, 2) for e in (layer.keys, layer.values))
            cache.update(next(states), next(states), number)
        taken.append(Rows([shorter[at] for at in places], width - unread, cache))
    return taken[0] if len(taken) == 1 else _joined(taken)


def _joined(parts: Sequence[Rows]) -> Rows:
    """One batch of them all. It takes their layers over one by one, so as not to hold both."""
    width, cache = max(each.width for each in parts), DynamicCache()
    for number in range(len(parts[0].cache.layers)):
        layers = [(each.cache.layers.pop(0), (0, 0, width - each.width, 0)) for each in parts]
        keys = torch.cat([nn.functional.pad(layer.keys, pad) for layer, pad in layers])
        values = torch.cat([nn.functional.pad(layer.values, pad) for layer, pad in layers])
        cache.update(keys, values, number)
    return Rows([row for each in parts for row in each.tokens], width, cache)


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
