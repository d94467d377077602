"""How well the untrained system answers, beside people, and how often it rightly declines.

    python benchmarks/answers.py PART... --out FOLDER [--split dev] [--limit N] [--set KEY=VALUE]

answer_sets.py names the data. Settings are chosen on `--split dev`. FOLDER keeps the corpora and
the answers, so a part resumes where it stopped.
"""

import argparse
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median

from answer_sets import SETS, Item, Pool

from webgpt.cli.models import prepare_for_models
from webgpt.data import Answer, Episode, Question
from webgpt.data.citations import statements
from webgpt.data.files import write_records
from webgpt.data.runtime.progress import progress
from webgpt.data.settings import with_overrides
from webgpt.env import Corpus, Expert
from webgpt.env.offline.without import Without
from webgpt.evaluation import Rag, RagSettings
from webgpt.evaluation.answering.answerer import as_shown
from webgpt.evaluation.answering.rag import TOGETHER
from webgpt.evaluation.judges import load_judge
from webgpt.evaluation.judges.checks import Check, Passage
from webgpt.evaluation.judges.entailment import EntailmentJudge
from webgpt.evaluation.metrics import bootstrap, copy_rate, correct, word_count
from webgpt.policy.remote.journal import Journal
from webgpt.training.pipeline.threshold import best_threshold

SECOND_JUDGE = "facebook/bart-large-mnli"
PEOPLE_JUDGED = 30  # their answers are long, and this judge is slow
CITED = ("webgpt-answers", "crowd-rag")


@dataclass
class Bench:
    out: Path
    split: str
    limit: int
    settings: RagSettings
    cited: Sequence[str]

    @cached_property
    def second_judge(self) -> EntailmentJudge:
        return EntailmentJudge(SECOND_JUDGE)

    def open(self, name: str) -> tuple[Pool, list[Item], Path]:
        pool = SETS[name]()
        pool.corpus(self.out / name)
        return pool, pool.split(self.split)[: self.limit], self.out / name

    def answer(self, name: str, settings: RagSettings) -> dict[str, Sequence[Answer]]:
        """Before and after the check."""
        _, items, corpus = self.open(name)
        questions = [each.question for each in items]
        journal = Journal(self.out / f"{name}.progress", Episode, settings)
        if left := journal.missing(questions):
            rag, started = Rag(corpus, settings, check=False), time.process_time()
            for start in progress(name, range(0, len(left), TOGETHER)):
                for episode in rag.answer(left[start : start + TOGETHER]):
                    journal.add(episode.question, episode)
            print(f"{(time.process_time() - started) / len(left):.1f} CPU seconds a question")
        written = [journal.done[each] for each in questions]
        shown = as_shown(written, load_judge(settings.judge, strict=True), None)
        write_records(self.out / f"{name}-{self.split}.jsonl", (each.plain() for each in shown))
        return {"unchecked": written, "rag": shown}

    def supported(self, answer: Answer) -> list[bool]:
        """Whether the second judge, with no rule around it, reads each sentence in its quotes."""
        quotes = dict(enumerate((Passage(q.extract, q.title) for q in answer.references), start=1))
        checks = [
            Check(each.text, tuple(quotes[n] for n in each.citations if n in quotes))
            for each in statements(answer.answer)
        ]
        return [each.entailment >= 0.5 for each in self.second_judge.signals(checks)]


def estimate(values: Iterable[float | None]) -> str:
    found = bootstrap(values)
    return "{value:.2f} ({low:.2f} to {high:.2f})".format_map(found) if found else ""


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def show_answers(bench: Bench) -> None:
    row("", "", "Answered", "Sentences", "Quotes cited", "Words", "Copy rate", "Supported")
    for name in bench.cited:
        people = [each.people for each in bench.open(name)[1] if each.people]
        systems = bench.answer(name, bench.settings) | {"people": people}
        for system, answers in systems.items():
            given = [each for each in answers if each.answer]
            said = [statements(each.answer) for each in given]
            judged = given[:PEOPLE_JUDGED] if system == "people" else given
            verdicts = [bench.supported(each) for each in progress("judging", judged)]
            row(
                f"{name}, {len(answers)}",
                system,
                estimate(bool(each.answer) for each in answers),
                median(map(len, said)),
                median(len({n for each in one for n in each.citations}) for one in said),
                median(word_count(each) or 0 for each in given),
                estimate(map(copy_rate, given)),
                estimate(sum(each) / len(each) for each in verdicts if each),
            )
        outcomes = [one.outcome for each in systems["rag"] for one in each.checked or []]
        print({outcome: outcomes.count(outcome) for outcome in sorted(set(outcomes))})


def show_declines(bench: Bench) -> None:
    """Only the expert's refusals count, though the check may decline more."""
    settings = bench.settings

    def scores(web: Corpus, items: list[Item]) -> tuple[list[float], list[float]]:
        """Of the best passage, with and without each question's own pages."""
        expert, present, absent = Expert(web, settings.browser, settings.expert), [], []
        for item in progress("searching", items):
            lacking = Without(web, lambda url, _, own=item.pages: url in own)
            present.append(expert.relevance(item.question))
            absent.append(replace(expert, web=lacking).relevance(item.question))
        return present, absent

    row("", "Threshold", "Let through with their pages", "Declined without")
    for name in bench.cited:
        pool, items, corpus = bench.open(name)
        web = pool.corpus(corpus)
        present, absent = scores(web, items)
        fitted = best_threshold(*scores(web, pool.split("dev")[: bench.limit]))  # as a run does
        for label, threshold in (("default", settings.expert.threshold), ("fitted", fitted)):
            row(
                f"{name}, {len(items)}",
                f"{label}, {threshold:.1f}",
                estimate(each >= threshold for each in present),
                estimate(each < threshold for each in absent),
            )


def show_squad(bench: Bench) -> None:
    golds = [Question(question=e.question, gold_answers=e.gold) for e in bench.open("squad")[1]]
    row("", "", "Correct", "Answered", "Words", "Copy rate")
    one_sentence = bench.settings.model_copy(update={"sentences": 1})
    for system, answers in bench.answer("squad", one_sentence).items():
        row(
            f"squad, {len(answers)}",
            system,
            estimate(map(correct, golds, answers)),
            estimate(bool(each.answer) for each in answers),
            estimate(map(word_count, answers)),
            estimate(map(copy_rate, answers)),
        )


def show_hops(bench: Bench) -> None:
    """What the second search adds on bridge questions."""
    pool, items, corpus = bench.open("multihop")
    for second_search in (False, True):
        settings = bench.settings.expert.model_copy(update={"second_search": second_search})
        expert, held = Expert(pool.corpus(corpus), bench.settings.browser, settings), []
        for item in progress("multihop", items):
            quotes = " ".join(each.extract for each in expert.browse(item.question).references)
            gold = Question(question=item.question, gold_answers=item.gold)
            held.append(correct(gold, Answer(question=item.question, answer=quotes)))
        row(f"multihop, {len(items)}", f"{second_search=}", "quotes hold the gold", estimate(held))


PARTS = {"answers": show_answers, "declines": show_declines, "squad": show_squad, "hops": show_hops}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--limit", type=int, default=60, help="questions from each set")
    parser.add_argument("--set", action="append", default=[], help="as for `webgpt answer`")
    parser.add_argument("--only", choices=CITED, help="one set, for `answers` and `declines`")
    arguments = parser.parse_args()
    prepare_for_models()
    settings = with_overrides(RagSettings(), arguments.set)
    cited = [arguments.only] if arguments.only else CITED
    bench = Bench(arguments.out, arguments.split, arguments.limit, settings, cited)
    for part in arguments.parts:
        PARTS[part](bench)


if __name__ == "__main__":
    main()
