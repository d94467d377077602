"""Labels and figures as files. Gold labels are never in them, evaluation labels only if asked."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TextIO, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..data.errors import UserError
from ..data.files import check_writable, replacing
from ..data.records import Comparison, Episode
from ..env.document import full_title
from . import stats
from .browsing import for_training
from .comparing import answers_of
from .project import SQLITE_FILE, URL_FILE, Project
from .tables import COUNTED, Assignment, Kind, Label, Task

Labels = Literal["demonstrations", "comparisons", "openai", "raw"]
Figures = Literal["labelers", "progress", "win-rates", "quality"]

_SHARE = "value low high n"
COLUMNS = {
    "labelers": "id name role revoked excluded demonstrations comparisons flagged skipped "
    "active_minutes gold_accuracy gold_accuracy_n agreement agreement_n prefers_a prefers_a_n",
    "progress": "batch kind purpose paused tasks labeled in_progress waiting skipped",
    "win-rates": f"system against purpose blind {_SHARE}",
    "quality": f"figure {_SHARE}",
}


@dataclass
class Exported:
    rows: int = 0
    notes: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        return "; ".join(
            [f"{self.rows} row(s)", *(f"{n} {what}" for what, n in self.notes.items())]
        )


def export(
    project: Project, what: Labels | Figures, out: Path, evaluation: bool = False
) -> Exported:
    """Labels as JSON Lines, or figures as CSV. `out` is replaced only once it is whole."""
    if what not in (*get_args(Labels), *get_args(Figures)):
        raise UserError(f"there is no export called {what}")
    if out.name.startswith((SQLITE_FILE, URL_FILE)):
        raise UserError(f"{out}: --out must be a file, and not a project's database")
    check_writable(out)
    result = Exported()
    is_table = what in COLUMNS
    with (
        project.read() as db,
        replacing(out) as scratch,
        # Excel takes a CSV file for UTF-8 only if it starts with a byte order mark.
        scratch.open("w", encoding="utf-8-sig" if is_table else "utf-8", newline="") as file,
    ):
        if is_table:
            result.rows = _write_csv(file, COLUMNS[what].split(), _figures(db, what))
        else:
            for line in _lines(db, what, evaluation, result.notes):
                file.write(line + "\n")
                result.rows += 1
    return result


def _lines(db: Session, what: str, evaluation: bool, notes: Counter[str]) -> Iterator[str]:
    kind: Kind = "demonstration" if what in ("demonstrations", "raw") else "comparison"
    purpose = "evaluation" if evaluation else "training"
    held_out = set(db.scalars(select(Task.question_id).where(Task.purpose == "evaluation")))
    query = (
        select(Assignment, Label.content)
        .join(Assignment.task)
        .join(Assignment.person)
        .join(Label, Label.id == Assignment.label_id)
        .where(COUNTED, Task.kind == kind, Task.purpose == purpose)
        .order_by(Assignment.id)
    )
    for assignment, content in db.execute(query.execution_options(yield_per=100)):
        if "flag" in content:
            notes["left out as flagged"] += 1
            continue
        if not evaluation and assignment.task.question_id in held_out:
            notes["on questions that are also in evaluation tasks"] += 1
        if kind == "comparison":
            comparison = _comparison(assignment, content)
            if what == "openai":
                yield json.dumps(_openai(comparison, assignment.task), ensure_ascii=False)
            else:
                yield comparison.model_dump_json(exclude_none=True)
            continue
        try:
            episode = Episode(**content) if what == "raw" else for_training(Episode(**content))
        except UserError as error:
            notes[f"left out because {error}"] += 1
            continue
        yield episode.model_copy(update={"system": "human"}).model_dump_json(exclude_none=True)


def _comparison(assignment: Assignment, annotations: dict[str, Any]) -> Comparison:
    first, second = answers_of(assignment.task)
    ids = {"labeler": assignment.person_id, "task": assignment.task_id, "label": assignment.id}
    return Comparison(
        question=assignment.task.question,
        answers=(first, second),
        score=assignment.score or 0.0,
        source="human",
        annotations=ids | annotations,
    )


def _openai(comparison: Comparison, task: Task) -> list[dict[str, Any]]:
    """A line of OpenAI's comparisons.jsonl, less the GPT-2 token ids."""
    return [
        {
            "question": {"dataset": task.batch, "id": task.question_id, "full_text": task.question},
            "quotes": [
                {"title": full_title(each.title, each.url), "extract": each.extract}
                for each in answer.references
            ],
            "answer": answer.answer,
            "score": sign * comparison.score or 0.0,
        }
        for answer, sign in zip(comparison.answers, (1, -1), strict=True)
    ]


def _figures(db: Session, what: str) -> stats.Table:
    if what == "progress":
        return stats.progress(db)
    rated = stats.ratings(db)
    if what == "labelers":
        return stats.labelers(db, rated)
    return stats.quality(rated) if what == "quality" else stats.win_rates(rated)


def _write_csv(file: TextIO, columns: list[str], rows: stats.Table) -> int:
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)
    return len(rows)


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from reading a name as a formula, a number or a date."""
    if isinstance(value, str) and re.match(r"[\s=+\-@＝＋－＠]|[\d.,:/%eE +-]+$", value):
        return f"'{value}"
    return round(value, 4) if isinstance(value, float) else value
