"""Claims are rated by number, so a task that was begun keeps the claims that it showed."""

import re

from alembic import op
from sqlalchemy import JSON, Boolean, Column, column, select, table, update

# Alembic loads this file by its path, so it has no package to import from relatively.
from webgpt.data.text import sentence_spans  # pyright: ignore[reportMissingImports]

revision = "0002"
down_revision = "0001"

LEADING_MARKERS = re.compile(r"(?:[\s,]*\[\d+\])+\.?")
BULLET = re.compile(r"\W*\d{0,2}[.)]|\W+")


def shown_claims(text: str) -> list[str]:
    found: list[str] = []
    for start, end in sentence_spans(text):
        if found and (markers := LEADING_MARKERS.match(text, start, end)):
            found[-1] += f" {markers.group().lstrip(', ')}"
            start = markers.end()
        if (sentence := text[start:end].strip()) and not BULLET.fullmatch(sentence):
            found.append(sentence)
    return found


def upgrade() -> None:
    op.add_column("tasks", Column("claims", JSON))
    stored = column("full", Boolean), column("answers", JSON), column("claims", JSON)
    tasks, db = table("tasks", column("id"), *stored), op.get_bind()
    # `full` is drawn when a task is first handed out.
    for number, answers in db.execute(
        select(tasks.c.id, tasks.c.answers).where(tasks.c.full)
    ).all():
        claims = [shown_claims(each["answer"].strip()) for each in answers]
        db.execute(update(tasks).where(tasks.c.id == number).values(claims=claims))
