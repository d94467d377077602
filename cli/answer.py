"""`webgpt answer`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..data.errors import UserError
from . import systems
from .run import AsJson
from .web import SearchOption, chosen_web

if TYPE_CHECKING:
    from ..data.records import Episode

NOTHING_FOUND = {
    "nonsense": "No answer: the model judged the question to be nonsense.",
    "controversial": "No answer: the model judged the question to be controversial.",
}


def answer(
    question: Annotated[str | None, typer.Argument(help="The question to answer.")] = None,
    run: systems.RunOption = None,
    questions: Annotated[
        Path | None, typer.Option(help="A file of questions: text, CSV, JSON Lines or SQuAD JSON.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Answer only the first ones.")] = None,
    corpus: systems.CorpusOption = None,
    search: SearchOption = None,
    n: systems.SamplesOption = None,
    policy: systems.PolicyOption = "bc",
    seed: systems.SeedOption = 0,
    model: systems.ModelOption = None,
    base_url: systems.BaseUrlOption = None,
    recipe: systems.RecipeOption = None,
    overrides: systems.RemoteOverrides = None,
    out: Annotated[Path | None, typer.Option(help="Write answer records to this file.")] = None,
    demonstrations: Annotated[
        Path | None, typer.Option(help="Write the remote model's episodes here, for cloning.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Answer with a run's best of n episodes, or with a remote model, and list the cited quotes.

    Example: webgpt answer "Why is the sky blue?" --run runs/starter -n 8

    Example: webgpt answer --questions questions.txt --model openai:NAME --corpus corpus
    --demonstrations taught.jsonl
    """
    from ..data.files import check_writable, validate, write_records
    from ..data.questions import read_questions
    from ..data.records import Question
    from ..env.live.folder import is_live_web

    if bool(question and question.strip()) == bool(questions):
        raise UserError("give either a question or --questions FILE")
    if demonstrations and not model:
        raise UserError("--demonstrations needs a teacher: give --model openai:NAME")
    rows = (
        read_questions(questions)
        if questions
        else [validate(Question, {"question": question}, "QUESTION")]
    )
    texts = [each.question for each in rows][:limit]
    if out:
        check_writable(out, questions)
    if demonstrations:
        check_writable(demonstrations, questions)
        check_writable(demonstrations, out)

    corpus = chosen_web(corpus, search)
    choice = systems.Choice(run, model, base_url, corpus, n, policy, seed, recipe, overrides)
    system = choice.open()
    is_run = isinstance(system, systems.RunSystem)
    file = demonstrations or out
    saved = file and file.with_name(f"{file.name}.progress")
    if is_run and not is_live_web(system.corpus):
        episodes, saved = system.run.answer(texts, n, seed), None
    else:  # a server or a live web can stop the work, so answers are saved as they come
        found = system.answer(texts, saved)
        episodes = [found[each] for each in texts if each in found]

    answers = [each.plain() for each in episodes]
    if out:
        write_records(out, answers)
    if saved and is_run:  # a remote model's episodes were paid for, and are kept
        saved.unlink(missing_ok=True)
    if demonstrations:
        _write_demonstrations(demonstrations, episodes)
    if as_json:
        print("\n".join(each.model_dump_json(exclude_none=True) for each in answers))
    else:
        shown = "\n\n\n".join(_cited(each, with_question=bool(questions)) for each in episodes)
        systems.show(shown)


def _write_demonstrations(path: Path, episodes: list["Episode"]) -> None:
    from ..data.files import write_records
    from ..data.progress import note
    from ..policy.prompted import as_demonstration

    kept = [each for each in map(as_demonstration, episodes) if each]
    if not kept:
        raise UserError(f"none of {len(episodes)} episode(s) ended in an answer that cites a quote")
    write_records(path, kept)
    note(f"{path}: {len(kept)} demonstration(s); {len(episodes) - len(kept)} cited nothing")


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
