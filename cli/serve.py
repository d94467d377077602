"""`webgpt serve`."""

from typing import Annotated

import typer

from . import systems
from .extensions import Load
from .web import SearchOption, chosen_web


def serve(
    run: systems.RunOption = None,
    corpus: systems.CorpusOption = None,
    search: SearchOption = None,
    n: systems.SamplesOption = None,
    policy: systems.PolicyOption = "bc",
    seed: systems.SeedOption = 0,
    model: systems.ModelOption = None,
    base_url: systems.BaseUrlOption = None,
    recipe: systems.RecipeOption = None,
    overrides: systems.Overrides = None,
    browse: systems.BrowseOption = None,
    sentences: systems.SentencesOption = None,
    check: systems.CheckOption = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8080,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    reward: systems.ChooserOption = None,
    load: Load = None,
) -> None:
    """Start the ask page: type a question, watch the browsing, and read the cited answer.

    Example: webgpt serve --corpus corpus

    Example: webgpt serve --run runs/starter
    """
    from ..data.runtime.progress import note
    from ..labeling.server import listen
    from ..training.systems import Choice
    from .ask.about import describe
    from .ask.desk import Desk
    from .ask.server import Server

    # A busy port and a wrong option are reported before the long wait for torch.
    with listen(host, port) as listener:
        web = chosen_web(corpus, search)
        options = (n, policy, seed, recipe, overrides, browse, sentences, check, reward)
        choice = Choice(run, model, base_url, web, *options)
        choice.check()
        note("Loading the models …")
        system = systems.open_system(choice, interactive=True)
        Server(Desk(system), describe(system, choice), host).serve_on(listener)
