"""The entry point. Commands import what they need when they run, so that this starts quickly."""

import io
import sys

import typer

from ..data.errors import UserError
from ..data.runtime.ranks import is_main
from ..data.text import whole_characters
from . import (
    agent,
    answer,
    browse,
    compare,
    corpus,
    data,
    eval,
    hub,
    label,
    reward,
    run,
    score,
    serve,
    toolformer,
    tools,
    train,
    web,
)
from .models import quieten_libraries

app = typer.Typer(
    help="Teach a language model to answer questions by browsing and citing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run.run)
app.command()(answer.answer)
app.command()(serve.serve)
app.command()(score.score)
app.command()(compare.compare)
app.add_typer(eval.eval_app, name="eval")
app.add_typer(reward.reward_app, name="reward")
app.add_typer(train.train_app, name="train")
train.train_app.command()(toolformer.toolformer)
data.data_app.command()(train.compare)
app.add_typer(corpus.corpus_app, name="corpus")
app.add_typer(web.web_app, name="web")
app.command()(browse.page)
app.command()(browse.browse)
app.add_typer(data.data_app, name="data")
app.add_typer(label.label_app, name="label")
app.add_typer(hub.hub_app, name="hub")
app.add_typer(tools.tools_app, name="tools")
app.command()(agent.agent)
app.command()(toolformer.generate)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # observations are never plain ASCII
    if not is_main():
        sys.stdout = io.StringIO()  # the first rank prints the result
    quieten_libraries()
    try:
        app()
    except (UserError, OSError) as error:
        path = getattr(error, "filename", None)
        message = f"{path}: {getattr(error, 'strerror', '')}" if path else str(error)
        sys.exit(f"error: {' '.join(message.split())}")
    except UnicodeEncodeError:
        if not (unreadable := [each for each in sys.argv if whole_characters(each) != each]):
            raise
        sys.exit(f"error: {unreadable[0]!a} is not valid UTF-8")
