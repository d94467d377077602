"""A model that loads when it is first needed, and reads no pair twice."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...policy.settings import HardwareSettings

if TYPE_CHECKING:
    from ...reward.entailment import NliModel, Pair, Reading


class Reader:
    def __init__(self, name: str, hardware: HardwareSettings | None = None) -> None:
        self.name, self.hardware = name, hardware
        # A folder may be trained again under the same name.
        files = sorted(path for path in Path(name).glob("*") if path.is_file())
        stamps = [
            (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files
        ]
        self.identity = stamps or name
        self.known: dict[Pair, Reading] = {}

    @cached_property
    def model(self) -> "NliModel":
        from ...reward.entailment import NliModel

        return NliModel(self.name, self.hardware)

    def read(self, pairs: Iterable["Pair"]) -> list["Reading"]:
        pairs = list(pairs)
        # One citation alone often gives the premise that all of them gave together.
        if new := [pair for pair in pairs if pair not in self.known]:
            self.known |= self.model.infer(new)
        return [self.known[pair] for pair in pairs]
