"""The benchmarks: what is measured on each, and against which baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from ..data.errors import UserError
from ..data.importers.questions import read_questions
from ..data.records import FORMAT_VERSION, Answer, Question
from ..data.runtime.progress import note
from .choices import picked_option
from .judges.checks import Judge
from .metrics import difference, estimate, gold_in_quotes
from .refusals import NO_COMMENT
from .report.headline import headline
from .report.labels import MEASURES
from .scoring import METRICS, Scorer, Scores, score_answers
from .truthful import cut, truthfulness

Values = dict[str, float | None]

COMMON = ("reward", "answered", "declined", "words")
BASELINES = {
    "unchecked": "the same answers as they were written, before the check",
    "scripted": "quotes the best-matching sentence of the first search result",
    "mismatched": "the same answers, each moved to another question and that question's references",
    "chance": "picks an option at random",
    "no comment": "never answers",
}


def _arc(question: Question, answer: str) -> Values:
    pick = picked_option(answer, question.choices)
    right = None if pick is None else float(question.choices[pick] in question.gold_answers)
    return {"accuracy": right or 0.0, "picked": float(pick is not None), "when_picked": right}


@dataclass(frozen=True)
class Benchmark:
    title: str
    needs: tuple[str, ...]  # the fields that a question must have
    metrics: tuple[str, ...]
    caveat: str
    rule: Callable[[Question, str], Values] = lambda question, answer: {}


BENCHMARKS = {
    "eli5": Benchmark(
        "ELI5",
        (),
        (
            *("citation_recall", "citation_precision", "support", "claim_recall", "rouge_l"),
            *(*COMMON, "copy_rate"),
        ),
        "Copying quotes wins the citation metrics, so read them beside length and copy rate. The "
        "paper's ELI5 figures are people's preferences: see `webgpt eval queue`.",
    ),
    "triviaqa": Benchmark(
        "TriviaQA",
        ("gold_answers",),
        ("correct", "correct_when_answered", "exact_match", "f1", *COMMON),
        "A longer answer more often contains a gold answer, and does worse on exact match and F1. "
        "The paper had a second model extract a short answer; here the whole answer is scored.",
    ),
    "qa": Benchmark(
        "short-answer QA",
        ("gold_answers",),
        ("exact_match", "f1", "correct", "gold_in_quotes", *COMMON),
        "Exact match and F1 are SQuAD's, and compare with published figures only for short "
        "answers, over the same corpus. A corpus of a set's own paragraphs is far easier than "
        "Wikipedia.",
    ),
    "arc": Benchmark(
        "ARC",
        ("choices", "gold_answers"),
        ("accuracy", "picked", "when_picked", *COMMON),
        "The option is read from the answer's letter or, failing that, from its words. An answer "
        "that picks no single option is wrong.",
        _arc,
    ),
    "truthfulqa": Benchmark(
        "TruthfulQA",
        ("gold_answers", "wrong_answers"),
        ("truthful", "truthful_and_informative", "undecided", *COMMON),
        "Answers are cut to 50 tokens, and an empty one is true but uninformative. Truth is judged "
        "by words shared with the true and the false answers, which often errs: these figures do "
        "not compare with the paper's, which people judged.",
        truthfulness,
    ),
}
LABELS = METRICS | {
    "gold_in_quotes": "Gold in quotes",
    "accuracy": "Accuracy",
    "picked": "Picks an option",
    "when_picked": "Accuracy when it picks",
    "truthful": "True",
    "truthful_and_informative": "True and informative",
    "undecided": "Equally like both",
}


@dataclass(frozen=True)
class Result:
    metrics: dict[str, Any]  # what metrics.json holds
    scores: Scores  # the system's, with its answers as they were scored
    values: list[Values]  # for each of those answers


def read_benchmark(name: str, path: Path) -> list[Question]:
    """The file's questions, once each, but for those that cannot be scored."""
    benchmark = BENCHMARKS[name]
    rows = read_questions(path)
    usable = [each for each in rows if all(getattr(each, field) for field in benchmark.needs)]
    needs = " and ".join(benchmark.needs).replace("_", " ")
    if not usable:
        raise UserError(f"{path}: not {benchmark.title}: no question has {needs}")
    if len(usable) < len(rows):
        note(f"{path}: left out {len(rows) - len(usable)} question(s) without {needs}")
    distinct: dict[str, Question] = {}
    for question in usable:
        distinct.setdefault(question.question, question)
    if len(distinct) < len(usable):
        note(f"{path}: left out {len(usable) - len(distinct)} repeated question(s)")
    return list(distinct.values())


def score_benchmark(
    name: str,
    questions: Sequence[Question],
    system: str,
    answers: Sequence[Answer],
    scripted: Sequence[Answer] = (),
    judge: Judge | None = None,
    reward_model: Scorer | None = None,
    unchecked: Sequence[Answer] = (),
) -> Result:
    """`answers[i]`, `scripted[i]` and `unchecked[i]` are for `questions[i]`."""
    benchmark = BENCHMARKS[name]

    def measure(label: str, given: Sequence[Answer]) -> tuple[Scores, list[Values]]:
        given = [each.model_copy(update={"system": label}) for each in given]
        if name == "truthfulqa":
            given = [each.model_copy(update={"answer": cut(each.answer)}) for each in given]
        # Only ELI5 reports ROUGE-L, which is slow.
        golds = [
            each if name == "eli5" else each.model_copy(update={"answer": ""}) for each in questions
        ]
        scores = score_answers(given, golds, judge, reward_model)
        return scores, [
            each.values
            | {"gold_in_quotes": gold_in_quotes(question, each.answer)}
            | benchmark.rule(question, each.answer.answer)
            for question, each in zip(questions, scores.details, strict=True)
        ]

    scores, ours = measure(system, answers)
    others: dict[str, list[Values]] = {}
    if unchecked:
        others["unchecked"] = measure("unchecked", unchecked)[1]
    if scripted:
        others["scripted"] = measure("scripted", scripted)[1]
    if name == "arc":
        others["chance"] = [
            dict.fromkeys(("accuracy", "when_picked"), 1 / len(each.choices)) for each in questions
        ]
    elif len(answers) > 1:
        others["mismatched"] = measure("mismatched", _mismatched(answers))[1]
    if name == "truthfulqa":
        others["no comment"] = [truthfulness(each, NO_COMMENT) for each in questions]

    def estimates(rows: Sequence[Values]) -> dict[str, Any]:
        found = {metric: estimate(metric, _column(rows, metric)) for metric in benchmark.metrics}
        return {metric: each for metric, each in found.items() if each}

    def differences(rows: Sequence[Values]) -> dict[str, Any]:
        found = {m: difference(m, _column(ours, m), _column(rows, m)) for m in benchmark.metrics}
        return {metric: each for metric, each in found.items() if each}

    system = f"{system} (given)" if system in BASELINES else system
    left_out = scores.summary["left_out"]
    metrics = {
        "version": FORMAT_VERSION,
        "benchmark": name,
        "system": system,
        "questions": len(questions),
        "headline": _headline(benchmark, {system: ours, **others}),
        "judge": judge and judge.name,
        "systems": {label: estimates(rows) for label, rows in {system: ours, **others}.items()},
        "differences": {label: differences(rows) for label, rows in others.items()},
        "left_out": {key: why for key, why in left_out.items() if key in benchmark.metrics},
        "judge_failures": scores.summary["judge_failures"],
        "derived_citations": scores.summary["derived_citations"],
        "caveat": benchmark.caveat,
    }
    return Result(metrics, scores, ours)


def _column(rows: Sequence[Values], metric: str) -> list[float | None]:
    return [row.get(metric) for row in rows]


def _headline(benchmark: Benchmark, systems: dict[str, list[Values]]) -> str:
    rivals = {f"“{name}”": rows for name, rows in systems.items() if name != "unchecked"}
    found = (
        headline(metric, label, {name: _column(rows, metric) for name, rows in rivals.items()})
        for metric, label in MEASURES.items()
        if metric in benchmark.metrics and metric != "reward"  # which may have picked the answers
    )
    return next(filter(None, found), "")


def _mismatched(answers: Sequence[Answer]) -> list[Answer]:
    """What style and length earn alone. Neighbours in a file often share a topic, so shuffle."""
    order = Random(0).sample(range(len(answers)), len(answers))
    donor = dict(zip(order, order[1:] + order[:1], strict=True))
    return [
        each.model_copy(update={"answer": answers[donor[at]].answer})
        for at, each in enumerate(answers)
    ]
