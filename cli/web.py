"""`webgpt web`: live webs, and the option that lets any command search one."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..data.errors import UserError

SERVICES = "wikipedia, searxng=URL, brave or serper"

SearchOption = Annotated[
    str | None,
    typer.Option(
        metavar="SERVICE",
        help=f"Browse the live web: {SERVICES}. It is recorded in --corpus, or else in your cache.",
    ),
]
Folder = Annotated[Path, typer.Argument(help="The live web's folder.")]

web_app = typer.Typer(
    help="Live webs: a search service, and a record of all that was searched and fetched.\n\n"
    "Example: webgpt web create live --search wikipedia --set contact=you@example.org",
    no_args_is_help=True,
)


@web_app.command()
def create(
    folder: Folder,
    search: Annotated[str, typer.Option(metavar="SERVICE", help=f"{SERVICES}.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as budget=500 or contact=EMAIL."),
    ] = None,
) -> None:
    """Make a folder that any command can browse as its --corpus.

    Keys come from BRAVE_API_KEY and SERPER_API_KEY, and are never stored.

    Example: webgpt web create live --search searxng=http://localhost:8888 --set budget=500
    """
    from ..data.runtime.progress import note
    from ..env.live.folder import create_live_web

    create_live_web(search, folder, overrides or [])
    note("Check the service's terms before you store its results or train on them.")
    print(f"{folder}: a live web; browse it with --corpus {folder}")


@web_app.command("set")
def change(
    folder: Folder, overrides: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...")]
) -> None:
    """Change settings. Commands that are running follow them from their next request.

    Example: webgpt web set live budget=2000 offline=false
    """
    from ..env.live.folder import change_settings

    change_settings(folder, overrides)


@web_app.command()
def show(
    folder: Folder,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show the settings, the size of the record, and how much of the budget is spent.

    Example: webgpt web show live
    """
    from ..env.live.folder import STORE, live_settings
    from ..env.live.store import Store

    settings, store = live_settings(folder).model_dump(), Store(folder / STORE)
    counts = {
        "search_requests": store.spent,
        "searches": store.count("search"),
        "pages": store.count("page"),
        "passing_failures": store.count("failure"),
    }
    if as_json:
        print(json.dumps({"settings": settings} | counts))
    else:
        for name, value in (settings | counts).items():
            print(f"{name:<20} {json.dumps(value)}")


def chosen_web(corpus: Path | None, search: str | None) -> Path | None:
    from ..data.runtime.progress import note
    from ..env.webs import choose_web

    where = choose_web(corpus, search)
    if search and not corpus:
        note(f"Searches and pages are recorded in {where}")
    return where


def required_web(corpus: Path | None, search: str | None) -> Path:
    if where := chosen_web(corpus, search):
        return where
    raise UserError("give --corpus CORPUS, or --search wikipedia for the live web")
