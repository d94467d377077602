"""Any system's answers, from any supported file."""

from collections.abc import Iterator
from pathlib import Path

from ..errors import UserError
from ..progress import note
from ..records import Answer, Question
from .cells import Row
from .layouts import answers_in, gold_in
from .rows import iter_rows


def read_answers(path: Path) -> list[Answer]:
    """An answer for each row, in order. Empty ones are kept, and a note counts them."""
    return list(iter_answers(path))


def iter_answers(path: Path) -> Iterator[Answer]:
    """As `read_answers`, one at a time."""
    for _, answers in _answers_by_row(path):
        yield from answers


def iter_answer_groups(path: Path) -> Iterator[list[Answer]]:
    """The answers of each row: both of a comparison's, say."""
    for _, answers in _answers_by_row(path):
        yield answers


def read_answers_with_gold(path: Path) -> list[tuple[Answer, Question | None]]:
    """Each answer, with the reference answer, gold answers and claims of its row, if it has any."""
    found = []
    for row, answers in _answers_by_row(path):
        gold = gold_in(row)
        found += [(answer, gold) for answer in answers]
    return found


def _answers_by_row(path: Path) -> Iterator[tuple[Row, list[Answer]]]:
    count = empty = unasked = 0
    for row in iter_rows(path):
        answers = answers_in(row)
        count += len(answers)
        empty += sum(not each.answer for each in answers)
        unasked += sum(not each.question for each in answers)
        yield row, answers
    if not count:
        raise UserError(f"{path}: no answers found")
    if empty or unasked:
        note(f"{path}: {count} answer(s), {empty} of them empty and {unasked} without a question")
