"""The names that columns go by, and which one is meant when a row has several."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .cells import Row, as_list, is_blank, parsed

_WRITERS = ("model", "generated", "predicted", "pred", "llm", "system", "rag", "ai", "bot")
_WRITERS += ("chatbot", "assistant", "agent", "gpt", "actual")
# Beside one of these, `answer` is the right answer. Alone, it is the system's.
RESPONSE = (
    *("response", "output", "prediction"),
    *(f"{who}_{what}" for what in ("answer", "output", "response", "reply") for who in _WRITERS),
    *("generation", "completion", "pred", "predictions", "predicted", "generated_text", "reply"),
    *("result", "answer_text", "messages", "conversations"),
)
REFERENCE_ANSWER = ("reference_answer", "ground_truth", "reference", "expected_output")
REFERENCE_ANSWER += ("expected_answer", "target")
GOLD_ANSWERS = ("gold_answers", "answers", "gold_answer", "gold", "golden_answers", "ground_truths")
REFERENCES = (
    *("references", "quotes", "docs", "retrieved_contexts", "contexts", "retrieval_context"),
    *("passages", "documents", "ctxs", "sources", "source_documents", "retrieved_docs", "chunks"),
    *("source_nodes", "retrieved_passages", "retrieved_documents", "retrieved_chunks"),
    *("retrieved_context", "search_results", "citations", "context"),
)

_RESPONSE = frozenset(RESPONSE)
_NUMBERED = re.compile(r"(context|reference|passage|doc|document|source|quote|chunk)_?(\d{1,3})")


def response_column(row: Row) -> str | None:
    """Where the system's answer is, unless that is `answer`."""
    if _RESPONSE.isdisjoint(row.fields):
        return None
    name = row.name(each for each in RESPONSE if each not in row.unused)
    is_kilt = name == "output" and isinstance(row.get(name), list) and row.has("id", "input")
    # In a question's record, `answer` is the right one, and a system may have added its own.
    is_record = row.is_versioned and row.has("answer") and not row.has("evidence")
    # `result` is as often a verdict on the `answer` beside it.
    return None if is_kilt or is_record or (name == "result" and row.has("answer")) else name


def with_unused(rows: Iterator[Row]) -> Iterator[Row]:
    """Marks the response columns that no row of a file fills.

    One row cannot tell: where a system failed to answer, the `answer` beside it is still the gold.
    So rows wait until such a column is seen filled, or the file ends.
    """
    filled, doubted, waiting = set[str](), set[str](), list[Row]()
    for row in rows:
        names = _RESPONSE.intersection(row.fields)
        filled |= {name for name in names if not is_blank(row.get(name))}
        doubted = (doubted | names if len(names) + row.has("answer") > 1 else doubted) - filled
        waiting.append(row)
        if not doubted:
            yield from waiting
            waiting.clear()
    for row in waiting:
        has_other = row.name(("answer", *filled))
        yield replace(row, unused=frozenset(doubted)) if has_other else row


def references_in(row: Row) -> Any:
    return passages(row)[1]


def passages(row: Row) -> tuple[str | None, Any]:
    """The column of references and its cell. Of several, the others may be links or file names."""
    found = _candidates(row)
    if has_gold_references(row):
        del found["references"]
    if len(found) > 1:
        return max(found.items(), key=lambda each: _prose(each[1]))
    return next(iter(found.items()), (None, None))


def has_gold_references(row: Row) -> bool:
    """As in Hugging Face's `evaluate`, if the passages are somewhere else."""
    if not (row.has("references") and row.name(("prediction", "predictions", "pred"))):
        return False
    others = _candidates(row)
    texts = as_list(others.pop("references", None))
    is_plain = all(isinstance(each, str) for each in texts) and "://" not in str(texts)
    return bool(texts) and is_plain and any(map(_prose, others.values()))


def numbered_stem(name: str) -> str:
    """`context_1` and `context_2` are both `context_N`."""
    return f"{found[1]}_N" if (found := _NUMBERED.fullmatch(name)) else name


def _candidates(row: Row) -> dict[str, Any]:
    found = {}
    for name in filter(row.fields.__contains__, REFERENCES):
        # `citations` may only list the numbers that were cited, or say that they are derived.
        items = as_list(row.get(name))
        if items != ["derived"] and not all(isinstance(each, int) for each in items):
            found[name] = row.get(name)
    groups: dict[str, dict[int, Any]] = {}
    for name, cell in row.fields.items():
        if numbered := _NUMBERED.fullmatch(name):
            groups.setdefault(numbered_stem(name), {})[int(numbered[2])] = cell
    for stem, cells in groups.items():
        if filled := {n + (0 in cells): cell for n, cell in cells.items() if not is_blank(cell)}:
            found[stem] = filled
    return found


def _prose(cell: Any) -> int:
    """Its characters of text. An address, a file's name or an id has no spaces."""
    total, left = 0, [parsed(cell)]
    while left:
        value = left.pop()
        if isinstance(value, dict | list | tuple):
            left += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and (" " in value.strip() or not value.isascii()):
            total += len(value)
    return total
