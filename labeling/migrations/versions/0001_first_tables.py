"""The first tables. A released migration never changes: add another."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Integer, Text, UniqueConstraint

revision = "0001"
down_revision = None


def required(kind: Any, names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names.split()]


def optional(kind: Any, names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names.split()]


def reference(name: str, table: str) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=False)


def upgrade() -> None:
    op.create_table(
        "config",
        Column("id", Integer, primary_key=True),
        *required(Text, "name address"),
        *required(JSON, "browser team guidelines"),
        *optional(Text, "corpus url"),
    )
    op.create_table(
        "people",
        Column("id", Integer, primary_key=True),
        *required(Text, "name role"),
        *required(Boolean, "revoked excluded"),
        *required(Double, "last_active"),
        UniqueConstraint("name"),
    )
    op.create_table(
        "tokens",
        Column("digest", Text, primary_key=True),
        reference("person_id", "people"),
        *required(Text, "use"),
    )
    op.create_table(
        "tasks",
        Column("id", Integer, primary_key=True),
        *required(Text, "key kind purpose batch question_id"),
        *required(Boolean, "paused blind"),
        *required(Integer, "rank"),
        *optional(Integer, "wanted"),
        *optional(Boolean, "full"),
        *optional(Double, "gold_score"),
        *optional(Text, "queue first_system second_system first_digest second_digest"),
        *required(Text, "question"),
        *required(JSON, "answers"),
        UniqueConstraint("key"),
    )
    op.create_index("tasks_in_order", "tasks", ["queue", "rank", "id"])
    op.create_table(
        "assignments",
        Column("id", Integer, primary_key=True),
        reference("task_id", "tasks"),
        reference("person_id", "people"),
        *required(Text, "state last_request comment"),
        *required(Double, "lease_until active_seconds"),
        *required(Boolean, "swapped excluded"),
        *required(Integer, "revision"),
        *optional(Integer, "label_id"),
        *optional(Double, "finished_at score"),
        *required(JSON, "commands seen draft"),
        UniqueConstraint("task_id", "person_id"),
    )
    op.create_index("assignments_of_person", "assignments", ["person_id", "state"])
    op.create_index("assignments_by_expiry", "assignments", ["state", "lease_until"])
    op.create_table(
        "labels",
        Column("id", Integer, primary_key=True),
        reference("assignment_id", "assignments"),
        *required(Double, "time"),
        *optional(Text, "digest"),
        *required(JSON, "commands draft content"),
    )
    op.create_index("ix_labels_digest", "labels", ["digest"])
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True),
        reference("assignment_id", "assignments"),
        reference("person_id", "people"),
        *required(Double, "time"),
        *required(Text, "action detail"),
    )
    op.create_index("ix_events_assignment_id", "events", ["assignment_id"])
    op.create_table(
        "snapshots", Column("digest", Text, primary_key=True), *required(Text, "content")
    )
