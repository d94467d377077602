"""What makes a folder a run. Commands check this before they import torch."""

from pathlib import Path

from ...data.errors import UserError

RUN_FILE = "run.json"


def check_run(folder: Path, *finished: str) -> None:
    if not (folder / RUN_FILE).is_file():
        raise UserError(f"{folder}: not a run; make one with `webgpt run --out {folder}`")
    for stage in finished:
        if not (folder / stage).is_dir():
            raise UserError(f"{folder}: the run has not finished its {stage} stage")
