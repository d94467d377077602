"""The episodes that the report embeds, cut down to what its viewer shows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from ...data.records import Episode, Question, TrainingEpisode
from ..metrics import correct, mean
from .labels import STAGES, system_label
from .summary import Samples

MAX_QUESTIONS = 200
MAX_ITERATIONS = 60
MAX_BYTES = 3_000_000  # for the test questions, and as much for training

Iterations = Sequence[Iterable[TrainingEpisode]]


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


def training_data(stages: Mapping[str, Iterations]) -> list[dict[str, Any]]:
    """An entry for each question of each iteration. The first of every iteration goes in first."""
    readers = {
        (stage, number): groupby(episodes, key=lambda each: each.group)
        for stage, iterations in stages.items()
        for number, episodes in enumerate(iterations)
    }
    # Too many iterations to show are thinned out evenly.
    places = list(readers)[:: -(-len(readers) // MAX_ITERATIONS) or 1]
    shown: dict[tuple[str, int], list[dict[str, Any]]] = {place: [] for place in places}
    size = 0
    while places and size < MAX_BYTES:
        place = places.pop(0)
        if group := next(readers[place], None):
            shown[place].append(_group(place[0], list(group[1])))
            size += len(json.dumps(shown[place][-1]))
            places.append(place)
    return [entry for entries in shown.values() for entry in entries]


def _group(stage: str, episodes: list[TrainingEpisode]) -> dict[str, Any]:
    first, samples, labels = episodes[0], 0, []
    for episode in episodes:
        samples += episode.origin is None
        kind = f"Sample {samples}" if episode.origin is None else f"{samples}, answer only"
        labels.append(f"{kind} ({episode.advantage:+.2f})")
    asked = Question(question=first.question, gold_answers=first.gold_answers)
    entry = _question(asked, list(episodes))
    for shown, episode in zip(entry["episodes"], episodes, strict=True):
        shown["advantage"] = episode.advantage
        if episode.origin is None:
            for step, advantage in zip(shown["steps"], episode.advantages, strict=False):
                step["advantage"] = advantage
    heading = f"{STAGES.get(stage, stage)}, iteration {first.iteration}"
    return entry | {"heading": heading, "labels": labels}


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
