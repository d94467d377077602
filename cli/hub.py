"""`webgpt hub`: sharing runs and checkpoints."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(help="A run, a policy or a reward model.")]
Repository = Annotated[str, typer.Argument(metavar="USER/NAME", help="The repository on the hub.")]
Out = Annotated[Path, typer.Option(help="A new or empty folder.")]
WithCorpus = Annotated[
    bool, typer.Option("--with-corpus", help="Share the run's corpus, with all of its pages.")
]

hub_app = typer.Typer(
    help="Share a run or a checkpoint on the Hugging Face hub.\n\n"
    "Example: webgpt hub push runs/starter USER/starter",
    no_args_is_help=True,
)


@hub_app.command()
def push(
    folder: Folder,
    repo: Repository,
    corpus: WithCorpus = False,
    public: Annotated[
        bool, typer.Option("--public", help="Make a new repository public, and not private.")
    ] = False,
) -> None:
    """Upload the models, with a model card. Labels, questions and episodes stay here.

    Example: webgpt hub push runs/starter USER/starter --with-corpus
    """
    from ..training import sharing

    print(sharing.push(folder, repo, corpus=corpus, public=public))


@hub_app.command()
def export(folder: Folder, out: Out, corpus: WithCorpus = False) -> None:
    """Write what a push would upload to a folder, to read first or to share another way.

    Example: webgpt hub export runs/starter --out shared
    """
    from ..training import sharing

    sharing.export(folder, out, corpus=corpus)
    print(out)


@hub_app.command()
def pull(repo: Repository, out: Out) -> None:
    """Download into a folder. To only answer with it, give --run hf:USER/NAME instead.

    Example: webgpt hub pull USER/starter --out runs/theirs
    """
    from ..training import sharing

    sharing.pull(repo, out)
    print(out)
