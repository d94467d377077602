"""The episodes that the report embeds, cut down to what its viewer shows."""

import json
from typing import Any

from ...data.records import Episode, Question
from ..metrics import correct, mean
from .labels import system_label
from .summary import Samples

MAX_QUESTIONS = 200
MAX_BYTES = 3_000_000


def viewer_data(questions: list[Question], systems: dict[str, Samples]) -> dict[str, Any]:
    """Each system's first episode, for as many of the first questions as fit."""
    shown, size = [], 0
    for index, question in enumerate(questions[:MAX_QUESTIONS]):
        firsts = [next(iter(samples[index]), None) for samples in systems.values()]
        entry = _question(question, firsts)
        size += len(json.dumps(entry))
        if shown and size > MAX_BYTES:
            break
        shown.append(entry)
    return {
        "systems": [{"name": name, "label": system_label(name)} for name in systems],
        "questions": shown,
    }


def _question(question: Question, episodes: list[Episode | None]) -> dict[str, Any]:
    # Systems mostly pass through the same states, so each observation is stored once.
    seen = (step.observation for episode in episodes if episode for step in episode.steps)
    numbers = {observation: number for number, observation in enumerate(dict.fromkeys(seen))}
    return {
        "text": question.question,
        "gold": question.gold_answers,
        "observations": list(numbers),
        "episodes": [episode and _episode(question, episode, numbers) for episode in episodes],
    }


def _episode(question: Question, episode: Episode, numbers: dict[str, int]) -> dict[str, Any]:
    return episode.model_dump(include={"answer", "references", "stop_reason", "source"}) | {
        "steps": [
            {"command": step.command, "observation": numbers[step.observation]}
            for step in episode.steps
        ],
        "correct": correct(question, episode),
        "reward": mean([episode.reward]),  # None unless finite, since JSON has no infinity
    }
