"""The report's charts, each as the text of an inline SVG. Empty when there is nothing to draw."""

import io
import math
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..metrics import Estimate, known
from . import labels
from .summary import QUALITY

Curves = dict[str, list[dict[str, float]]]  # each stage's log rows

ACCENT, BASELINE, INK, RULE = "#1f6f8b", "#b0662b", "#4a5560", "#e4e7ea"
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


@matplotlib.rc_context(STYLE)
def training_chart(curves: Curves) -> str:
    """One small panel for each main value that a stage logged."""
    series = _series(curves)
    if not series:
        return ""
    columns = min(len(series), 4)
    rows = math.ceil(len(series) / columns)
    figure = Figure(figsize=(WIDTH, 2.1 * rows))
    for index, (title, points) in enumerate(series.items(), start=1):
        axes = figure.add_subplot(rows, columns, index)
        steps, values = zip(*points, strict=True)
        marker = "o" if len(points) <= 30 else ""
        axes.plot(steps, values, color=ACCENT, lw=1.3, marker=marker, markersize=3.5)
        axes.set_title(title, fontsize=9.5)
        axes.set_xlabel("step")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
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
