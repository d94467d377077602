"""Each iteration's episodes, kept with their rewards and advantages, within a limit on size."""

import json
import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...data.files import read_json_lines, validate, write_text
from ...data.records import Question, TrainingEpisode
from ...data.runtime.ranks import gather, is_main
from ...policy.rollouts import Rollout
from .learner import Experience

FOLDER = "episodes"


@dataclass(frozen=True)
class EpisodeLog:
    folder: Path
    megabytes: float

    def add(self, iteration: int, episodes: Sequence[TrainingEpisode]) -> None:
        """All ranks must call this, each with its own share."""
        if not self.megabytes:
            return
        lines = gather([(e.group, e.model_dump_json(exclude_none=True) + "\n") for e in episodes])
        if is_main():
            ordered = sorted((each for share in lines for each in share), key=lambda each: each[0])
            write_text(self._file(iteration), "".join(line for _, line in ordered))
            self._shrink()

    def forget_after(self, iteration: int) -> None:
        """A run that was killed does its last iterations again."""
        for path in _files(self.folder) if is_main() else ():
            if path > self._file(iteration):
                path.unlink()

    def copy_to(self, stage: Path) -> None:
        if is_main() and _files(self.folder):
            shutil.copytree(self.folder, stage / FOLDER)

    def _file(self, iteration: int) -> Path:
        return self.folder / f"iteration-{iteration:06}.jsonl"

    def _shrink(self) -> None:
        """The largest iteration loses half of its questions, so that early and late ones stay."""
        sizes = {path: path.stat().st_size for path in _files(self.folder)}
        while sum(sizes.values()) > self.megabytes * 1e6:
            path = max(sizes, key=sizes.__getitem__)
            lines = path.read_bytes().splitlines(keepends=True)
            groups = [json.loads(line)["group"] for line in lines]
            distinct = list(dict.fromkeys(groups))
            kept = b"".join(lines[: groups.index(distinct[len(distinct) // 2])])
            write_text(path, kept.decode()) if kept else path.unlink()
            sizes[path] = len(kept)


def as_records(
    iteration: int,
    questions: Sequence[Question],
    rollouts: Sequence[Rollout],
    scores: Sequence[float | None],
    experience: Experience,
) -> list[TrainingEpisode]:
    """A turn that was not learned from has an advantage of 0."""
    values, records = experience.advantages.tolist(), []
    for rollout, score in zip(rollouts, scores, strict=True):
        turns = [[values[row] for row in experience.batch.rows.get(t, ())] for t in rollout.turns]
        learned = {
            "reward": score,
            "iteration": iteration,
            "group": rollout.group,
            "origin": rollout.origin,
            "gold_answers": questions[rollout.group].gold_answers,
            "advantage": _mean([each for turn in turns for each in turn]),
            "advantages": list(map(_mean, turns)),
        }
        records.append(TrainingEpisode(**dict(rollout.episode) | learned))
    return records


def read_iterations(stage: Path) -> list[Iterator[TrainingEpisode]]:
    """Each iteration's episodes, which are read only as far as they are wanted."""

    def read(path: Path) -> Iterator[TrainingEpisode]:
        for number, row in read_json_lines(path):
            yield validate(TrainingEpisode, row, f"{path}, line {number}")

    return [read(path) for path in _files(stage / FOLDER)]


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("iteration-*.jsonl"))


def _mean(values: list[float]) -> float:
    mean = sum(values) / len(values) if values else 0.0
    return round(mean, 6) if math.isfinite(mean) else 0.0  # JSON has no infinity
