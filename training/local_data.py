"""What `--data` stands for: local files in the place of a recipe's downloads."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..data.errors import UserError
from ..data.importers import detect_kind, iter_answers
from ..data.progress import note
from ..data.squad import is_squad

Sources = dict[str, list[str]]


def pages_and_questions(paths: Sequence[Path]) -> Sources:
    sources: Sources = {"corpus": [], "questions": []}
    for path in paths:
        if path.is_dir():
            corpus, questions = sorted(path.glob("pages*")), sorted(path.glob("questions*"))
            if not (corpus and questions):
                corpus = questions = [
                    each for each in sorted(path.glob("*.json")) if is_squad(each)
                ]
        else:
            corpus = questions = [path] if is_squad(path) else []
        if not corpus:
            raise UserError(
                f"{path}: neither SQuAD JSON nor a folder that holds pages* and questions*"
            )
        sources["corpus"] += map(str, corpus)
        sources["questions"] += map(str, questions)
    return sources


def answers_and_comparisons(paths: Sequence[Path]) -> Sources:
    """Comparisons give the answers too, unless there are files of answers."""
    sources: Sources = {"answers": [], "comparisons": []}
    for path in paths:
        if not (found := list(_labelled(path))):
            raise UserError(f"{path}: holds neither comparisons nor answers with their quotes")
        for kind, file in found:
            sources[kind].append(str(file))
    return sources | {"answers": sources["answers"] or sources["comparisons"]}


def _labelled(path: Path) -> Iterator[tuple[str, Path]]:
    if path.is_dir() and not (path / "answers.json").is_file():
        for child in sorted(each for each in path.iterdir() if not each.name.startswith(".")):
            try:
                found = list(_labelled(child))
            except UserError as error:
                note(f"Not used: {error}")
                continue
            if not (found or child.is_dir()):
                note(f"Not used: {child}: neither comparisons nor answers with their quotes")
            yield from found
    elif (kind := detect_kind(path)) == "comparisons" or (kind == "answers" and _has_quotes(path)):
        yield kind, path


def _has_quotes(path: Path) -> bool:
    return any(answer.references for answer in iter_answers(path))
