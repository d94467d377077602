"""Cross-validation over questions: every comparison is judged by a model that never saw it."""

from collections.abc import Sequence
from pathlib import Path

from ..data.errors import UserError
from ..data.records import Comparison
from ..data.runtime.progress import note
from ..policy.settings import HardwareSettings
from .evaluate import Figures, Judged, against_length, figures, judge, read_decisive
from .model import load_backbone
from .probes import make_probes
from .settings import RewardSettings
from .splits import fold_of, hold_out
from .train import fit


def cross_validate(
    comparisons: Sequence[Path],
    model: str | Path,
    *,
    folds: int = 5,
    probe_questions: int = 200,
    settings: RewardSettings | None = None,
    hardware: HardwareSettings | None = None,
    seed: int = 0,
) -> dict[str, Figures]:
    """Each fold's model is trained on all the files together. The figures are for each file."""
    settings, hardware = settings or RewardSettings(), hardware or HardwareSettings()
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
    spoilt = [make_probes(each, settings.probed // (folds - 1), seed) for each, _ in splits]

    judged: dict[str, list[list[Judged]]] = {name: [] for name in files}
    probes: dict[str, list[Judged]] = {name: [] for name in files}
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
    if reward_model:
        asked = (each.question for file in files.values() for fold in file for each in fold)
        reward_model.card.warn_of_overlap(asked, model)
    return {name: _figures(judged[name], probes[name]) for name in files}


def _by_fold(comparisons: Sequence[Comparison], folds: int) -> list[list[Comparison]]:
    groups: list[list[Comparison]] = [[] for _ in range(folds)]
    for each in comparisons:
        groups[fold_of(each, folds)].append(each)
    return groups


def _figures(folds: list[list[Judged]], probes: list[Judged]) -> Figures:
    decisive = [[pair for pair in fold if pair[0].score] for fold in folds]
    return figures([pair for fold in folds for pair in fold], probes) | {
        "folds": [against_length(fold) if fold else None for fold in decisive]
    }
