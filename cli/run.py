"""`webgpt run` and `webgpt answer`."""

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..data.errors import UserError
from .models import prepare_for_models

if TYPE_CHECKING:
    from ..data.records import Episode

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A recipe setting, such as bc.epochs=2."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]

NOTHING_FOUND = {
    "nonsense": "No answer: the model judged the question to be nonsense.",
    "controversial": "No answer: the model judged the question to be controversial.",
}


class PolicyName(StrEnum):
    bc = "bc"
    ppo = "ppo"


def run(
    out: Annotated[Path, typer.Option(help="The run's folder. Finished stages in it are kept.")],
    recipe: Annotated[str, typer.Argument(help="starter, squad or a TOML file.")] = "starter",
    data: Annotated[
        Path | None,
        typer.Option(help="Local data: SQuAD JSON, or a folder that holds pages* and questions*."),
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run the whole pipeline: corpus, demonstrations, cloning, reward model, PPO and a report.

    Example: webgpt run starter --out runs/starter --set evaluation.n=8
    """
    prepare_for_models()
    from ..training import load_recipe, run_pipeline

    metrics = run_pipeline(load_recipe(recipe, overrides or [], data), out)
    if as_json:
        print(json.dumps(metrics))
    else:
        print(_table(metrics["systems"]))
        print(f"\nReport: {out / 'report.html'}")


def answer(
    run: Annotated[Path, typer.Option(help="A folder made by `webgpt run`.")],
    question: Annotated[str | None, typer.Argument(help="The question to answer.")] = None,
    questions: Annotated[
        Path | None, typer.Option(help="A file of questions: text, CSV, JSON Lines or SQuAD JSON.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Answer only the first ones.")] = None,
    corpus: Annotated[Path | None, typer.Option(help="Browse this, not the run's corpus.")] = None,
    n: Annotated[
        int | None, typer.Option("-n", min=1, max=4096, help="Samples; by default the run's.")
    ] = None,
    policy: Annotated[PolicyName, typer.Option(help="Which model browses.")] = PolicyName.bc,
    seed: Annotated[int, typer.Option(help="Another seed gives other samples.")] = 0,
    out: Annotated[Path | None, typer.Option(help="Write answer records to this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Answer with the best of n browsing episodes, and list the quotes that it cites.

    Example: webgpt answer "Why is the sky blue?" --run runs/starter -n 8
    """
    from ..data.files import check_writable, validate, write_records
    from ..data.questions import read_questions
    from ..data.records import Question

    if bool(question and question.strip()) == bool(questions):
        raise UserError("give either a question or --questions FILE")
    rows = (
        read_questions(questions)
        if questions
        else [validate(Question, {"question": question}, "QUESTION")]
    )
    texts = [each.question for each in rows]
    if out:
        check_writable(out, questions)
    prepare_for_models()
    from ..training import Run
    from ..training.comparisons import as_answer

    episodes = Run(run, corpus=corpus, policy=policy.value).answer(texts[:limit], n, seed)
    if out:
        write_records(out, map(as_answer, episodes))
    if as_json:
        print("\n".join(as_answer(each).model_dump_json(exclude_none=True) for each in episodes))
    else:
        shown = "\n\n\n".join(_cited(each, with_question=bool(questions)) for each in episodes)
        print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", shown))  # no terminal escapes


def _cited(episode: "Episode", with_question: bool) -> str:
    parts = [f"Q: {episode.question}"] if with_question else []
    if not episode.answer:
        plain = "No answer: the model found nothing in this corpus to answer from."
        return "\n\n".join([*parts, NOTHING_FOUND.get(episode.stop_reason, plain)])
    references = [
        f'[{number}] {each.title}\n    {each.url}\n    "{" ".join(each.extract.split())}"'
        for number, each in enumerate(episode.references, start=1)
    ]
    # On one line, an answer cannot pass for the list below it.
    text = " ".join(episode.answer.split())
    return "\n\n".join([*parts, text, "\n".join(["References", *references])])


def _table(systems: dict[str, dict[str, Any]]) -> str:
    def cell(figure: dict[str, float] | None) -> str:
        return (
            f"{figure['value']:.2f} ({figure['low']:.2f}, {figure['high']:.2f})" if figure else "-"
        )

    metrics = ("correct", "reward", "answered", "words")
    rows = [["", *metrics]]
    rows += [[name, *(cell(each.get(key)) for key in metrics)] for name, each in systems.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
