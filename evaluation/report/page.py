"""A run's metrics.json, and its report: one HTML file that needs no network."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ...data.files import write_text
from ...data.records import Episode, Question
from . import labels
from .summary import DIFFERENCES, QUALITY, summarize
from .viewer import Iterations, training_data, viewer_data

TEMPLATES = Path(__file__).parent / "templates"


def load_template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def write_report(
    run: Path,
    questions: list[Question],
    systems: dict[str, list[list[Episode]]],
    pools: list[list[Episode]],
    curves: dict[str, list[dict[str, float]]],
    facts: dict[str, str],
    demonstrations: Sequence[Episode] = (),
    training: Mapping[str, Iterations] | None = None,
) -> dict[str, Any]:
    """Write `run/metrics.json` and `run/report.html`, and return the metrics.

    Args:
        systems: `systems[name][i]` holds that system's episodes for `questions[i]`.
        pools: `pools[i]` holds the scored samples that best-of-n chose from; it may be empty.
        curves: each stage's log rows, which have a `step`.
        facts: a sentence about the run for each label.
        demonstrations: those that were cloned, for their mix of commands.
        training: for each RL stage, each iteration's episodes.
    """
    from . import charts  # matplotlib takes half a second to import

    metrics = summarize(questions, systems, pools, facts, demonstrations)
    write_text(run / "metrics.json", json.dumps(metrics, indent=2, allow_nan=False) + "\n")

    scores = metrics["systems"]
    drawn = {
        "systems": charts.systems_chart(scores),
        "best_of_n": charts.best_of_n_chart(metrics["best_of_n_curve"], scores),
        "training": charts.training_chart(curves),
    }
    page = load_template("report.html").render(
        metrics=metrics,
        labels=labels,
        pairs=DIFFERENCES,
        qualities=QUALITY,
        charts={name: Markup(svg) for name, svg in drawn.items()},  # matplotlib escapes its text
        viewer=viewer_data(questions, {name: systems[name] for name in scores})
        | {"training": training_data(training or {})},
    )
    write_text(run / "report.html", page)
    return metrics


def write_episodes_page(stage: Path, method: str, iterations: Iterations) -> None:
    """The viewer alone, as `episodes.html`, for an RL stage that is not part of a run."""
    if entries := training_data({method: iterations}):
        viewer = {"systems": [], "questions": [], "training": entries}
        title = f"{labels.STAGES[method]} episodes"
        page = load_template("episodes.html").render(title=title, viewer=viewer)
        write_text(stage / "episodes.html", page)
