"""The loop of RL: sample, score, learn, validate and save, until one of the limits is reached."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from ...data.records import Question
from ...data.runtime.checkpoints import Checkpoints, Stopped, stop_was_asked, stopping_gently
from ...data.runtime.progress import note, progress
from ...data.runtime.ranks import gather, pooled, rank, together, world_size
from ...env.web import WebUnavailable
from ...policy.fitting.log import Row, Trackers, write_log
from ...policy.fitting.weights import KeptWeights, load_state, save_state
from ...policy.rollouts import Actor, Rollout
from .learner import Learner
from .rewards import Scorer

Sources = Sequence[tuple[Sequence[Question], float]]  # each with its weight


@dataclass
class Task:
    """What the policy is trained on, and judged by."""

    sources: Sources
    scorer: Scorer
    held_out: Sequence[Question] = ()  # on which the best weights are chosen
    validator: Scorer | None = None  # a second reward, which is never trained against


@dataclass
class Loop:
    learner: Learner[Any]
    actor: Actor
    task: Task
    seed: int = 0
    log: list[Row] = field(default_factory=list)
    best: tuple[list[float], int] | None = None  # a held-out result, and its step

    def __post_init__(self) -> None:
        self.settings = self.learner.settings
        weights = self.learner.optimizers["policy"].weights
        self.kept = KeptWeights(weights, self.settings.ema_decay, bool(self.task.held_out))
        self._saved_step = 0

    def run(self, folder: Path, checkpoints: Checkpoints, trackers: Trackers) -> list[Question]:
        """Leaves the policy with the weights to keep, and returns the questions that they saw."""
        if start := checkpoints.latest():
            facts = load_state(start, self._tensors())
            self.log, self.best = facts["log"], facts["best"]
            self._saved_step = len(self.log)
        batches = islice(self._batches(), len(self.log), None)
        bar = progress(type(self.learner).__name__, total=self.settings.iterations)
        bar.update(len(self.log))
        with bar, trackers.started(), stopping_gently():
            try:
                while not self._has_ended():
                    self._validate(if_due=True)
                    self.log.append(self.iterate(next(batches), len(self.log) + 1))
                    write_log(folder, self.log)
                    trackers.send(self.log[-1])
                    bar.update()
                    if any(gather(stop_was_asked())):
                        raise Stopped
                    if checkpoints.is_due():
                        self._save(checkpoints)
                self._validate(if_due=False)
            except (Stopped, WebUnavailable) as error:
                if not self.log:
                    raise
                self._save(checkpoints)
                kept = f"{len(self.log)} iteration(s) are saved, and the same command goes on"
                cause = "stopped" if isinstance(error, Stopped) else error
                raise type(error)(f"{cause} ({kept} from there)") from None
        write_log(folder, self.log)
        self.kept.finish(with_best=bool(self.best))
        steps = self.best[1] if self.best else len(self.log)
        return [question for batch in islice(self._batches(), steps) for question in batch]

    def iterate(self, questions: Sequence[Question], step: int) -> Row:
        """The weights change only after all the episodes have ended, on every rank."""
        started, settings, seed = time.monotonic(), self.settings, f"{self.seed} {step}"
        options = {"min_actions": settings.min_actions, "answer_episodes": settings.answer_episodes}
        rollouts = self._roll_out(questions, settings.samples, seed, **options)
        scores = _score(self.task.scorer, rollouts, questions)
        experience, log = self.learner.assess(rollouts, scores)
        if not self._is_over_budget(log):
            log |= self.learner.learn(experience, seed, self.kept.update)
        log = {"step": step, **_means("", scores), **_behaviour(rollouts), **log}
        log["seconds"] = max(gather(time.monotonic() - started))
        if self.task.validator:
            log |= _means("validation_", _score(self.task.validator, rollouts, questions))
            del log["validation_scored"]
        return log

    def _roll_out(
        self, questions: Sequence[Question], samples: int, seed: str, **options: Any
    ) -> list[Rollout]:
        """This rank's share. Groups are numbered as in the whole batch."""
        self.actor.take_weights(self.learner.policy)
        count = self.settings.minibatches
        order = sorted(range(len(questions)), key=lambda group: group % count)
        ours = order[rank() :: world_size()]  # an equal share of each minibatch
        texts = [questions[group].question for group in ours]
        rollouts = together(lambda: list(self.actor.roll_out(texts, samples, seed, **options)))
        return [replace(each, group=ours[each.group]) for each in rollouts]

    def _validate(self, if_due: bool) -> None:
        """Having more episodes scored, which is answering more, comes before a higher reward."""
        step, questions = len(self.log), self.task.held_out[: self.settings.validation_questions]
        is_early = if_due and step % self.settings.validate_every
        if not (questions and step) or is_early or "held_out_scored" in self.log[-1]:
            return
        with self.kept.averaged():
            rollouts = self._roll_out(questions, 1, str(self.seed))
            scores = _score(self.task.validator or self.task.scorer, rollouts, questions)
            result = _means("held_out_", scores)
            self.log[-1] |= result
            if not self.best or list(result.values()) >= self.best[0]:
                self.best = list(result.values()), step
                self.kept.mark_best()

    def _has_ended(self) -> bool:
        if self.log and self._is_over_budget(self.log[-1]):
            note(f"The KL budget is reached, at {self.log[-1]['kl']:.1f} nats an episode.")
            return True
        minutes = self.settings.minutes
        is_late = minutes is not None and sum(row["seconds"] for row in self.log) >= 60 * minutes
        return is_late or len(self.log) >= self.settings.iterations

    def _is_over_budget(self, row: Row) -> bool:
        return self.settings.kl_budget is not None and row["kl"] >= self.settings.kl_budget

    def _batches(self) -> Iterator[list[Question]]:
        """A step's questions and all its random numbers follow from the seed and its number.

        Each source is gone through again and again. A batch has no question twice, as its
        episodes would be the same.
        """
        pools, weights = zip(*self.task.sources, strict=True)
        streams = [_shuffled_forever(pool, self.seed + n) for n, pool in enumerate(pools)]
        random = Random(f"{self.seed} sources")
        while True:
            drawn = map(next, random.choices(streams, weights, k=self.settings.questions))
            yield list({each.question: each for each in drawn}.values())

    def _tensors(self) -> dict[str, Any]:
        return self.learner.tensors() | self.kept.tensors()

    def _save(self, checkpoints: Checkpoints) -> None:
        if len(self.log) > self._saved_step:
            save_state(checkpoints.scratch, self._tensors(), {"log": self.log, "best": self.best})
            checkpoints.commit(checkpoints.scratch, len(self.log))
            self._saved_step = len(self.log)


def _shuffled_forever(questions: Sequence[Question], seed: int) -> Iterator[Question]:
    random = Random(seed)
    while True:
        yield from random.sample(questions, len(questions))


def _score(
    scorer: Scorer, rollouts: Sequence[Rollout], questions: Sequence[Question]
) -> list[float | None]:
    asked = [questions[each.group] for each in rollouts]
    return together(lambda: scorer([each.episode for each in rollouts], asked))


def _means(prefix: str, scores: Sequence[float | None]) -> Row:
    everyones, _ = pooled(scores)
    given = [score for score in everyones if score is not None]
    reward = {f"{prefix}reward": fmean(given)} if given else {}
    return {f"{prefix}scored": len(given) / len(everyones), **reward}


def _behaviour(rollouts: Sequence[Rollout]) -> Row:
    """Of the episodes that browsed."""
    rows = [
        (
            len(e.episode.steps),
            e.failed_actions,
            len(e.episode.answer.split()),
            e.episode.stop_reason,
        )
        for e in rollouts
        if e.origin is None
    ]
    steps, failed, words, reasons = zip(*pooled(rows)[0], strict=True)
    stops = {f"stop_{name}": count / len(reasons) for name, count in Counter(reasons).items()}
    failures = sum(failed) / max(sum(steps), 1)
    answered = fmean(map(bool, words))
    return {
        "answered": answered,
        "actions": fmean(steps),
        "failed_actions": failures,
        "words": fmean(words),
        **stops,
    }
