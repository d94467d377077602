"""How often relevance prefers an answer to another question's, and to the question said back.

    python benchmarks/relevance.py

The data is that of answer_sets.py, and `cited/hagrid-dev.jsonl.gz`. The measure was chosen on every
third question, and no figure here uses those.
"""

import gzip
import json
import re
from random import Random

from answer_sets import DATA

from webgpt.cli.models import prepare_for_models
from webgpt.data import Answer
from webgpt.data.files import read_json
from webgpt.evaluation import Relevance
from webgpt.evaluation.metrics import estimate

QUESTIONS = 180
ECHOES = (
    "{question}",
    "{statement}.",
    "Yes, {statement} [1].",
    "Many people ask: {question} Here is what you need to know.",
    "The reason is simple: {statement}, and that explains it [1].",
)


def rows(name: str) -> list[dict]:
    with gzip.open(DATA / "cited" / name, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def answer_sets() -> dict[str, list[tuple[str, str]]]:
    eli5 = read_json(DATA / "eli5/webgpt-answers/answers.json")
    crowd, hagrid = rows("crowd-rag-301.jsonl.gz"), rows("hagrid-dev.jsonl.gz")
    return {
        "webgpt-answers": [(row["question"], row["human_answer"]) for row in eli5],
        "crowd-rag": [(row["question"], row["answers"][0]["answer"]) for row in crowd],
        "HAGRID": [(row["query"], row["answers"][0]["answer"]) for row in hagrid],
    }


def echo(question: str) -> str:
    statement = re.sub(r"^\w+ (is |are |do |does |did |was )?", "", question).rstrip("?. ")
    return Random(question).choice(ECHOES).format(question=question, statement=statement)


def main() -> None:
    prepare_for_models()
    relevance = Relevance()
    print("| | Mean | Beats another question's answer | Beats the question said back |")
    for name, every in answer_sets().items():
        asked, texts = zip(*[e for at, e in enumerate(every) if at % 3][:QUESTIONS], strict=True)
        own, *rivals = (
            relevance.score(
                [Answer(question=q, answer=a) for q, a in zip(asked, each, strict=True)]
            )
            for each in (texts, texts[1:] + texts[:1], map(echo, asked))
        )
        wins = ([a > b for a, b in zip(own, each, strict=True)] for each in rivals)
        found = (estimate("relevance", each) or {} for each in (own, *wins))
        cells = map("{value:.2f} ({low:.2f} to {high:.2f})".format_map, found)
        print("|", " | ".join([f"{name}, {len(asked)}", *cells]), "|")


if __name__ == "__main__":
    main()
