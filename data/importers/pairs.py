"""The layouts in which answers to one question are stored with a judgement between them."""

import hashlib
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, get_args

from ..files import validate
from ..records import Answer, Comparison, Source
from .cells import Row, as_list, parsed
from .chats import exchange, question_text
from .cited import is_hagrid
from .columns import references_in
from .references import make_answer, single_answer

CHOSEN = ("chosen", "chosen_response", "response_chosen", "preferred")
REJECTED = ("rejected", "rejected_response", "response_rejected", "dispreferred")
WINNERS = {"a": 1.0, "model_a": 1.0, "b": -1.0, "model_b": -1.0, "tie": 0.0, "tie (bothbad)": 0.0}


@dataclass(frozen=True)
class Judged:
    """A row's answers. `scores[i, j]` is positive when answer i is better than answer j."""

    answers: list[Answer]
    scores: dict[tuple[int, int], float]
    source: Source = "human"
    annotations: dict[str, Any] = field(default_factory=dict)
    is_record: bool = False  # one of our own
    may_lack_scores: bool = False  # its set compares the answers to only some questions


def judged(row: Row) -> Judged | None:
    """None if the row is in none of these layouts."""
    layouts = (_listed, _record, _openai, _columns, _transcripts, _qa_feedback, _chosen, _winner)
    return next((found for layout in layouts if (found := layout(row))), None)


def source_of(row: Row) -> Source | None:
    """Other people's files use `source` for the site that a question came from."""
    given = row.get("source")
    return next((each for each in get_args(Source) if each == str(given).strip().lower()), None)


def _question(row: Row) -> str:
    question = question_text(row)
    if question is None:
        raise row.error("expected a `question` or `prompt` field")
    return question


def _pair(row: Row, answers: list[Answer], first: float, second: float) -> Judged:
    """OpenAI's two scores add up to 0. A copy of its file has added 1 to both."""
    score = (first - second) / 2
    if not -1 <= score <= 1:
        raise row.error(f"the scores must be from -1 to 1, not {first:g} and {second:g}")
    asked = row.part(row.get("question"))
    about = {name: asked.text(name) for name in ("dataset", "id") if asked.has(name)}
    return Judged(answers, {(0, 1): score}, source_of(row) or "human", about)


def _listed(row: Row) -> Judged | None:
    """Several answers from the same passages, and verdicts on any of their pairs, by id."""
    sides = [row.part(each) for each in as_list(row.get("answers"))]
    if not (row.has("preferences") and sides and all(each.has("id", "answer") for each in sides)):
        return None
    question, passages = _question(row), references_in(row)
    answers = [make_answer(row, question, each.text("answer"), passages) for each in sides]
    for answer, side in zip(answers, sides, strict=True):
        answer.system = " ".join(filter(None, map(side.text, ("author", "style")))) or None
    places, scores = {each.text("id"): at for at, each in enumerate(sides)}, {}
    for pair in map(row.part, row.items("preferences")):
        ids, winner = (pair.text("a"), pair.text("b")), pair.text("better").lower()
        if not (places.keys() >= set(ids) and winner in WINNERS):
            raise row.error("preferences: expected answers' ids in `a` and `b`, and `better`")
        if (key := (places[ids[0]], places[ids[1]])) in scores:
            raise row.error(f"preferences: {ids[0]} and {ids[1]} are compared twice")
        scores[key] = WINNERS[winner]
    return Judged(answers, scores, source_of(row) or "human", may_lack_scores=True)


def _record(row: Row) -> Judged | None:
    sides = [row.part(each) for each in as_list(row.get("answers"))]
    if (
        row.has("answer")
        or is_hagrid(row)
        or not sides
        or not all(side.has("answer") for side in sides)
    ):
        return None
    question = _question(row)
    asked = (row.part({"question": question} | side.value) for side in sides)
    answers = [single_answer(side, side.text("question"), side.text("answer")) for side in asked]
    fields = row.fields | {"question": question, "answers": answers}
    fields |= (
        {"score": row.number("score")} if row.has("score") else {"score": 0, "source": "model"}
    )
    if not row.is_versioned:
        fields.pop("version", None)
    fields["annotations"] = parsed(row.get("annotations")) or {}
    record = validate(Comparison, fields, row.where)
    scores = {(0, 1): record.score} if row.has("score") else {}
    return Judged(answers, scores, record.source, record.annotations, is_record=True)


def _openai(row: Row) -> Judged | None:
    if not isinstance(row.value, list):
        return None
    sides = [row.part(each) for each in row.value]
    if len(sides) != 2 or not all(side.has("question", "answer", "score") for side in sides):
        raise row.error(
            "expected an object, or a list of two with `question`, `answer` and `score`"
        )
    answers = [
        make_answer(side, _question(side), side.text("answer"), references_in(side))
        for side in sides
    ]
    return _pair(sides[0], answers, *(side.number("score") for side in sides))


def _columns(row: Row) -> Judged | None:
    """OpenAI's comparisons as Hugging Face serves them."""
    if not row.has("answer_0", "answer_1", "score_0"):
        return None
    question = row.text("question_full_text") if row.has("question_full_text") else _question(row)
    answers = [make_answer(row, question, row.text(f"answer_{i}"), _quotes(row, i)) for i in (0, 1)]
    first = row.number("score_0")
    return _pair(row, answers, first, row.number("score_1") if row.has("score_1") else -first)


def _quotes(row: Row, side: int) -> Any:
    if row.has(f"quotes_{side}_extract"):  # flattened
        return {part: as_list(row.get(f"quotes_{side}_{part}")) for part in ("title", "extract")}
    return row.get(f"quotes_{side}", f"references_{side}") or references_in(row)


def _transcripts(row: Row) -> Judged | None:
    """Two `## Human: … ## Assistant: …` texts, and a score for each."""
    texts, scores = as_list(row.get("text")), as_list(row.get("score"))
    if len(texts) != 2 or len(scores) != 2:
        return None
    sides = [row.part({"text": t, "score": s}) for t, s in zip(texts, scores, strict=True)]
    answers = [_said(side, "text", None) for side in sides]
    return _pair(row, answers, *(side.number("score") for side in sides))


def _said(row: Row, name: str, references: Any) -> Answer:
    question, text = exchange(row, name)
    return make_answer(row, _question(row) if question is None else question, text, references)


def _qa_feedback(row: Row) -> Judged | None:
    """Four answers from the same passages. Its `gold` and `feedback` are never read here."""
    if not row.has("prediction_1", "prediction_2", "preference"):
        return None
    question, passages = _question(row), references_in(row)
    names = sorted(name for name in row.fields if name.removeprefix("prediction_").isdigit())
    answers = [make_answer(row, question, row.text(name), passages) for name in names]
    pairs, votes = list(combinations(range(len(names)), 2)), row.texts("preference")
    if len(votes) != len(pairs) or not set(votes) <= {"0", "1", "2"}:
        raise row.error(f"preference: expected {len(pairs)} numbers, each 0, 1 or 2")
    scores = {}
    for (i, j), vote in zip(pairs, votes, strict=True):
        # The first answer wins 60% of these pairs, so a hash decides which one comes first.
        swap = hashlib.sha256(f"{question}{i}{j}".encode()).digest()[0] % 2
        scores[(j, i) if swap else (i, j)] = (0.0, 1.0, -1.0)[int(vote) * (-1 if swap else 1)]
    return Judged(answers, scores)


def _chosen(row: Row) -> Judged | None:
    good, bad = row.name(CHOSEN), row.name(REJECTED)
    if not (good and bad):
        return None
    answers = [
        _said(row, name, row.get(f"{name}_references", f"references_{name}") or references_in(row))
        for name in (good, bad)
    ]
    return Judged(answers, {(0, 1): 1.0}, source_of(row) or "human")


def _winner(row: Row) -> Judged | None:
    """Two columns of answers, and a third that says `a`, `b` or `tie`."""
    stems = [stem for stem in ("answer", "response") if row.has(f"{stem}_a", f"{stem}_b")]
    verdict = row.name(("winner", "preference", "preferred", "choice", "label"))
    if not (stems and verdict):
        return None
    if (winner := row.text(verdict).lower()) not in WINNERS:
        raise row.error(f"{verdict}: expected a, b or tie, not {winner!r:.40}")
    answers = [
        _said(row, f"{stems[0]}_{side}", row.get(f"references_{side}") or references_in(row))
        for side in "ab"
    ]
    return Judged(answers, {(0, 1): WINNERS[winner]}, source_of(row) or "human")
