"""The report's charts, each as the text of an inline SVG. Empty when there is nothing to draw."""

import io
import math
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..metrics import Estimate, known
from . import labels
from .summary import QUALITY

Curves = dict[str, list[dict[str, float]]]  # each stage's log rows

ACCENT, BASELINE, INK, RULE = "#1f6f8b", "#b0662b", "#4a5560", "#e4e7ea"
COLORS = (ACCENT, BASELINE, "#3f8f4f", "#8a4f9e", "#c23b55", "#7a7a1f", INK)  # for runs
DASHES = ("-", "--", ":")
WIDTH = 10.5  # inches; the page scales every chart to one width, so their text sizes match
STYLE: Any = {
    "svg.fonttype": "none",  # text stays text: small, sharp and searchable
    "svg.hashsalt": "webgpt",
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.edgecolor": RULE,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.hspace": 0.08,
    "figure.constrained_layout.wspace": 0.04,
}


@matplotlib.rc_context(STYLE)
def systems_chart(systems: dict[str, dict[str, Estimate]]) -> str:
    """Each system's quality, as a dot on its interval."""
    metrics = [name for name in QUALITY if any(name in each for each in systems.values())]
    if not metrics:
        return ""
    baseline = labels.baseline(systems)
    figure = Figure(figsize=(WIDTH, 0.8 + 0.32 * len(systems)))
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        for row, (name, estimates) in enumerate(systems.items()):
            if estimate := estimates.get(metric):
                color = BASELINE if name == baseline else ACCENT
                axes.hlines(row, estimate["low"], estimate["high"], color, lw=5, alpha=0.3)
                axes.plot(estimate["value"], row, "o", color=color)
                if name == baseline:
                    axes.axvline(estimate["value"], color=BASELINE, linestyle="--", lw=1)
        axes.set_title(labels.METRICS[metric])
        axes.set_yticks(range(len(systems)), [labels.system_label(name) for name in systems])
        axes.set_ylim(len(systems) - 0.5, -0.5)
        axes.yaxis.grid(False)
        if metric in ("correct", "citation_recall"):
            axes.set_xlim(-0.02, 1.02)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def best_of_n_chart(curve: list[dict[str, Any]], systems: dict[str, dict[str, Estimate]]) -> str:
    """Quality against n, beside the baseline."""
    rival = labels.baseline(systems)
    metrics = [name for name in QUALITY if curve and name in curve[0]]
    if not metrics:
        return ""
    figure = Figure(figsize=(WIDTH, 3))
    panels = figure.subplots(1, len(metrics), squeeze=False)[0]
    sizes = [point["n"] for point in curve]
    for axes, metric in zip(panels, metrics, strict=True):
        value, low, high = ([p[metric][key] for p in curve] for key in ("value", "low", "high"))
        axes.fill_between(sizes, low, high, color=ACCENT, alpha=0.15, lw=0)
        axes.plot(sizes, value, "o-", color=ACCENT, markersize=4, label="Best-of-n")
        if baseline := systems.get(rival, {}).get(metric):
            axes.axhspan(baseline["low"], baseline["high"], color=BASELINE, alpha=0.08, lw=0)
            label = labels.system_label(rival)
            axes.axhline(baseline["value"], color=BASELINE, linestyle="--", lw=1, label=label)
        axes.set_title(labels.METRICS[metric])
        axes.set_xlabel("n, the number of samples")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(loc="lower right")
    return _svg(figure)


def training_chart(curves: Curves) -> str:
    """One small panel for each main value that a stage logged."""
    return overlaid_chart({"": curves})


@matplotlib.rc_context(STYLE)
def overlaid_chart(runs: dict[str, Curves]) -> str:
    """The same panels, with a line for each run."""
    series = [_series(curves) for curves in runs.values()]
    titles = list(dict.fromkeys(title for each in series for title in each))
    if not titles:
        return ""
    columns = min(len(titles), 4)
    rows, legend_rows = math.ceil(len(titles) / columns), math.ceil(len(runs) / 4) * (len(runs) > 1)
    figure = Figure(figsize=(WIDTH, 2.1 * rows + 0.3 * legend_rows))
    styles: list[dict[str, Any]] = [
        {"color": COLORS[n % len(COLORS)], "linestyle": DASHES[n // len(COLORS) % len(DASHES)]}
        for n in range(len(runs))
    ]
    for index, title in enumerate(titles, start=1):
        axes = figure.add_subplot(rows, columns, index)
        for each, style in zip(series, styles, strict=True):
            if points := each.get(title):
                marker = "o" if len(points) <= 30 else ""
                axes.plot(*zip(*points, strict=True), **style, lw=1.3, marker=marker, ms=3.5)
        axes.set_title(title, fontsize=9.5)
        axes.set_xlabel("step")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    if legend_rows:
        keys = [Line2D([], [], **style) for style in styles]
        figure.legend(keys, list(runs), loc="outside upper left", ncols=4)
    return _svg(figure)


def _series(curves: Curves) -> dict[str, list[tuple[float, float]]]:
    series = {}
    for stage, rows in curves.items():
        logged = {key: key for row in rows for key in row if key != "step"}
        for key, label in labels.CURVES.get(stage, logged).items():
            if points := [(row["step"], row[key]) for row in rows if known([row.get(key)])]:
                series[f"{labels.STAGES.get(stage, stage)}: {label}"] = points
    return series


def _svg(figure: Figure) -> str:
    file = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
    text = file.getvalue()
    return text[text.index("<svg") :]
