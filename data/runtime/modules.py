"""Loading code late: a user's own file, and those of our modules that are slow to import."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import UserError


def run_python_file(path: Path) -> dict[str, Any]:
    """The names that it defines."""
    from ..files import require_file  # which is itself slow to import

    require_file(path)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the files beside it; last, so that they hide no library
    # Registered, so that pydantic and dataclasses find the file's own types by name.
    module = ModuleType(f"webgpt_user_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise UserError(f"{path}: {type(error).__name__}: {error}") from error
    return vars(module)


def on_first_use(package: str, **modules: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports each of these names from its module."""

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name], package), name)

    return load
