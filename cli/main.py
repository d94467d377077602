"""The entry point. Commands import what they need when they run, so that this starts quickly."""

import io
import sys

import typer

from ..data.errors import UserError
from . import answer, browse, corpus, data, eval, label, reward, run, score, tools, train, web

app = typer.Typer(
    help="Teach a language model to answer questions by browsing and citing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run.run)
app.command()(answer.answer)
app.command()(score.score)
app.add_typer(eval.eval_app, name="eval")
app.add_typer(reward.reward_app, name="reward")
app.add_typer(train.train_app, name="train")
data.data_app.command()(train.compare)
app.add_typer(corpus.corpus_app, name="corpus")
app.add_typer(web.web_app, name="web")
app.command()(browse.page)
app.command()(browse.browse)
app.add_typer(data.data_app, name="data")
app.add_typer(label.label_app, name="label")
app.add_typer(tools.tools_app, name="tools")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # observations are never plain ASCII
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
