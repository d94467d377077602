"""Cross-validation over questions: every comparison is judged by a model that never saw it."""

from collections.abc import Sequence
from pathlib import Path

from ..data import read_answers
from ..data.errors import UserError
from ..data.runtime.progress import note
from ..policy.settings import HardwareSettings
from .evaluate import Figures, Judged, against_length, figures, judge, probe_figures, read_decisive
from .model import load_backbone
from .probes import make_probes, spoil, training_probes
from .settings import RewardSettings
from .splits import T, fold_of, hold_out
from .train import fit


def cross_validate(
    comparisons: Sequence[Path],
    model: str | Path,
    *,
    answers: Sequence[Path] = (),
    folds: int = 5,
    probe_questions: int = 200,
    settings: RewardSettings | None = None,
    hardware: HardwareSettings | None = None,
    seed: int = 0,
) -> dict[str, Figures]:
    """Each fold's model is trained on all the files together. The figures are for each file.

    A file of `answers` has only `probes`.
    """
    settings = (settings or RewardSettings()).resolved_for(model, comparisons)
    hardware = hardware or HardwareSettings()
    cited = {str(path): _by_fold(list(read_answers(path)), folds) for path in answers}
    files = {str(path): _by_fold(read_decisive(path), folds) for path in comparisons}
    splits = [
        hold_out(
            [each for file in files.values() for each in file[fold]], settings.validation_share
        )
        for fold in range(folds)
    ]
    if sum(bool(training) for training, _ in splits) < 2:
        raise UserError(f"too few questions for {folds} folds")
    # Made within a fold, so that no probe carries text from one fold to another.
    spoilt = [
        training_probes(
            splits[fold][0],
            [each for file in cited.values() for each in file[fold]],
            settings.probed // (folds - 1),
            seed,
            settings.method,
        )
        for fold in range(folds)
    ]

    judged: dict[str, list[list[Judged]]] = {name: [] for name in files}
    probes: dict[str, list[Judged]] = {name: [] for name in (*files, *cited)}
    reward_model = None
    for fold in range(folds):
        note(f"Fold {fold + 1} of {folds}")
        if reward_model is None or settings.method == "finetune":  # a frozen backbone is shared
            reward_model = load_backbone(model, hardware, seed)
        others = [other for other in range(folds) if other != fold]
        training = [each for other in others for each in splits[other][0]]
        validation = [each for other in others for each in splits[other][1]]
        against = [each for other in others for each in spoilt[other]]
        fit(reward_model, training, against, validation, settings, hardware, seed)
        for name, file in files.items():
            judged[name].append(judge(reward_model, file[fold]))
            held_out = make_probes(file[fold], probe_questions // folds, seed)
            probes[name] += judge(reward_model, held_out)
        for name in cited.keys() - files.keys():
            held_out = spoil(cited[name][fold], probe_questions // folds, seed)
            probes[name] += judge(reward_model, held_out)
    if reward_model:
        asked = (each.question for file in files.values() for fold in file for each in fold)
        reward_model.card.warn_of_overlap(asked, model)
    found = {name: {"probes": probe_figures(probes[name])} for name in cited}
    return found | {name: _figures(judged[name], probes[name]) for name in files}


def _by_fold(records: Sequence[T], folds: int) -> list[list[T]]:
    groups: list[list[T]] = [[] for _ in range(folds)]
    for each in records:
        groups[fold_of(each, folds)].append(each)
    return groups


def _figures(folds: list[list[Judged]], probes: list[Judged]) -> Figures:
    decisive = [[pair for pair in fold if pair[0].score] for fold in folds]
    return figures([pair for fold in folds for pair in fold], probes) | {
        "folds": [against_length(fold) if fold else None for fold in decisive]
    }
