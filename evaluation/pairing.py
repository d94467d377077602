"""One system's answers from a file, and joining them to questions or to another system's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..data.citations import normalize_markers
from ..data.errors import UserError
from ..data.importers import read_answers
from ..data.records import Answer, Question
from ..data.text import strip_citations
from .gold import find_golds

Pair = tuple[Answer, Answer]


@dataclass(frozen=True)
class Joined:
    found: dict[str, Answer]  # by the question's text, which each answer then has too
    unmatched: int  # answers to other questions
    repeated: int  # later answers to a question, which are not used


def read_system(path: Path, system: str | None = None) -> tuple[str, list[Answer]]:
    """Its name and its answers. A file that holds several systems needs one to be chosen."""
    answers = read_answers(path)
    names = list(dict.fromkeys(each.system or path.stem for each in answers))
    if (system not in names) if system else len(names) > 1:
        raise UserError(
            f"{path}: choose one of its systems with --system: {', '.join(names)[:400]}"
        )
    name = system or names[0]
    chosen = [each for each in answers if (each.system or path.stem) == name]
    return name, [each.model_copy(update={"system": name}) for each in chosen]


def join(questions: Sequence[Question], answers: Sequence[Answer]) -> Joined:
    # With its options set apart like a post's body, a question is also found by its stem alone.
    stems = {
        each.question: each.model_copy(update={"question": _set_apart(each)}) for each in questions
    }
    texts = {stem.question: text for text, stem in stems.items()}
    found: dict[str, Answer] = {}
    unmatched = 0
    for answer, near in zip(answers, find_golds(answers, stems.values()), strict=True):
        if match := stems.get(answer.question, near):
            text = texts[match.question]
            found.setdefault(text, answer.model_copy(update={"question": text}))
        else:
            unmatched += 1
    return Joined(found, unmatched, len(answers) - unmatched - len(found))


def _set_apart(question: Question) -> str:
    return question.question.replace("\nA. ", "\n\nA. ") if question.choices else question.question


def pair_up(first: Sequence[Answer], second: Sequence[Answer]) -> tuple[list[Pair], dict[str, int]]:
    """A pair for each question that both were asked, and counts of the answers left over."""
    questions = [Question.model_construct(question=each.question) for each in first]
    ours, theirs = join(questions, first), join(questions, second)
    pairs = [
        (each, theirs.found[text]) for text, each in ours.found.items() if text in theirs.found
    ]
    return pairs, {
        "only_first": len(ours.found) - len(pairs),
        "only_second": theirs.unmatched,
        "repeated": ours.repeated + theirs.repeated,
    }


def blinded(answer: Answer) -> Answer:
    """Without citations and references, as the paper showed answers beside Reddit's."""
    text = strip_citations(normalize_markers(answer.answer)).strip()
    return answer.model_copy(update={"answer": text, "references": [], "citations": None})


def content(answer: Answer) -> tuple[str, ...]:
    """What a judge reads of an answer, whatever its spacing."""
    texts = (answer.answer, *(each.extract for each in answer.references))
    return tuple(" ".join(text.split()) for text in texts)
