"""How well an NLI judge agrees with people, and whether it notices a sentence that was spoilt.

    python benchmarks/judge.py [--judge MODEL] [--store FILE]

`$WEBGPT_TEST_DATA/datasets/eli5` holds `alce-eli5.json` and `webgpt-answers/`, which is the `data/`
folder of timchen0618/LFQA-Verification. Thresholds are fitted on every third question, and all
figures are over the others.
"""

import argparse
import json
import os
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from webgpt.cli.models import prepare_for_models
from webgpt.data.files import read_json, write_text
from webgpt.data.progress import progress
from webgpt.evaluation import DEFAULT_JUDGE
from webgpt.evaluation.checks import Check, Passage
from webgpt.evaluation.judges.evidence import overlap, word_overlap
from webgpt.evaluation.judges.overlap import THRESHOLD, NliJudge, Signals
from webgpt.evaluation.metrics import RESAMPLES

DATA = Path(os.environ.get("WEBGPT_TEST_DATA", "../shared")) / "datasets" / "eli5"
SYSTEMS = ("webgpt", "gpt3_wdoc", "gpt3_whudoc", "alpaca_wdoc", "gpt3", "alpaca")
EDITS_EACH = 100
ADDITIONS_EACH = 50
CLAIM_QUESTIONS = slice(100, 130)  # the first ones served to develop the method
NUMBER = re.compile(r"(?<=[ $(])\d+(?![\w-]|[.,]\d)")
CLAUSES = (
    ", and it causes cancer",
    ", which farmers have known for centuries",
    " because the law requires it",
    ", but only in cold weather",
    " and attracts insects",
    ", so doctors advise against it",
    ", although children are immune",
    " during the annual harvest festival",
)
SOURCES = ("NASA", "researchers at Oxford", "a recent survey", "the World Bank", "most historians")


@dataclass(frozen=True)
class Row:
    question: int
    check: Check
    label: str = ""
    system: str = ""


Method = Callable[[Row], bool]


def labelled_sentences() -> list[Row]:
    """Each sentence with all its system's documents, if two of its three labels agree."""
    rows = []
    for system in SYSTEMS:
        source = "human" if system.endswith("whudoc") else "webgpt"
        found = read_json(DATA / f"webgpt-answers/docs/docs-{source}.json")
        docs = {each["question_id"]: each["docs"] for each in found}
        for answer in read_json(DATA / f"webgpt-answers/annotations/annotations-{system}.json"):
            question = answer["question_id"]
            passages = tuple(Passage(doc["text"], doc["title"]) for doc in docs[question])
            for sentence in answer["annotations"]:
                [(label, votes)] = Counter(sentence["labels"]).most_common(1)
                text = sentence["answer"].replace("</s>", "").strip()
                if votes > 1:
                    rows.append(Row(question, Check(text, passages), label, system))
    return rows


def add_not(check: Check) -> str:
    if re.search(r"\b(not|no|never|cannot)\b|n['’]t", check.statement):
        return check.statement
    verbs = r"\b(is|are|was|were|can|will|would|could|should|must)\b"
    return re.sub(verbs, r"\1 not", check.statement, count=1)


def drop_not(check: Check) -> str:
    negation = r" not\b(?! only| just)|(?<=can)not\b|(?<!ca)(?<!wo)n['’]t\b"
    return re.sub(negation, "", check.statement, count=1)


def new_number(check: Check) -> str:
    def changed(number: int) -> int:
        return number + 37 if number > 999 else 3 * number + 4

    return NUMBER.sub(lambda found: str(changed(int(found[0]))), check.statement, count=1)


def borrowed_number(check: Check) -> str:
    """Harder: the wrong number does occur in the passages."""
    own = NUMBER.findall(check.statement)
    others = [n for each in check.passages for n in NUMBER.findall(each.text) if n not in own]
    if not (own and others):
        return check.statement
    alike = min(others, key=lambda other: abs(len(other) - len(own[0])))
    return NUMBER.sub(alike, check.statement, count=1)


def invented_clause(check: Check) -> str:
    return check.statement.rstrip(". ") + random.Random(check.statement).choice(CLAUSES) + "."


def invented_source(check: Check) -> str:
    source = random.Random(check.statement).choice(SOURCES)
    return f"{check.statement.rstrip('. ')}, according to {source}."


def called_false(check: Check) -> str:
    return f"It is false that {check.statement[:1].lower()}{check.statement[1:]}"


def edited(rows: list[Row], edit: Callable[[Check], str], count: int) -> list[tuple[Row, Row]]:
    pairs = [
        (row, replace(row, check=replace(row.check, statement=text)))
        for row in rows
        if row.label == "supported" and (text := edit(row.check)) != row.check.statement
    ]
    return random.Random(0).sample(pairs, min(count, len(pairs)))


def claims(shift: int) -> list[Row]:
    """ALCE's claims, against the answer that they paraphrase (0) or against another (1)."""
    questions = read_json(DATA / "alce-eli5.json")[CLAIM_QUESTIONS]
    return [
        Row(number, Check(claim, (Passage(questions[number - shift]["answer"]),)))
        for number, question in enumerate(questions)
        for claim in question["claims"]
    ]


def measure(name: str, rows: list[Row], store: Path | None) -> dict[Check, Signals]:
    judge, checks, signals = NliJudge(name), [row.check for row in rows], []
    stored = read_json(store) if store and store.exists() else {"version": 1, "models": {}}
    judge.inferred = {(a, b): (e, c) for a, b, e, c in stored["models"].get(name, [])}
    known, started = len(judge.inferred), time.process_time()
    for start in progress("Judging", range(0, len(checks), 64)):
        before = len(judge.inferred)
        signals += judge.signals(checks[start : start + 64])
        if store and len(judge.inferred) > before:
            stored["models"][name] = [[*pair, *found] for pair, found in judge.inferred.items()]
            write_text(store, json.dumps(stored))
    print(f"{len(judge.inferred) - known} passes, {time.process_time() - started:.0f} CPU seconds")
    return dict(zip(checks, signals, strict=True))


def resampled(rows: Sequence[Row], values: Iterable[bool], questions: list[int]) -> np.ndarray:
    """The mean, then the mean of each bootstrap draw of questions. Every call draws alike."""
    index = [questions.index(row.question) for row in rows]
    draws = np.random.default_rng(0).multinomial(
        len(questions), np.ones(len(questions)) / len(questions), RESAMPLES
    )
    weights = np.vstack([np.ones(len(questions)), draws])[:, index]
    return weights @ np.fromiter(values, float) / weights.sum(axis=1)


def rate(rows: Sequence[Row], method: Method) -> np.ndarray:
    return resampled(rows, map(method, rows), sorted({row.question for row in rows}))


def balanced_accuracy(rows: list[Row], method: Method) -> np.ndarray:
    questions = sorted({row.question for row in rows})
    yes, no = (
        [row for row in rows if (row.label == "supported") == side] for side in (True, False)
    )
    passed = [resampled(side, map(method, side), questions) for side in (yes, no)]
    return (passed[0] + 1 - passed[1]) / 2


def fit(rows: list[Row], method: Callable[[Row, float], bool]) -> float:
    truth = np.array([row.label == "supported" for row in rows])

    def agreement(threshold: float) -> float:
        passed = np.array([method(row, threshold) for row in rows])
        return passed[truth].mean() - passed[~truth].mean()

    return max((step / 40 for step in range(1, 40)), key=agreement)


def show(label: str, cells: Iterable[np.ndarray | str], digits: int = 2) -> None:
    def text(draws: np.ndarray) -> str:
        low, high = np.nanpercentile(draws[1:], [2.5, 97.5])
        return f"{draws[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"

    print("|", " | ".join([label, *(c if isinstance(c, str) else text(c) for c in cells)]), "|")


def fitted_methods(rows: list[Row], signals: dict[Check, Signals]) -> dict[str, Method]:
    of_words, of_pairs = cache(word_overlap), cache(overlap)
    words = fit(rows, lambda row, at: of_words(row.check) >= at)
    pairs = fit(rows, lambda row, at: of_pairs(row.check) >= at)
    alone = fit(rows, lambda row, at: signals[row.check].entailment >= at)
    best = fit(rows, lambda row, at: signals[row.check].supported(threshold=at))
    print(f"Fitted thresholds: words {words}, words and pairs {pairs}, entailment {alone}")
    print(f"The judge's best threshold there is {best}; it uses {THRESHOLD}\n")
    return {
        "Judge": lambda row: signals[row.check].supported(),
        "Word overlap": lambda row: of_words(row.check) >= words,
        "Overlap of words and pairs": lambda row: of_pairs(row.check) >= pairs,
        "Entailment alone": lambda row: signals[row.check].entailment >= alone,
    }


def show_agreement(rows: list[Row], methods: dict[str, Method]) -> None:
    clear = [row for row in rows if row.label != "partially"]
    for label, chosen in (("Partially as unsupported", rows), ("Partially left out", clear)):
        found = [balanced_accuracy(chosen, method) for method in methods.values()]
        show(f"{label}, {len(chosen)} sentences", found, digits=3)
        show("The judge's lead", ["", *(found[0] - each for each in found[1:])], digits=3)


def show_ranking(rows: list[Row], methods: dict[str, Method]) -> None:
    groups = {name: [row for row in rows if row.system == name] for name in SYSTEMS}
    people = {
        name: rate(group, lambda row: row.label == "supported") for name, group in groups.items()
    }
    rates = {
        name: [rate(group, each) for each in methods.values()] for name, group in groups.items()
    }
    for name in SYSTEMS:
        show(f"{name}; people: {people[name][0]:.2f}", rates[name])
    alike = [
        sum(
            (people[a][0] > people[b][0]) == (rates[a][column][0] > rates[b][column][0])
            for a, b in combinations(SYSTEMS, 2)
        )
        for column in range(len(methods))
    ]
    show("Pairs of systems in people's order", [f"{count} of 15" for count in alike])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judge", default=DEFAULT_JUDGE, help="an NLI model or folder")
    parser.add_argument("--store", type=Path, help="keeps the model's probabilities between runs")
    arguments = parser.parse_args()
    prepare_for_models()

    rows = labelled_sentences()
    third = sorted({row.question for row in rows})[::3]
    fitting = [row for row in rows if row.question in third]
    held_out = sorted((row for row in rows if row.question not in third), key=lambda r: r.question)
    edits = {
        each.__name__: edited(held_out, each, EDITS_EACH)
        for each in (add_not, drop_not, new_number, borrowed_number)
    } | {
        each.__name__: edited(held_out, each, ADDITIONS_EACH)
        for each in (invented_clause, invented_source, called_false)
    }
    own, other = claims(0), claims(1)
    changed = [after for pairs in edits.values() for _, after in pairs]
    judged = [*fitting, *changed, *own, *other, *held_out]
    methods = fitted_methods(fitting, measure(arguments.judge, judged, arguments.store))

    show(arguments.judge, methods)
    show_agreement(held_out, methods)
    show_ranking(held_out, methods)
    for name, pairs in edits.items():  # of the sentences that a method accepted before the edit
        kept = [
            ([after for before, after in pairs if each(before)], each) for each in methods.values()
        ]
        show(
            f"Rejected after {name}, {len(kept[0][0])} of {len(pairs)}",
            [1 - rate(*each) for each in kept],
        )
    show(f"{len(own)} claims accepted from their answer", [rate(own, m) for m in methods.values()])
    show("From another answer", [rate(other, each) for each in methods.values()])


if __name__ == "__main__":
    main()
