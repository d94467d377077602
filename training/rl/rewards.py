"""Where RL's rewards come from: a reward model, or a function of the user's own."""

import inspect
import math
import pkgutil
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import cast

from ...data.errors import UserError
from ...data.records import Episode, Question
from ...data.runtime.modules import run_python_file
from ...data.runtime.stage import CODE
from ...data.runtime.users_code import held_files, value_hash
from ...evaluation.metrics import best_f1, correct, gold_in_quotes
from ...policy.checkpoint import as_input
from ...policy.settings import HardwareSettings
from ...reward.model import RewardModel
from ...reward.selection import score_answered

RewardFunction = Callable[[Episode, Question], float | None]  # None is below every number
RewardSource = str | Path | RewardFunction
BatchReward = Callable[[Sequence[Episode], Sequence[Question]], list[float | None]]


def outcome(episode: Episode, question: Question) -> float | None:
    """A right answer beats declining, and declining beats a wrong answer."""
    if not question.gold_answers:
        raise UserError(
            f"the outcome reward needs gold answers, and {question.question!r:.60} has none"
        )
    if correct(question, episode):
        return 0.5 + 0.5 * (best_f1(question, episode) or 0)
    if episode.stop_reason == "not_found":
        return 0.25
    return 0.2 * (gold_in_quotes(question, episode) or 0)


def resolve_reward(source: RewardSource) -> RewardSource:
    """`outcome`, `FILE.py:NAME` and `MODULE:NAME` become a function. The rest are reward models."""
    if source == outcome.__name__ and not Path(outcome.__name__).exists():
        return outcome
    if callable(source) or Path(source).exists() or ":" not in str(source):
        return source
    place, _, name = str(source).rpartition(":")
    if place.endswith(".py"):
        function = run_python_file(Path(place)).get(name)
    else:
        try:
            function = pkgutil.resolve_name(str(source))
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(f"{source}: neither a reward model nor a function ({error})") from None
    if not callable(function):
        raise UserError(f"{place} has no function {name}")
    return cast(RewardFunction, function)


def reward_as_input(source: RewardSource) -> tuple[str | None, list[Path]]:
    """How a stage knows a function: by its name, and by the file that it is written in."""
    if not callable(function := resolve_reward(source)):
        return as_input(function)
    if function is outcome:
        return outcome.__name__, []
    name = ""
    if not callable(source):
        place, _, name = str(source).rpartition(":")
        if place.endswith(".py"):
            return name, [Path(place)]
    held = held_files(function)
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    function = function if inspect.isroutine(function) else type(function)
    try:
        file = Path(inspect.getfile(function))
    except (TypeError, OSError):  # built in, or typed at a prompt
        file = Path()
    return f"{function.__qualname__} {name}", [file] * file.is_file() + [
        each for each in held if each != file.resolve()
    ]


def reward_values(*sources: RewardSource) -> dict[str, list[str]]:
    """For a stage's config: what tells `make(1)` from `make(-100)`, which share a name and file."""
    hashes = [value_hash(each) for each in sources if callable(each)]
    return {CODE: hashes} if any(hashes) else {}


def load_reward(
    source: RewardSource, hardware: HardwareSettings, texts: Sequence[str]
) -> BatchReward:
    """`texts` are the questions that it will be used on."""
    if callable(found := resolve_reward(source)):
        return lambda episodes, questions: list(map(_checked(found), episodes, questions))
    model = RewardModel(found, hardware)
    model.card.warn_of_overlap(texts, found)
    return lambda episodes, _: score_answered(model, episodes)


def _checked(function: RewardFunction) -> RewardFunction:
    def reward(episode: Episode, question: Question) -> float | None:
        value = function(episode, question)
        if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
            raise UserError(f"the reward function must give a finite number or None, not {value!r}")
        return None if value is None else float(value)

    return reward
