"""The folder that `webgpt eval` writes, and what it says on the terminal."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ...data.errors import UserError
from ...data.files import read_json, validate, write_records, write_text
from ...data.records import Record
from ..benchmarks import BASELINES, BENCHMARKS, LABELS, Result
from ..pairing import Pair
from ..scoring import figure, remarks
from .page import load_template
from .score_view import write_score_view

MARKER = "evaluation.json"
PROGRESS = "progress.jsonl"
MAX_SHOWN = 200  # answers or pairs on a page
WIN_RATES = {
    "win_rate": "Win rate (0.50 is level)",
    "judged_win_rate": "Win rate on judged pairs only",
    "longer_wins": "Baseline: if the longer answer won",
    "order_agreement": "Same verdict in both orders",
}


class Marker(Record):
    kind: str


def claim_folder(out: Path, kind: str, inputs: Iterable[Path | None] = ()) -> None:
    """A run also has a metrics.json and a report.html, which a slip must not replace."""
    for path in inputs:
        if path and path.resolve().is_relative_to(out.resolve()):
            raise UserError(f"{path} is an input, and is inside {out}; choose another --out")
    marker = out / MARKER
    if marker.is_file():
        if (held := validate(Marker, read_json(marker), str(marker)).kind) != kind:
            raise UserError(f"{out} holds the results of `eval {held}`; choose another --out")
    elif out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise UserError(f"{out} exists and is not an evaluation; choose a new or empty folder")
    write_text(marker, Marker(kind=kind).model_dump_json() + "\n")


def write_benchmark(out: Path, result: Result) -> None:
    metrics, details = result.metrics, result.scores.details
    write_records(out / "answers.jsonl", (each.answer for each in details))
    if metrics["judge"]:
        write_score_view(out / "support.html", result.scores)
    else:
        (out / "support.html").unlink(missing_ok=True)
    _write(
        out,
        "benchmark.html",
        metrics,
        title=BENCHMARKS[metrics["benchmark"]].title,
        columns=_columns(metrics),
        notes=_benchmark_notes(metrics),
        rows=list(zip(details, result.values, strict=True))[:MAX_SHOWN],
    )


def write_paired(
    out: Path, metrics: dict[str, Any], pairs: Sequence[Pair], outcomes: Sequence[float | None]
) -> None:
    rows = list(zip(pairs, outcomes, strict=True))[:MAX_SHOWN]
    _write(out, "paired.html", metrics, notes=_paired_notes(metrics), rows=rows)


def _write(out: Path, template: str, metrics: dict[str, Any], **context: Any) -> None:
    write_text(out / "metrics.json", json.dumps(metrics, indent=2, allow_nan=False) + "\n")
    names = {"labels": LABELS, "baselines": BASELINES, "win_rates": WIN_RATES, "figure": figure}
    page = load_template(template).render(metrics=metrics, **names, **context)
    write_text(out / "report.html", page)


def benchmark_text(metrics: dict[str, Any]) -> str:
    systems = metrics["systems"]
    rows = [["", *systems]]
    rows += [[key, *(_cell(key, each) for each in systems.values())] for key in _columns(metrics)]
    title = f"{BENCHMARKS[metrics['benchmark']].title}: {metrics['questions']} question(s)"
    notes = filter(None, [metrics["headline"], *_benchmark_notes(metrics)])
    return "\n".join([title, aligned(rows), "", *notes])


def paired_text(metrics: dict[str, Any]) -> str:
    title = "{first} against {second}, judged by {judge}".format(**metrics)
    rows = [[label, _cell(key, metrics)] for key, label in WIN_RATES.items() if key in metrics]
    return "\n".join([title, aligned(rows), "", *_paired_notes(metrics)])


def _columns(metrics: dict[str, Any]) -> list[str]:
    measured = metrics["systems"][metrics["system"]]
    return [key for key in BENCHMARKS[metrics["benchmark"]].metrics if key in measured]


def _benchmark_notes(metrics: dict[str, Any]) -> list[str]:
    notes = _counted(
        metrics,
        missing="question(s) got no answer record and are left out, which may flatter the system.",
        unmatched="answer(s) are to other questions.",
        repeated="answer(s) repeat a question; the first is used.",
        trained_on="question(s) were in the run's training.",
    )
    if metrics["corpus"]:
        notes.append(f"Corpus: {metrics['corpus']}.")
    if metrics["judge"]:
        notes.append(f"Judge: {metrics['judge']}. Figures from different judges do not compare.")
    return [*notes, *remarks(metrics), metrics["caveat"]]


def _paired_notes(metrics: dict[str, Any]) -> list[str]:
    notes = ["{pairs} question(s): {wins} won, {ties} tied, {losses} lost.".format(**metrics)]
    for name, count in zip(
        (metrics["first"], metrics["second"]), metrics["unanswered"], strict=True
    ):
        if count:
            notes.append(f"{name} left {count} unanswered; any answer beats none.")
    notes += _counted(
        metrics,
        unjudged="pair(s) have no verdict; the judged pairs stand in for them.",
        only_first="question(s) are only in the first file.",
        only_second="question(s) are only in the second file.",
        repeated="answer(s) repeat a question; the first is used.",
    )
    return [*notes, "Citations and references were removed."] if metrics["blind"] else notes


def _counted(metrics: dict[str, Any], **sentences: str) -> list[str]:
    return [f"{metrics[key]} {text}" for key, text in sentences.items() if metrics.get(key)]


def _cell(metric: str, figures: dict[str, Any]) -> str:
    if metric not in figures:
        return "-"
    value, low, high = (figure(metric, figures[metric][key]) for key in ("value", "low", "high"))
    return f"{value} ({low}, {high})"


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
