"""Where RL's rewards come from: a reward model, or a function of the user's own."""

import inspect
import math
import pkgutil
import runpy
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path

from ..data.errors import UserError
from ..data.files import require_file
from ..data.records import Episode, Question
from ..policy.checkpoint import as_input
from ..policy.settings import HardwareSettings
from ..reward.model import RewardModel
from ..reward.selection import score_answered

RewardFunction = Callable[[Episode, Question], float | None]  # None is below every number
RewardSource = str | Path | RewardFunction
Scorer = Callable[[Sequence[Episode], Sequence[Question]], list[float | None]]


def resolve_reward(source: RewardSource) -> RewardSource:
    """`FILE.py:NAME` and `MODULE:NAME` become the function. Anything else is a reward model."""
    if callable(source) or Path(source).exists() or ":" not in str(source):
        return source
    place, _, name = str(source).rpartition(":")
    if place.endswith(".py"):
        require_file(Path(place))
        function = runpy.run_path(place).get(name)
    else:
        try:
            function = pkgutil.resolve_name(str(source))
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(f"{source}: neither a reward model nor a function ({error})") from None
    if not callable(function):
        raise UserError(f"{place} has no function {name}")
    return function


def reward_as_input(source: RewardSource) -> tuple[str | None, list[Path]]:
    """How a stage knows a function: by its name, and by the file that it is written in."""
    if not callable(source):
        return as_input(source)
    function = source if inspect.isroutine(source) else type(source)
    try:
        file = Path(inspect.getfile(function))
    except TypeError:  # written in C, or at a prompt
        return function.__qualname__, []
    return function.__qualname__, [file] if file.is_file() else []


def load_scorer(source: RewardSource, hardware: HardwareSettings, texts: Sequence[str]) -> Scorer:
    """`texts` are the questions that it will be used on."""
    if callable(source):
        return lambda episodes, questions: list(map(_checked(source), episodes, questions))
    model = RewardModel(source, hardware)
    model.card.warn_of_overlap(texts, source)
    return lambda episodes, _: score_answered(model, episodes)


def _checked(function: RewardFunction) -> RewardFunction:
    def reward(episode: Episode, question: Question) -> float | None:
        value = function(episode, question)
        if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
            raise UserError(f"the reward function must give a finite number or None, not {value!r}")
        return None if value is None else float(value)

    return reward
