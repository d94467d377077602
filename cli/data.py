"""`webgpt data derive`."""

from pathlib import Path
from typing import Annotated

import typer

from ..data.errors import UserError
from .browse import BrowserOverrides, CorpusOption

data_app = typer.Typer(
    help="Make training data.\n\n"
    "Example: webgpt data derive questions.jsonl --corpus corpus --out demonstrations.jsonl",
    no_args_is_help=True,
)


@data_app.command()
def derive(
    questions: Annotated[
        Path, typer.Argument(help="Rows of {question, evidence, answer}, or SQuAD JSON.")
    ],
    corpus: CorpusOption,
    out: Annotated[Path, typer.Option(help="The JSON Lines file of episodes to write.")],
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    overrides: BrowserOverrides = None,
) -> None:
    """Turn questions with known evidence into browsing demonstrations.

    Example: webgpt data derive questions.jsonl --corpus corpus --out demonstrations.jsonl
    """
    from ..data.files import check_writable, write_records
    from ..data.progress import progress
    from ..data.questions import read_questions
    from ..data.records import BrowserSettings
    from ..data.settings import with_overrides
    from ..env.corpus import Corpus
    from ..env.derive import derive_demonstrations

    settings = with_overrides(BrowserSettings(), overrides or [])
    web, rows = Corpus(corpus), read_questions(questions)
    check_writable(out, questions)
    with progress("derive", rows) as bar:
        episodes, unreached = derive_demonstrations(bar, web, settings, limit)
    reasons = "; ".join(f"{reason}: {count}" for reason, count in unreached.most_common())
    if not episodes:
        raise UserError(f"{questions}: no row gave a demonstration ({reasons})")
    write_records(out, episodes)
    summary = f"{out}: {len(episodes)} demonstrations, {unreached.total()} rows unreached"
    print(f"{summary} ({reasons})" if reasons else summary)
