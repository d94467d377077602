"""Where everything in a run's folder is. Commands check this before they import torch."""

from dataclasses import dataclass
from pathlib import Path

from ...data.errors import UserError


@dataclass(frozen=True)
class RunPaths:
    folder: Path

    @property
    def run_file(self) -> Path:
        return self.folder / "run.json"

    @property
    def corpus(self) -> Path:
        return self.folder / "corpus"

    @property
    def questions(self) -> Path:
        return self.folder / "questions"

    def split(self, name: str) -> Path:
        return self.questions / f"{name}.jsonl"

    @property
    def demonstrations(self) -> Path:
        return self.folder / "demonstrations"

    @property
    def demonstrations_file(self) -> Path:
        return self.demonstrations / "episodes.jsonl"

    @property
    def written_file(self) -> Path:
        return self.folder / "written" / "episodes.jsonl"

    @property
    def comparisons(self) -> Path:
        return self.folder / "comparisons"

    @property
    def comparisons_file(self) -> Path:
        return self.comparisons / "comparisons.jsonl"

    def model(self, stage: str) -> Path:
        """That of `bc`, `reward` or an RL method."""
        return self.folder / stage

    @property
    def bc(self) -> Path:
        return self.model("bc")

    @property
    def bc_epochs(self) -> Path:
        """Where cloning writes, if `bc` is the epoch that a reward chooses."""
        return self.model("bc_epochs")

    @property
    def first_bc(self) -> Path:
        """Where cloning writes, if it goes on with corrections of that policy's mistakes."""
        return self.model("first_bc")

    @property
    def corrections_file(self) -> Path:
        return self.folder / "corrections" / "episodes.jsonl"

    @property
    def reward(self) -> Path:
        return self.model("reward")

    @property
    def validation_reward(self) -> Path:
        return self.model("validation_reward")

    @property
    def threshold(self) -> Path:
        return self.folder / "threshold"

    def evaluation(self, system: str) -> Path:
        return self.folder / "evaluation" / system

    @property
    def scored(self) -> Path:
        """Every system's episodes on the test questions, in a file for each."""
        return self.evaluation("scored")

    @property
    def answers(self) -> Path:
        return self.folder / "answers.jsonl"

    @property
    def metrics(self) -> Path:
        return self.folder / "metrics.json"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def is_run(self) -> bool:
        return self.run_file.is_file()

    def stages(self) -> list[Path]:
        """The finished ones, in the order of their finishing."""
        manifests = [*self.folder.glob("[!.]*/stage.json")]
        manifests += self.folder.glob("evaluation/[!.]*/stage.json")
        return [each.parent for each in sorted(manifests, key=lambda path: path.stat().st_mtime)]

    def check(self, *finished: str) -> None:
        folder = self.folder
        if not self.is_run:
            raise UserError(f"{folder}: not a run; make one with `webgpt run --out {folder}`")
        for stage in finished:
            if not self.model(stage).is_dir():
                raise UserError(f"{folder}: the run has not finished its {stage} stage")
