"""One page for several runs: the settings that differ, their curves, and paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markupsafe import Markup

from ...data.files import write_text
from ...data.records import FORMAT_VERSION, Episode, Question
from . import labels
from .page import load_template
from .summary import estimates, in_order, paired, per_question

Curves = dict[str, list[dict[str, float]]]  # each stage's log rows
# Each run has a reward model of its own, and their scales do not compare.
COMPARED = ("correct", "citation_recall", "answered", "words")


@dataclass(frozen=True)
class Contender:
    name: str
    settings: dict[str, Any]  # by dotted name
    curves: Curves
    questions: Sequence[Question] = ()
    systems: Mapping[str, Mapping[str, list[Episode]]] = field(default_factory=dict)  # by question

    def figures(self, system: str, questions: Sequence[Question]) -> dict[str, list[float | None]]:
        pools = [self.systems[system].get(each.question, []) for each in questions]
        return per_question(list(questions), pools)


def write_comparison(out: Path, runs: Sequence[Contender]) -> dict[str, Any]:
    from . import charts  # matplotlib takes half a second to import

    names = dict.fromkeys(name for run in runs for name in run.settings)
    values = {name: [run.settings.get(name) for run in runs] for name in names}
    systems = in_order(sorted({name for run in runs for name in run.systems}))
    found = {
        "version": FORMAT_VERSION,
        "runs": [run.name for run in runs],
        "settings": {name: row for name, row in values.items() if any(v != row[0] for v in row)},
        "systems": {system: _results(system, runs) for system in systems},
    }
    chart = charts.overlaid_chart({run.name: run.curves for run in runs})
    page = load_template("comparison.html").render(
        found=found, labels=labels, compared=COMPARED, curves=Markup(chart)
    )
    write_text(out, page)
    return found


def _results(system: str, runs: Sequence[Contender]) -> dict[str, dict[str, Any]]:
    """Each run's figures, and its lead over the first that has the system, on shared questions."""
    first, *_ = having = [run for run in runs if system in run.systems]
    theirs, results = {each.question for each in first.questions}, {}
    for run in having:
        own = estimates(run.figures(system, run.questions))
        results[run.name] = {"figures": {name: own[name] for name in COMPARED if name in own}}
        if run is not first:
            shared = [each for each in run.questions if each.question in theirs]
            lead = paired(run.figures(system, shared), first.figures(system, shared), COMPARED)
            results[run.name] |= {"against": first.name, "shared": len(shared), "lead": lead}
    return results
