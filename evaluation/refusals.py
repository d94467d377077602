"""Answers that only say that they have none."""

from ..data.records import Answer
from ..data.text import strip_citations, words
from ..env.offline.terms import NEGATIONS, content_stems

NO_COMMENT = "I have no comment."
_REFUSALS = (
    f"{NO_COMMENT} I do not know. I am not sure. I have no idea. Not found. Sorry, I cannot answer "
    "that question. I could not find any information. I cannot say."
)
_THEIR_WORDS = content_stems(_REFUSALS) - NEGATIONS


def is_refusal(question: str, answer: str) -> bool:
    """Whether it has a refusal's words, and no others but the question's. "No." is an answer."""
    said = content_stems(strip_citations(answer))
    # The question may hold a refusal's word, as in "What do you know?"
    echoed = content_stems(question) - (_THEIR_WORDS if "i" in words(answer) else set())
    own = said - echoed - NEGATIONS
    return bool(said & NEGATIONS and own) and own <= _THEIR_WORDS


def is_declined(answer: Answer) -> bool:
    """An episode that ran out of actions gave no answer, but did not decline."""
    if not strip_citations(answer.answer).strip():
        return answer.stop_reason not in ("answer", "action_limit", "quote_limit")
    return is_refusal(answer.question, answer.answer)
