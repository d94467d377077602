"""The answers that are scored together: from several files, by system, on the same questions."""

from collections import Counter
from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path

from ..data.errors import UserError
from ..data.importers.answers import read_answers_with_gold
from ..data.records import Answer, Question
from .gold import find_golds
from .scoring import UNNAMED

Rows = list[tuple[Answer, Question | None]]


def read_systems(files: Sequence[Path], systems: Sequence[str], limit: int | None) -> Rows:
    """In the files' order, or in that of `systems`. `limit` counts questions."""
    rows = read_answers_with_gold(files[0]) if len(files) == 1 else _joined(files)
    if systems:
        known = dict.fromkeys(answer.system or UNNAMED for answer, _ in rows)
        if missing := [name for name in systems if name not in known]:
            raise UserError(f"no system is named {missing[0]}; there are {', '.join(known)}")
        order = dict.fromkeys(systems)
        rows = [row for name in order for row in rows if (row[0].system or UNNAMED) == name]
    kept = set([*dict.fromkeys(answer.question for answer, _ in rows)][:limit])
    return [row for row in rows if row[0].question in kept]


def _joined(files: Sequence[Path]) -> Rows:
    """A file's name stands for a system that has none, and parts two that have the same."""
    places = [each.resolve() for each in files]
    if len(set(places)) < len(places):
        raise UserError("a file of answers is given twice")
    root = commonpath([each.parent for each in places])
    names = [each.relative_to(root) for each in places]
    if len({each.with_suffix("") for each in names}) == len(names):
        names = [each.with_suffix("") for each in names]
    by_file = list(map(read_answers_with_gold, files))
    counts = Counter(name for rows in by_file for name in {each.system for each, _ in rows})
    joined: Rows = []
    for file, rows in zip(map(Path.as_posix, names), by_file, strict=True):
        # Another tool may have changed a question's case or punctuation.
        earlier = [Question.model_construct(question=answer.question) for answer, _ in joined]
        found = find_golds([answer for answer, _ in rows], earlier)
        for (answer, gold), same in zip(rows, found, strict=True):
            own = answer.system
            name = own if own and counts[own] == 1 else f"{file}: {own}" if own else file
            question = same.question if same else answer.question
            joined.append((answer.model_copy(update={"system": name, "question": question}), gold))
    golds = {answer.question: gold for answer, gold in reversed(joined) if gold}
    return [(answer, gold or golds.get(answer.question)) for answer, gold in joined]
