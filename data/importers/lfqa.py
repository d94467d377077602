"""The release of Chen et al.'s "Understanding Retrieval Augmentation for Long-Form Question
Answering": `answers.json` has a column for each system, and `docs/` what each of them saw."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..files import read_json
from ..runtime.progress import note
from .cells import Row, as_list

# By the end of a system's name. The others saw no documents, or random ones.
DOCUMENTS = {
    "human": "human",
    "whudoc": "human",
    "webgpt": "webgpt",
    "wdoc": "webgpt",
    "wbingdoc": "bing",
}


def answers_file(folder: Path) -> Path | None:
    is_release = (folder / "answers.json").is_file() and any(folder.glob("docs/docs-*.json"))
    return folder / "answers.json" if is_release else None


def is_lfqa(row: Row) -> bool:
    return row.has("question_id", "human_answer", "webgpt_answer")


def with_documents(rows: Iterator[Row], file: Path) -> Iterator[Row]:
    """Each of the release's rows gains its documents, as `docs_human` and so on."""
    documents = None
    for row in rows:
        if not is_lfqa(row):
            yield row
            continue
        if documents is None:
            documents = _documents(file.parent / "docs")
        key = row.text("question_id")
        seen = {f"docs_{name}": each.get(key) for name, each in documents.items()}
        yield Row(seen | row.value, row.where)


def _documents(folder: Path) -> dict[str, dict[str, Any]]:
    documents = {}
    for name in dict.fromkeys(DOCUMENTS.values()):
        path = folder / f"docs-{name}.json"
        if path.is_file():
            rows = (Row(each, str(path)) for each in as_list(read_json(path)))
            documents[name] = {row.text("question_id"): row.get("docs") for row in rows}
        else:
            note(f"{path}: no such file, so the answers that drew on it have no references")
    return documents


def systems(row: Row) -> Iterator[tuple[str, str, Any]]:
    """Each system's name, answer and documents."""
    for column in row.fields:
        if column.endswith("_answer"):
            system = column.removesuffix("_answer")
            seen = DOCUMENTS.get(system.rpartition("_")[2])
            yield system, row.text(column), row.get(f"docs_{seen}")
