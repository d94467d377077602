"""Reading runs, or single stages, for the page that sets them side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from os.path import commonpath
from pathlib import Path
from typing import Any

from ...data.errors import UserError
from ...data.files import read_json_lines, read_records
from ...data.records import Episode, Question
from ...data.runtime.progress import note
from ...data.runtime.stage import MANIFEST, read_manifest
from ...evaluation.report.comparison import Contender, Curves, write_comparison
from ...policy.checkpoint import LOG
from ..rl.settings import GRPOSettings, PPOSettings, WinnersSettings
from .paths import RunPaths
from .run_file import is_finished, read_recipe, trained_card

METHODS = {"ppo": PPOSettings, "grpo": GRPOSettings, "winners": WinnersSettings}


def compare_runs(folders: Sequence[Path], out: Path) -> dict[str, Any]:
    """Writes one page to `out`, and returns its figures. The first is the others' baseline.

    A folder is a run, or one stage's checkpoint, which has settings and curves but no test.
    """
    places = [each.resolve() for each in folders]
    if len(set(places)) < max(len(places), 2):
        raise UserError("give two or more different runs to compare")
    if any(out.resolve().is_relative_to(each) for each in places):
        raise UserError(f"{out} is inside one of the runs; choose another --out")
    root = Path(commonpath([each.parent for each in places]))
    names = [each.relative_to(root).as_posix() for each in places]
    return write_comparison(out, list(map(_contender, names, folders)))


def _contender(name: str, folder: Path) -> Contender:
    if (run := RunPaths(folder)).is_run:
        return _run(name, run)
    if not ((folder / MANIFEST).is_file() and (folder / LOG).is_file()):
        raise UserError(f"{folder}: neither a run nor a finished training stage")
    manifest = read_manifest(folder)
    config = manifest["config"] | {"inputs": [each[:8] for each in manifest["inputs"]]}
    config |= {m: kind(**config[m]).model_dump() for m, kind in METHODS.items() if m in config}
    card = trained_card(folder)  # which has the settings that were at their defaults, too
    config |= card.model_dump(include={"browser", "sampler"} & config.keys())
    stage = next((each for each in METHODS if each in config), None)
    stage = stage or ("reward" if "reward" in card.questions else "bc")
    return Contender(name, dict(_flat(config)), {stage: _log(folder)})


def _run(name: str, run: RunPaths) -> Contender:
    recipe = read_recipe(run.folder)
    unused = {"runtime", *(METHODS.keys() - set(recipe.methods))}
    settings = dict(_flat(recipe.model_dump(exclude=unused)))
    if not is_finished(run):
        note(f"warning: {run.folder} has not finished, so only its settings are shown")
        return Contender(f"{name} (unfinished)", settings, {})
    stages = ("bc", "reward", *recipe.methods)
    curves: Curves = {s: _log(run.model(s)) for s in stages if (run.model(s) / LOG).is_file()}
    systems: dict[str, dict[str, list[Episode]]] = defaultdict(lambda: defaultdict(list))
    for path in run.scored.glob("*.jsonl"):
        for episode in read_records(path, Episode):
            # Pages are most of an episode, and no figure needs them.
            light = episode.model_copy(update={"pages": {}, "searches": {}, "steps": []})
            systems[path.stem][episode.question].append(light)
    split = run.split(recipe.evaluation.split)
    questions = read_records(split, Question) if systems and split.is_file() else []
    return Contender(name, settings, curves, questions[: recipe.evaluation.questions], systems)


def _log(stage: Path) -> list[dict[str, float]]:
    return [row for _, row in read_json_lines(stage / LOG)]


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting, by the name that `--set` takes."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, list(value) if isinstance(value, tuple) else value
