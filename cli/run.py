"""`webgpt run`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from .models import prepare_for_models

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A recipe setting, such as bc.epochs=2."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


def run(
    out: Annotated[Path, typer.Option(help="The run's folder. Finished stages in it are kept.")],
    recipe: Annotated[str, typer.Argument(help="starter, squad, eli5 or a TOML file.")] = "starter",
    data: Annotated[
        list[Path] | None,
        typer.Option(
            help="Local data: SQuAD JSON, or a folder that holds pages* and questions*. "
            "For eli5: comparisons, or answers with their quotes. May be repeated."
        ),
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run the whole pipeline: corpus, demonstrations, cloning, reward model, PPO and a report.

    Example: webgpt run starter --out runs/starter --set evaluation.n=8
    """
    prepare_for_models()
    from ..training import load_recipe, run_pipeline

    metrics = run_pipeline(load_recipe(recipe, overrides or [], data), out)
    if as_json:
        print(json.dumps(metrics))
    else:
        print(_table(metrics["systems"]))
        print(f"\nReport: {out / 'report.html'}")


def _table(systems: dict[str, dict[str, Any]]) -> str:
    def cell(figure: dict[str, float] | None) -> str:
        return (
            f"{figure['value']:.2f} ({figure['low']:.2f}, {figure['high']:.2f})" if figure else "-"
        )

    wanted = ("correct", "reward", "validation_reward", "citation_recall", "answered", "words")
    metrics = [name for name in wanted if any(name in each for each in systems.values())]
    rows = [["", *metrics]]
    rows += [[name, *(cell(each.get(key)) for key in metrics)] for name, each in systems.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
