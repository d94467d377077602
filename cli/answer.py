"""`webgpt answer`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..data.errors import UserError
from .models import prepare_for_models
from .run import AsJson

if TYPE_CHECKING:
    from ..data.records import Episode

NOTHING_FOUND = {
    "nonsense": "No answer: the model judged the question to be nonsense.",
    "controversial": "No answer: the model judged the question to be controversial.",
}


class PolicyName(StrEnum):
    bc = "bc"
    ppo = "ppo"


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
