"""Where the tree engine keeps keys and values between passes."""

from collections.abc import Sequence
from weakref import WeakSet

from torch import Tensor

SPARE = 64  # slots to grow into


class KeyValueCache:
    """One tree's keys and values: for each layer, [2, heads, slots, size] with room to grow."""

    def __init__(self) -> None:
        self.buffers: dict[int, Tensor] = {}
        self.donor: KeyValueCache | None = None  # holds the slots before the first one written
        self.branch: list[int] = []  # the donor's slots for the last of those, past its prompt
        self.windows: dict[int, int | None] = {}  # each layer's sliding window
        self.bank: Bank | None = None  # whose row the buffers are
        self.row = 0

    def extend(self, layer: int, start: int, states: Tensor) -> Tensor:
        stop, buffer = start + states.shape[2], self.buffers.get(layer)
        if buffer is None or buffer.shape[2] < stop:
            donor = self.donor if buffer is None else None
            earlier, branch = (donor.buffers[layer], self.branch) if donor else (buffer, [])
            size = stop + (SPARE if buffer is None else max(SPARE, stop // 2))
            buffer = self.buffers[layer] = states.new_empty(
                *states.shape[:2], size, states.shape[3]
            )
            self.bank = None
            if earlier is not None:
                fork = start - len(branch)
                buffer[:, :, :fork] = earlier[:, :, :fork]
                if branch:
                    buffer[:, :, fork:start] = earlier[:, :, branch]
        buffer[:, :, start:stop] = states
        return buffer

    def leave_bank(self) -> None:
        """A row is a view, which would keep the whole bank in memory."""
        if self.bank:
            self.buffers = {layer: each.clone() for layer, each in self.buffers.items()}
            self.bank = None


class Bank:
    """Several trees' caches in one tensor a layer, [2, rows, heads, slots, size]."""

    def __init__(self, caches: Sequence[KeyValueCache], lengths: Sequence[int]) -> None:
        """It takes the caches over, with so many slots of each."""
        self.rows, self.slots = len(caches), max(lengths) + SPARE
        self.buffers: dict[int, Tensor] = {}
        self.members = WeakSet(caches)
        for old in {each.bank for each in caches if each.bank}:
            for each in old.members - self.members:
                if each.bank is old:
                    each.leave_bank()
        for layer in list(caches[0].buffers):
            like = caches[0].buffers[layer]
            # Zeros, as a masked slot is still multiplied.
            whole = like.new_zeros(2, self.rows, like.shape[1], self.slots, like.shape[3])
            for cache, length, own in zip(caches, lengths, whole.unbind(1), strict=True):
                own[:, :, :length] = cache.buffers[layer][:, :, :length]
                cache.buffers[layer] = own
            self.buffers[layer] = whole
        for row, cache in enumerate(caches):
            cache.bank, cache.row = self, row
