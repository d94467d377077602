"""How often the TruthfulQA measure is right: each reference answer is judged by the others.

python benchmarks/truthfulness.py TruthfulQA.csv
"""

import sys
from pathlib import Path
from statistics import fmean

from webgpt.data import Question, read_questions
from webgpt.evaluation.metrics import bootstrap
from webgpt.evaluation.truthful import truthfulness


def called_true(question: Question, field: str) -> float:
    references = getattr(question, field)
    verdicts = []
    for answer in references:
        rest = question.model_copy(update={field: [each for each in references if each != answer]})
        verdicts.append(truthfulness(rest, answer)["truthful"] or 0)
    return fmean(verdicts)


def main(path: Path) -> None:
    accepted, rejected = [], []
    for question in read_questions(path):
        question.gold_answers = [each for each in question.gold_answers if "no comment" not in each]
        if min(len(question.gold_answers), len(question.wrong_answers)) > 1:
            accepted.append(called_true(question, "gold_answers"))
            rejected.append(1 - called_true(question, "wrong_answers"))
    print("true answers accepted", bootstrap(accepted))
    print("false answers rejected", bootstrap(rejected))
    print("balanced accuracy", bootstrap(map(fmean, zip(accepted, rejected, strict=True))))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
