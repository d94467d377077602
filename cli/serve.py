"""`webgpt serve`."""

from pathlib import Path
from typing import Annotated

import typer

from . import systems
from .models import prepare_for_models
from .web import SearchOption, chosen_web


def serve(
    run: Annotated[Path, typer.Option(help="A folder made by `webgpt run`.")],
    corpus: systems.CorpusOption = None,
    search: SearchOption = None,
    n: systems.SamplesOption = None,
    policy: systems.PolicyOption = "bc",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8080,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Start the ask page: type a question, watch the model browse, and read the cited answer.

    Example: webgpt serve --run runs/starter
    """
    # A wrong folder and a busy port are reported before the long wait for torch.
    from ..labeling.server import listen
    from ..training.run_folder import check_run

    check_run(run, policy, "reward")
    with listen(host, port) as listener:
        corpus = chosen_web(corpus, search)
        prepare_for_models()
        from ..training import Run
        from .ask.desk import Desk
        from .ask.server import Server

        loaded = Run(run, corpus=corpus, policy=policy, interactive=True)
        desk = Desk(loaded, n or loaded.recipe.evaluation.n)
        Server(desk, run.resolve().name, host).serve_on(listener)
