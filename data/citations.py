"""Citation markers as other systems write them, and the sentences that they belong to."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .records import Answer, Reference
from .text import CITATION, STOP_WORDS, citations, sentence_spans, strip_citations, words

MAX_RANGE = 30  # [1914-1918] is not a range of references
MIN_SHARED = 0.3  # of a sentence's words, for a restored marker

_ITEM = r"\^?\s*\d{1,3}(?:\s*[-–—]\s*\^?\d{1,3})?"
_MARKER = re.compile(
    rf"[\[【]\s*({_ITEM}(?:\s*(?:[,;]|, and|and|&)?\s*(?<!\d){_ITEM})*),?\s*[\]】]"
)
_RUN = re.compile(rf"(?:[ \t,]*{CITATION.pattern})+")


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
    # Blanked in place: markers mislead the sentence splitter, and positions must not move.
    blanked = _RUN.sub(lambda run: " " * len(run[0]), answer)
    starts = [
        start for start, end in sentence_spans(blanked) if _says_something(blanked[start:end])
    ]
    return [
        Statement(
            " ".join(_RUN.sub("", answer[start:end]).split()),
            tuple(dict.fromkeys(citations(answer[start:end]))),
            start,
            start + len(answer[start:end].rstrip()),
        )
        for start, end in _spans(starts, len(answer))
    ]


def _says_something(sentence: str) -> bool:
    """A list's number or a stray full stop is no sentence."""
    return bool(words(sentence)) and not re.fullmatch(r"\d{1,2}[.)]", sentence)


def _spans(starts: list[int], length: int) -> Iterator[tuple[int, int]]:
    return zip([0, *starts[1:]], [*starts[1:], length], strict=True) if starts else iter(())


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
