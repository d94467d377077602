"""The parts that settings name: commands, observation layouts, advantage estimators and losses.

Records and checkpoints store only the name, so opening one never runs code. A user's parts come
from a file that the user loads.
"""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..errors import UserError
from .modules import run_python_file

T = TypeVar("T")

# By setting and name: a user's part, and the file that registered it.
_USERS: dict[tuple[str, str], tuple[Any, Path]] = {}


class Registry(Generic[T]):
    """The parts that `setting` may name. A package offers one as an entry point, too."""

    def __init__(
        self,
        kind: str,
        setting: str,
        built_in: Mapping[str, T],
        checked: Callable[[Any], T] = lambda part: part,
    ) -> None:
        self._kind, self._setting, self._built_in = kind, setting, dict(built_in)
        self._checked = checked

    def add(self, name: str, part: T) -> None:
        """For a `register_…` function to call. A second part of one name replaces the first."""
        if not name.isidentifier():
            raise UserError(f"{name!r} cannot be the {self._kind}'s name: use letters and _")
        if name in self._built_in:
            raise UserError(f"the {self._kind} {name} is built in; choose another name")
        _USERS[self._setting, name] = part, Path(inspect.stack(0)[2].filename)

    def __getitem__(self, name: str) -> T:
        if name not in self._built_in and (self._setting, name) not in _USERS:
            self._load_entry_point(name)
        return self._built_in[name] if name in self._built_in else _USERS[self._setting, name][0]

    def _load_entry_point(self, name: str) -> None:
        offered = entry_points(group=f"webgpt.{self._setting}")
        if name in offered.names:
            point = offered[name]
            try:
                part = self._checked(point.load())
            except (ImportError, AttributeError) as error:
                raise UserError(f"cannot load the {self._kind} {point.value} ({error})") from error
            if point.module.startswith("webgpt."):
                self._built_in[name] = part
            else:
                _USERS[self._setting, name] = part, Path(sys.modules[point.module].__file__ or "")
            return
        added = (each for setting, each in _USERS if setting == self._setting)
        known = ", ".join(sorted({*self._built_in, *added, *offered.names}))
        raise UserError(
            f"there is no {self._kind} named {name!r} (known: {known}); "
            "give the file that registers it with --load FILE.py"
        )


def users_parts(config: Any, setting: str = "") -> Iterator[tuple[Any, Path]]:
    """Each part of a user's that these stored settings name, with the file that registered it."""
    if isinstance(config, dict):
        for key, value in config.items():
            yield from users_parts(value, key)
    elif isinstance(config, list):
        for value in config:
            yield from users_parts(value, setting)
    elif isinstance(config, str) and (setting, config) in _USERS:
        yield _USERS[setting, config]


def load_files(paths: Iterable[str | Path]) -> None:
    """Runs a user's Python files, which register their parts."""
    for path in paths:
        run_python_file(Path(path).expanduser())
