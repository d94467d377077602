"""How often each tool that searches gives a gold answer, on the starter set.

python benchmarks/search_tools.py
"""

import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import fmean

from webgpt.data import read_questions
from webgpt.data.starter_set import STARTER_PAGES, STARTER_QUESTIONS
from webgpt.data.text import contains_gold
from webgpt.env import build_corpus
from webgpt.evaluation.metrics import bootstrap
from webgpt.tools import Toolbox, ToolError, ToolSettings, builtin_tools

QUESTIONS = 100


def main() -> None:
    questions = Random(0).sample(read_questions(STARTER_QUESTIONS), QUESTIONS)
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        build_corpus([STARTER_PAGES], corpus, workers=1)
        names = ["WikiSearch", "SemanticSearch", "QA"]
        toolbox = Toolbox(builtin_tools(names, ToolSettings(corpus=corpus)))
        for name in names:
            correct, words = [], []
            for question in questions:
                result = ""
                with suppress(ToolError):
                    result = toolbox.call_text(name, question.question)
                correct.append(float(contains_gold(result, question.gold_answers)))
                words.append(len(result.split()))
            print(f"{name}: {bootstrap(correct)}, {fmean(words):.0f} words")


if __name__ == "__main__":
    main()
