"""The recipe that a run's folder records."""

from pathlib import Path

from ...data.errors import UserError
from ...data.files import read_json, validate, write_text
from ...data.records import Record
from ...policy.checkpoint import Card, read_card
from ...policy.settings import GRAMMAR, HardwareSettings, SamplerSettings
from .paths import RunPaths
from .recipe import Recipe


class RunFile(Record):
    recipe: Recipe
    finished: bool = True  # if not, the folder may hold results of other settings


def start_run(run: RunPaths, recipe: Recipe) -> None:
    """Other settings redo some stages, but a slip of the hand must not replace a whole run."""
    folder = run.folder
    if run.is_run and (run.bc.exists() or run.bc_epochs.exists()):
        if _subject(read_recipe(folder)) != _subject(recipe):
            raise UserError(
                f"{folder} holds a run on another corpus or model; choose another --out"
            )
    elif folder.exists() and not run.is_run and any(folder.iterdir()):
        raise UserError(f"{folder} exists and is not a run; choose a new or empty folder")
    _write(run, RunFile(recipe=recipe, finished=False))


def finish_run(run: RunPaths, recipe: Recipe) -> None:
    _write(run, RunFile(recipe=recipe))


def is_finished(run: RunPaths) -> bool:
    return _read(run).finished


def _write(run: RunPaths, stored: RunFile) -> None:
    write_text(run.run_file, stored.model_dump_json(indent=2) + "\n")


def _read(run: RunPaths) -> RunFile:
    run.check()
    return validate(RunFile, read_json(run.run_file), str(run.run_file))


def _subject(recipe: Recipe) -> list[str]:
    """Last names only, so that the data may move."""
    return [
        Path(each).name
        for each in (recipe.model, *sorted(recipe.data.corpus or recipe.data.answers))
    ]


def read_recipe(folder: Path) -> Recipe:
    """No file may name a vLLM server, which would be sent the weights and every question."""
    recipe = _read(RunPaths(folder)).recipe
    return recipe.model_copy(update={"sampler": recipe.sampler.here()})


def trained_card(model: str | Path) -> Card:
    """A run's cloned policy samples as its recipe says. Some stored cards hold only the grammar."""
    card, folder = read_card(model), Path(model).resolve()
    run = RunPaths(folder.parent)
    if folder in (run.bc, run.bc_epochs) and folder.is_dir() and run.is_run and card.sampler:
        grammar = card.sampler.model_dump(include=GRAMMAR)
        if card.sampler == SamplerSettings(**grammar):
            sampler = read_recipe(run.folder).sampler.model_copy(update=grammar)
            return card.model_copy(update={"sampler": sampler})
    return card


def answering_hardware(recipe: Recipe) -> HardwareSettings:
    """A run may be used on another machine than the one that trained it."""
    return recipe.hardware.model_copy(update={"device": "auto"})
