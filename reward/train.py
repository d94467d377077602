"""Training the reward model on comparisons."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ..data import read_comparisons
from ..data.errors import UserError
from ..data.records import Comparison
from ..data.runtime.checkpoints import Checkpoints, RuntimeSettings
from ..data.runtime.progress import note
from ..data.runtime.stage import run_stage
from ..policy.checkpoint import as_input
from ..policy.fitting.log import Trackers, write_log
from ..policy.settings import HardwareSettings
from .evaluate import accuracy
from .finetune import finetune
from .model import RewardModel, load_backbone
from .probes import make_probes, pasted_quotes
from .settings import RewardSettings
from .signals.weights import Head, fit_weights
from .splits import Part, hold_out, select_part


def train_reward(
    comparisons: Path | Sequence[Path],
    model: str | Path,
    out: Path,
    *,
    part: Part = "all",
    settings: RewardSettings | None = None,
    hardware: HardwareSettings | None = None,
    runtime: RuntimeSettings | None = None,
    seed: int = 0,
) -> None:
    """Trains a reward model from `model`, a cloned policy or any other backbone, into `out`.

    The parts "training" and "validation" share no question, so a model trained on the second can
    judge what was optimised against a model trained on the first.
    """
    settings, hardware = settings or RewardSettings(), hardware or HardwareSettings()
    paths = [Path(comparisons)] if isinstance(comparisons, str | Path) else list(comparisons)
    trackers = Trackers(out, runtime)

    def work(folder: Path) -> None:
        everything = [each for path in paths for each in read_comparisons(path)]
        ours = select_part(everything, part, settings.second_model_share)
        training, validation = hold_out(ours, settings.validation_share)
        if not training:
            where = "" if part == "all" else f" in the {part} part"
            raise UserError(f"{', '.join(map(str, paths))}: no comparisons to train on{where}")
        reward_model = load_backbone(model, hardware, seed)
        questions = [each.question for each in training]
        reward_model.card.warn_of_overlap(questions, model)
        probes = make_probes(training, settings.probed, seed)
        watched = Checkpoints(folder, runtime), trackers
        log = fit(reward_model, training, probes, validation, settings, hardware, seed, *watched)
        write_log(folder, log)
        reward_model.card = reward_model.card.having_seen("reward", questions)
        reward_model.save(folder)

    name, folders = as_input(model)
    config = {"model": name, "part": part, "reward": settings, "hardware": hardware, "seed": seed}
    run_stage(out, config, [*paths, *folders], work, on_all_ranks=settings.method == "finetune")


def fit(
    model: RewardModel,
    training: Sequence[Comparison],
    probes: Sequence[Comparison],
    validation: Sequence[Comparison],
    settings: RewardSettings,
    hardware: HardwareSettings,
    seed: int,
    checkpoints: Checkpoints | None = None,
    trackers: Trackers | None = None,
) -> list[dict[str, float]]:
    """Trains `model` in place, and returns the curves."""
    # The penalty is added afterwards: training would only learn to undo it.
    model.head = Head()
    if settings.method == "finetune":
        pairs = [*training, *probes]
        log = finetune(model, pairs, validation, settings, hardware, seed, checkpoints, trackers)
    else:
        model.encoder = model.encoder or model.load_encoder(settings.sentence_encoder)
        log = _fit_signals(model, training, probes, validation)
    model.head.length_penalty = settings.length_penalty
    return log


def _fit_signals(
    model: RewardModel,
    training: Sequence[Comparison],
    probes: Sequence[Comparison],
    validation: Sequence[Comparison],
) -> list[dict[str, float]]:
    if not model.had_output:
        note("warning: the backbone was never trained to score relevance; use a cross-encoder")
    # No fault measures copying, so that probe could only bend the others' weights.
    probes = [each for each in probes if each.annotations["probe"] != pasted_quotes.__name__]
    rows = model.signals([answer for each in (*training, *probes) for answer in each.answers])
    differences, spoilt = (rows[::2] - rows[1::2]).split([len(training), len(probes)])
    scores = torch.tensor([each.score for each in training])
    model.head.weights, log = fit_weights(differences, scores, spoilt)
    if (value := accuracy(model, validation)) is not None:
        log[-1]["validation_accuracy"] = value
    return log
