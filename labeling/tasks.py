"""Adding tasks. A task is known by its content, so adding it again changes no label."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from ..data.errors import UserError
from ..data.importers import iter_answer_groups
from ..data.records import MAX_QUESTION_CHARS, Answer, Comparison
from ..data.splits import question_id
from .leases import requeue
from .project import Project
from .tables import Task
from .text import answer_digest, digest, storable

Pair = tuple[Answer, Answer]
Row = dict[str, Any]

CHUNK = 500  # tasks in one transaction, so that labelers never wait long for an import
MAX_ANSWER_CHARS = 200_000  # with its quotes
PURPOSES = ("training", "evaluation", "gold")  # a task can move to the right, and never back


@dataclass
class Added:
    """What became of the rows given."""

    new: int = 0
    known: int = 0
    moved: Counter[str] = field(default_factory=Counter)  # known tasks, by their new purpose
    left_out: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        parts = [f"{self.new} task(s) added", f"{self.known} already there"]
        parts += [f"{count} turned into {purpose} task(s)" for purpose, count in self.moved.items()]
        parts += [f"{count} left out ({why})" for why, count in self.left_out.items()]
        return ", ".join(parts)


def add_questions(
    project: Project,
    questions: Iterable[str],
    batch: str,
    *,
    evaluation: bool = False,
    labelers: int | None = None,
) -> Added:
    """A demonstration task for each question. `labelers` people do each; by default one."""
    shared = {"purpose": "evaluation" if evaluation else "training", "wanted": labelers}
    rows = (_row("demonstration", question, [], batch) | shared for question in questions)
    return _store(project, rows)


def add_pairs(
    project: Project,
    pairs: Iterable[Pair],
    batch: str,
    *,
    evaluation: bool = False,
    blind: bool = False,
    labelers: int | None = None,
) -> Added:
    """A comparison task for each pair, handed out in this order.

    `blind` hides references and citations. A reward model reads those, so such tasks are always
    for evaluation.
    """
    shared = {"purpose": "evaluation" if evaluation or blind else "training", "wanted": labelers}
    return _store(project, (_pair_row(pair, batch, blind) | shared for pair in pairs))


def add_gold(project: Project, comparisons: Iterable[Comparison], batch: str) -> Added:
    """Comparisons whose score is known, which every labeler gets once among the others."""
    rows = (
        _pair_row(each.answers, batch, blind=False) | {"purpose": "gold", "gold_score": each.score}
        for each in comparisons
    )
    return _store(project, rows)


def read_pairs(files: Sequence[Path], per_question: int = 6) -> tuple[list[Pair], int]:
    """Pairs from files of answers, and the number of answers that found no partner.

    A row with two answers, such as a comparison, is a ready pair. Other answers to one question
    are paired: across files if there are several, so that two systems meet. An answer that names no
    system takes its file's name, and two files that name the same system are told apart by theirs.
    """
    pairs: list[Pair] = []
    pools: dict[str, list[tuple[str, Answer]]] = defaultdict(list)
    stems_differ = len({path.stem for path in files}) == len(files)
    for path in files:
        file = path.stem if stems_differ else str(path)
        for answers in iter_answer_groups(path):
            named = [each.model_copy(update={"system": each.system or file}) for each in answers]
            if len(named) == 2:
                pairs.append((named[0], named[1]))
            else:
                pools[question_id(named[0].question)] += [(file, each) for each in named]
    alone = 0
    for pool in pools.values():
        found = list(islice(_pairs_in(pool, across_files=len(files) > 1), per_question))
        alone += 0 if found else len(pool)
        pairs += found
    if not pairs:
        names = ", ".join(map(str, files))
        raise UserError(f"{names}: no question has two different answers to compare")
    return pairs, alone


def _pairs_in(pool: list[tuple[str, Answer]], across_files: bool) -> Iterator[Pair]:
    distinct = list({(file, _content(each)): (file, each) for file, each in pool}.values())
    usable = [(file, each) for file, each in distinct if each.answer.strip()]
    # Neighbours first, so that a limit on pairs does not spend them all on the first answer.
    for i, j in ((i, i + gap) for gap in range(1, len(usable)) for i in range(len(usable) - gap)):
        (file, first), (other, second) = usable[i], usable[j]
        if (across_files and file == other) or _content(first) == _content(second):
            continue
        if across_files and first.system == second.system:  # two runs, say: each needs a win rate
            first = first.model_copy(update={"system": f"{first.system} ({file})"})
            second = second.model_copy(update={"system": f"{second.system} ({other})"})
        yield first, second.model_copy(update={"question": first.question})


def _content(answer: Answer) -> str:
    return digest([answer.answer.split(), [each.extract.split() for each in answer.references]])


def _key(kind: str, question: str, identity: list[Any]) -> str:
    return digest([kind, storable(question).casefold().split(), *identity])


def _row(kind: str, question: str, identity: list[Any], batch: str) -> Row:
    question = storable(question).strip()
    problem = "empty question" if not question else None
    return {
        "key": _key(kind, question, identity),
        "kind": kind,
        "batch": storable(batch),
        "question": question,
        "question_id": question_id(question),
        "problem": "too long" if len(question) > MAX_QUESTION_CHARS else problem,
    }


def _pair_row(pair: Pair, batch: str, blind: bool) -> Row:
    first, second = pair
    contents = sorted(map(_content, pair))  # the same two answers in either order are one task
    row = _row("comparison", first.question, [*contents, blind], batch)
    answers = [_stored(each) for each in pair]
    if question_id(first.question) != question_id(second.question):
        row["problem"] = "answers to different questions"
    elif not (first.answer.strip() and second.answer.strip()):
        row["problem"] = "empty answer"
    elif contents[0] == contents[1]:
        row["problem"] = "identical answers"
    elif max(len(str(each)) for each in answers) > MAX_ANSWER_CHARS:
        row["problem"] = "too long"
    return row | {
        "answers": answers,
        "blind": blind,
        "twin": _key("comparison", first.question, [*contents, not blind]),
        "first_system": storable(first.system),
        "second_system": storable(second.system),
        "first_digest": answer_digest(first.question, first.answer),
        "second_digest": answer_digest(first.question, second.answer),
    }


def _stored(answer: Answer) -> Row:
    """Strict JSON: half a surrogate pair would stop every export, and PostgreSQL takes no NaN."""
    fields = answer.model_dump(include=set(Answer.model_fields) - {"question"})
    text = storable(json.dumps(fields, ensure_ascii=False))
    return json.loads(text, parse_constant=lambda _: None)


def _store(project: Project, rows: Iterator[Row]) -> Added:
    added = Added()
    while chunk := list(islice(rows, CHUNK)):
        usable: dict[str, Row] = {}
        for row in chunk:
            if problem := row.pop("problem"):
                added.left_out[problem] += 1
            elif usable.setdefault(row["key"], row) is not row:
                added.known += 1
        with project.write() as db:
            _hold_out_twins(db, usable, added)
            _store_chunk(db, usable, added)
    return added


def _hold_out_twins(db: Session, rows: dict[str, Row], added: Added) -> None:
    """A pair with and without references is two tasks. The blind one keeps both from training."""
    by_twin = {row.pop("twin"): row for row in rows.values() if "twin" in row}
    for twin in db.scalars(select(Task).where(Task.key.in_(list(by_twin)))):
        if twin.purpose == "training":
            twin.purpose = "evaluation"
            added.moved[twin.purpose] += 1
        elif by_twin[twin.key]["purpose"] == "training":
            by_twin[twin.key]["purpose"] = "evaluation"


def _store_chunk(db: Session, rows: dict[str, Row], added: Added) -> None:
    these = Task.key.in_(list(rows))
    for task in db.scalars(select(Task).where(these)).all():
        row = rows.pop(task.key)
        added.known += 1
        task.wanted = row.get("wanted") or task.wanted
        if PURPOSES.index(row["purpose"]) > PURPOSES.index(task.purpose):
            task.purpose = row["purpose"]
            added.moved[task.purpose] += 1
        if task.purpose == row["purpose"] == "gold":
            ours, theirs = (
                Answer(question="", **each[0]) for each in (task.answers, row["answers"])
            )
            task.gold_score = row["gold_score"] * (1 if _content(ours) == _content(theirs) else -1)
    if rows:
        db.execute(insert(Task), list(rows.values()))
        added.new += len(rows)
    requeue(db, these)
