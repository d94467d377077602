"""Citation markers as other systems write them, and the sentences that they belong to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .records import Answer, Reference
from .text import CITATION, STOP_WORDS, citations, sentence_spans, strip_citations, words

MAX_RANGE = 30  # [1914-1918] is not a range of references
MIN_SHARED = 0.3  # of a sentence's words, for a restored marker

_ITEM = r"\^?\s*\d{1,3}(?:\s*[-–—]\s*\^?\d{1,3})?"
_MARKER = re.compile(
    rf"[\[【]\s*({_ITEM}(?:\s*(?:[,;]|, and|and|&)?\s*(?<!\d){_ITEM})*),?\s*[\]】]"
)
_RUN = re.compile(rf"(?:[ \t,]{{0,3}}{CITATION.pattern})+")
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+", re.MULTILINE)


@dataclass(frozen=True)
class Statement:
    """One sentence of an answer. `answer[start:end]` is the sentence with its markers."""

    text: str
    citations: tuple[int, ...]
    start: int
    end: int


def normalize_markers(answer: str) -> str:
    """`[1, 2]`, `[1-3]`, `[^1]` and `【1】` as `[1][2]` and so on."""

    def spelled_out(marker: re.Match[str]) -> str:
        numbers: list[int] = []
        for first, last in re.findall(r"(\d+)(?:\s*[-–—]\s*\^?(\d+))?", marker[1]):
            span = range(int(first), int(last or first) + 1)
            if not 0 < len(span) <= MAX_RANGE:
                return marker[0]
            numbers += span
        return "".join(f"[{number}]" for number in numbers)

    return _MARKER.sub(spelled_out, answer)


def statements(answer: str) -> list[Statement]:
    """The sentences of every paragraph. A marker after a full stop belongs to what it follows."""
    # Hidden in place: markers and list numbers mislead the splitter, and positions must not move.
    plain = _RUN.sub(_hidden, _BULLET.sub(lambda bullet: " " * len(bullet[0]), answer))
    spans = [span for span in sentence_spans(plain) if words(plain[slice(*span)])]
    starts = [0, *(_with_bullet(answer, start) for start, _ in spans[1:])] if spans else []
    return [
        Statement(
            " ".join(_RUN.sub("", _BULLET.sub("", answer[start:end])).split()),
            tuple(dict.fromkeys(citations(answer[start:end]))),
            start,
            start + len(answer[start:end].rstrip()),
        )
        for start, end in pairwise([*starts, len(answer)])
    ]


def _hidden(run: re.Match[str]) -> str:
    """Letters before a full stop, or "vitamin C [1]." would end in an initial."""
    before, after = run.string[run.start() - 1 : run.start()], run.string[run.end() : run.end() + 1]
    return ("x" if before.isalnum() and after == "." else " ") * len(run[0])


def _with_bullet(answer: str, start: int) -> int:
    line = answer.rfind("\n", max(0, start - 80), start) + 1
    return line if line and _BULLET.fullmatch(answer, line, start) else start


def with_citations(answer: Answer) -> Answer:
    """An answer that has lost its markers gets them back, and says that they are derived."""
    if citations(answer.answer) or not answer.references:
        return answer
    restored = restore_citations(answer.answer, answer.references)
    return answer.model_copy(update={"answer": restored, "citations": "derived"})


def restore_citations(answer: str, references: Sequence[Reference]) -> str:
    """Each sentence cites the quote with most of its words, and a second that adds many more.

    A sentence that shares few words with any quote cites nothing.
    """
    quotes = [content_words(f"{each.title} {each.extract}") for each in references]
    cited, position = "", 0
    for statement in statements(answer):
        markers = "".join(f"[{n}]" for n in _sources(content_words(statement.text), quotes))
        cited += f"{answer[position : statement.end]} {markers}".rstrip()
        position = statement.end
    return cited.strip()


def _sources(said: set[str], quotes: list[set[str]]) -> list[int]:
    numbers, left = [], said
    while quotes and len(numbers) < 2:
        shared = [len(left & quote) for quote in quotes]
        if max(shared) < max(MIN_SHARED * len(said), 1 + len(numbers)):
            break
        numbers.append(shared.index(max(shared)) + 1)
        left = left - quotes[numbers[-1] - 1]
    return sorted(numbers)


def content_words(text: str) -> set[str]:
    """Words that carry meaning, cut to five letters so that their endings do not matter."""
    return {word[:5] for word in words(strip_citations(text)) if word not in STOP_WORDS}
