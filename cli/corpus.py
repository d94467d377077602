"""`webgpt corpus build`."""

from pathlib import Path
from typing import Annotated

import typer

SKIPS_SHOWN = 20

corpus_app = typer.Typer(
    help="Offline, searchable webs.\n\nExample: webgpt corpus build notes/ --out corpus",
    no_args_is_help=True,
)


@corpus_app.command()
def build(
    sources: Annotated[
        list[Path],
        typer.Argument(help="HTML, Markdown, text or PDF files or folders; JSON Lines; SQuAD."),
    ],
    out: Annotated[Path, typer.Option(help="The corpus folder. An older corpus is replaced.")],
) -> None:
    """Index pages so that the browser can search and open them.

    A JSON Lines row is {url, title, text} or {url, title, html}.

    Example: webgpt corpus build notes/ articles.jsonl --out corpus
    """
    from ..data.progress import note
    from ..env.build import build_corpus

    counts = build_corpus(sources, out)
    for skipped in counts.skipped[:SKIPS_SHOWN]:
        note(f"skipped {skipped.where}: {skipped.reason}")
    if len(counts.skipped) > SKIPS_SHOWN:
        note(f"skipped {len(counts.skipped) - SKIPS_SHOWN} more, listed in {out / 'skipped.txt'}")
    print(f"{out}: {counts.pages} pages, {len(counts.skipped)} skipped")
