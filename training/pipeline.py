"""The whole loop: a corpus and questions in, trained models and a report out."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ..data.errors import UserError
from ..data.files import read_records, write_records, write_text
from ..data.progress import note
from ..data.questions import read_questions
from ..data.records import Comparison, Episode, Question
from ..data.splits import question_id, split_questions
from ..data.stage import run_stage
from ..env.build import build_corpus
from ..env.corpus import Corpus
from ..env.derive import derive_demonstrations
from ..policy.checkpoint import check_policy, check_reward_backbone, load_tokenizer
from ..policy.hardware import choose_device
from ..policy.model import Policy
from ..policy.rollouts import Actor
from ..reward.train import train_reward
from .bc import train_bc
from .comparisons import NO_PAIRS, can_judge, sample_comparisons
from .demonstrations import read_demonstrations, require_view
from .evaluate import evaluate
from .recipe import Recipe, resolve
from .rl import train_ppo
from .run import start_run

Label = TypeVar("Label", Episode, Comparison)


def run_pipeline(recipe: Recipe, out: Path) -> dict[str, Any]:
    """Runs every stage that is not up to date, and returns what `out/metrics.json` holds."""
    pipeline = Pipeline(recipe, out)
    start_run(out, recipe)
    pipeline.corpus()
    pipeline.questions()
    pipeline.demonstrations()
    pipeline.bc()
    pipeline.comparisons()
    pipeline.reward()
    pipeline.ppo()
    return evaluate(recipe, out)


class Pipeline:
    """A method for each stage's folder. Making one checks all that can be checked quickly."""

    def __init__(self, recipe: Recipe, out: Path) -> None:
        self.recipe, self.out, data = recipe, out, recipe.data
        if not (data.corpus and data.questions):
            raise UserError("the recipe needs data.corpus and data.questions, or give --data")
        self.sources, self.question_files = resolve(data.corpus), resolve(data.questions)
        for source in (*self.sources, *self.question_files):
            if out.resolve().is_relative_to(source.resolve()):
                raise UserError(f"{out} is inside the source {source}; choose another --out")
        rows = [each for path in self.question_files for each in read_questions(path)]
        self.splits = split_questions(rows)

        self.demonstration_files = resolve(data.demonstrations)
        episodes = read_demonstrations(self.demonstration_files) if data.demonstrations else []
        require_view(episodes, recipe.browser)
        self.given_demonstrations = self._trainable(episodes, "demonstration")
        self.comparison_files = resolve(data.comparisons)
        pairs = [each for path in self.comparison_files for each in read_records(path, Comparison)]
        self.given_comparisons = self._trainable(pairs, "comparison")

        for split in ("rl", recipe.evaluation.split):
            if not self.splits[split]:
                raise UserError(f"{len(rows)} questions are too few: the {split} split is empty")
        derives = data.derive > 0 and any(each.evidence for each in self.splits["bc"])
        if not (derives or self.given_demonstrations):
            raise UserError(
                "nothing to clone: give the questions an evidence column, with the sentence that "
                "answers each, or give data.demonstrations"
            )
        self.samples_comparisons = recipe.comparisons.questions > 0 and any(
            map(can_judge, self.splits["reward"])
        )
        if not (self.samples_comparisons or self.given_comparisons):
            raise UserError(
                "nothing to train a reward model on: "
                "give questions with answers or evidence, or data.comparisons"
            )
        choose_device(recipe.hardware)
        check_policy(recipe.model)
        backbone = recipe.reward_model or recipe.model
        check_reward_backbone(backbone)
        load_tokenizer(backbone)

    def corpus(self) -> None:
        def work(folder: Path) -> None:
            build_corpus(self.sources, folder)

        # A file's name becomes its page's title and URL.
        self._stage(
            "corpus", work, self.sources, names=[each.resolve().name for each in self.sources]
        )

    def questions(self) -> None:
        def work(folder: Path) -> None:
            for name, questions in self.splits.items():
                write_records(folder / f"{name}.jsonl", questions)

        self._stage("questions", work, self.question_files)

    def demonstrations(self) -> None:
        recipe = self.recipe

        def work(folder: Path) -> None:
            web, limit = Corpus(self.out / "corpus"), recipe.data.derive
            derived, unreached = derive_demonstrations(
                self.splits["bc"], web, recipe.browser, limit
            )
            if not (episodes := self.given_demonstrations + derived):
                reasons = ", ".join(f"{count} {reason}" for reason, count in unreached.items())
                raise UserError(f"no demonstration could be derived ({reasons or 'no questions'})")
            write_records(folder / "episodes.jsonl", episodes)
            write_text(folder / "unreached.json", json.dumps(unreached) + "\n")

        inputs = [self.out / "corpus", self._split("bc"), *self.demonstration_files]
        inputs += self._held_out() if self.demonstration_files else []
        self._stage(
            "demonstrations", work, inputs, browser=recipe.browser, derive=recipe.data.derive
        )

    def bc(self) -> None:
        recipe = self.recipe
        train_bc(
            self.out / "demonstrations" / "episodes.jsonl",
            recipe.model,
            self.out / "bc",
            settings=recipe.bc,
            browser=recipe.browser,
            sampler=recipe.sampler,
            hardware=recipe.hardware,
            seed=recipe.seed,
        )

    def comparisons(self) -> None:
        recipe = self.recipe

        def work(folder: Path) -> None:
            sampled = []
            if self.samples_comparisons:
                policy, web = Policy(self.out / "bc", recipe.hardware), Corpus(self.out / "corpus")
                actor = Actor(policy, web, recipe.browser, recipe.sampler)
                questions = self.splits["reward"]
                sampled = sample_comparisons(actor, questions, recipe.comparisons, recipe.seed)
            if not (comparisons := self.given_comparisons + sampled):
                raise UserError(NO_PAIRS)
            write_records(folder / "comparisons.jsonl", comparisons)

        inputs = [self.out / "bc", self.out / "corpus", self._split("reward")]
        inputs += self._held_out() if self.comparison_files else []
        config = recipe.model_dump(
            include={"comparisons", "browser", "sampler", "hardware", "seed"}
        )
        self._stage("comparisons", work, inputs + self.comparison_files, **config)

    def reward(self) -> None:
        recipe = self.recipe
        train_reward(
            self.out / "comparisons" / "comparisons.jsonl",
            recipe.reward_model or self.out / "bc",
            self.out / "reward",
            settings=recipe.reward,
            hardware=recipe.hardware,
            seed=recipe.seed,
        )

    def ppo(self) -> None:
        recipe = self.recipe
        train_ppo(
            self._split("rl"),
            self.out / "bc",
            self.out / "reward",
            self.out / "corpus",
            self.out / "ppo",
            validation=self._split("validation") if self._validates_ppo() else None,
            settings=recipe.ppo,
            browser=recipe.browser,
            sampler=recipe.sampler,
            hardware=recipe.hardware,
            seed=recipe.seed,
        )

    def _validates_ppo(self) -> bool:
        """A run with only one checkpoint has none to choose between."""
        ppo = self.recipe.ppo
        return bool(self.splits["validation"]) and ppo.iterations > ppo.validate_every

    def _stage(
        self, name: str, work: Callable[[Path], None], inputs: Sequence[Path], **config: Any
    ) -> None:
        run_stage(self.out / name, config, inputs, work)

    def _split(self, name: str) -> Path:
        return self.out / "questions" / f"{name}.jsonl"

    def _held_out(self) -> list[Path]:
        """These decide which of the given labels are used."""
        return [self._split("test"), self._split("validation")]

    def _trainable(self, labels: list[Label], kind: str) -> list[Label]:
        """Labels on held-out questions would make the evaluation a test of memory."""
        held_out: list[Question] = self.splits["test"] + self.splits["validation"]
        ids = {question_id(each.question) for each in held_out}
        kept = [each for each in labels if question_id(each.question) not in ids]
        if len(kept) < len(labels):
            note(f"Left out {len(labels) - len(kept)} {kind}(s) on held-out questions.")
        return kept
