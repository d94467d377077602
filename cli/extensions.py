"""The options of the commands that can run a user's own code."""

from pathlib import Path
from typing import Annotated

import typer


def _load(files: list[Path] | None) -> list[Path] | None:
    if files:
        from ..data.runtime.registry import load_files

        load_files(files)
    return files


# The files run as the option is read, so a command need do nothing with it.
Load = Annotated[
    list[Path] | None,
    typer.Option(
        "--load",
        metavar="FILE.py",
        envvar="WEBGPT_LOAD",
        callback=_load,
        help="Your own file, which registers commands, observation layouts or RL methods.",
    ),
]
Force = Annotated[
    bool,
    typer.Option("--force", help="Run again what uses your own code, even if it seems up to date."),
]
