"""Questions and answers that are stored as conversations."""

import re
from typing import Any

from .cells import Row, parsed
from .tables import QUESTION

Turn = tuple[str, str]  # "User" or "Assistant", and what was said

ROLES = {"user": "User", "human": "User", "assistant": "Assistant", "gpt": "Assistant"}
_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(?:## )?(Human|Assistant):")


def turns(row: Row, value: Any) -> list[Turn]:
    """From a list of messages or a `Human: … Assistant: …` transcript. Other values have none."""
    value = parsed(value)
    if isinstance(value, str) and (start := _SPEAKER.match(value)) and start[1] == "Human":
        parts = _SPEAKER.split(value)[1:]
        spoken = zip(parts[::2], parts[1::2], strict=True)
        return [(ROLES[role.lower()], text.strip()) for role, text in spoken]
    messages = [Row(each, row.where) for each in (value if isinstance(value, list) else [value])]
    if not all(each.name(("role", "from")) for each in messages):
        return []
    said = [(ROLES.get(each.text("role", "from").lower()), _content(each)) for each in messages]
    return [(role, text) for role, text in said if role]  # a system prompt is not the question


def _content(message: Row) -> str:
    content = message.get("content", "value")
    if isinstance(content, list):
        parts = (
            Row(each if isinstance(each, dict) else {"text": each}, message.where)
            for each in content
        )
        return "\n".join(part.text("text") for part in parts).strip()
    return message.text("content", "value")


def as_question(said: list[Turn]) -> str:
    """Earlier turns stay in the question, since the last may mean nothing without them."""
    return said[0][1] if len(said) == 1 else "\n\n".join(f"{role}: {text}" for role, text in said)


def question_text(row: Row) -> str | None:
    """None if the row has no column for it."""
    name = row.name(QUESTION)
    if name is None:
        return None
    value = row.get(name)
    if (asked := row.part(value)).has("full_text"):  # OpenAI's
        return asked.text("full_text")
    if said := turns(row, value):
        return as_question(said)
    if name == "instruction" and row.has("input"):  # Alpaca's
        return f"{row.text(name)}\n\n{row.text('input')}".strip()
    return row.text(name)


def exchange(row: Row, name: str) -> tuple[str | None, str]:
    """The answer in a column, after the question if the column holds that too."""
    said = turns(row, row.get(name))
    if not said:
        return None, row.text(name)
    answer = said.pop()[1] if said[-1][0] == "Assistant" else ""
    return as_question(said) if said else None, answer
