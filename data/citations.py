"""Citation markers as other systems write them, and the sentences that they belong to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .records import Answer, Reference
from .text import CITATION, STOP_WORDS, citations, sentence_spans, strip_citations, words

MAX_RANGE = 30  # [1914-1918] is not a range of references
MIN_SHARED = 0.3  # of a sentence's words, for a restored marker

# In single or double brackets, and perhaps a Markdown link.
_MARKER = re.compile(
    r"(\[)?[\[【]([^\[\]【】\n]{1,200})[\]】](?(1)\])(?:\((?:https?:|#)[^\s()]*\))?"
)
_NAME = r"(?:source|doc|document|ref|reference|quote|passage|context|citation|cite)s?"
_ITEM = re.compile(rf"(?i)(?:{_NAME}[ _:#]*)?\^?([0-9]{{1,3}})(?: ?[-–—] ?\^?([0-9]{{1,3}}))?")
_RANGE = re.compile(r"\[([0-9]{1,3})\] ?[-–] ?\[([0-9]{1,3})\]")
_RUN = re.compile(rf"(?:[ \t,]{{0,3}}{CITATION.pattern})+")
_IN_PARENTHESES = re.compile(rf"\(({_RUN.pattern})\)")

_BULLET = re.compile(r"^[ \t]*+(?:[-*•]|\d{1,2}[.)])[ \t]+", re.MULTILINE)
# A heading, or a short line that only leads into a list. With a marker, either is a claim.
_SIGNPOST = re.compile(
    r"^(?:#{1,6} [^\n\[]*|\*\*[^\n\[*.]{1,80}\*\*:?|[^\n\[.!?]{1,80}:)[ \t]*(?=\n+.)", re.MULTILINE
)
_WRAP = re.compile(r"(?<=[\w,;])\n(?=[a-z])|(?<=[^\n]{50}[\w,;])\n(?=[^\W\d])")


@dataclass(frozen=True)
class Statement:
    """One sentence of an answer. `answer[start:end]` is the sentence with its markers."""

    text: str
    citations: tuple[int, ...]
    start: int
    end: int


def normalize_markers(answer: str) -> str:
    """`[1, 2]`, `[1-3]`, `[^1]`, `[Source 1]`, `[1](url)` and the like, as `[1][2]` and so on."""
    answer = _RANGE.sub(lambda both: _spelled_out(f"{both[1]}-{both[2]}") or both[0], answer)
    answer = _MARKER.sub(lambda marker: _spelled_out(marker[2]) or marker[0], answer)
    return _IN_PARENTHESES.sub(r"\1", answer)


def _spelled_out(inside: str) -> str:
    """Empty unless the brackets hold nothing but references' numbers."""
    inside = inside.partition("†")[0]
    if re.sub(r"\band\b|[\s,;&]", "", _ITEM.sub("", inside)) or re.search(r"[0-9]{4}", inside):
        return ""
    spans = [range(int(first), int(last or first) + 1) for first, last in _ITEM.findall(inside)]
    if not all(0 < len(span) <= MAX_RANGE for span in spans):
        return ""
    return "".join(f"[{number}]" for span in spans for number in span)


def statements(answer: str) -> list[Statement]:
    """The sentences of every paragraph. A marker after a full stop belongs to what it follows."""
    # Layout and markers mislead the splitter. They are hidden in place, so no position moves.
    prose = _BULLET.sub(_blank, _SIGNPOST.sub(_blank, answer))
    plain = _RUN.sub(_hidden, _WRAP.sub(" ", prose))
    spans = [span for span in sentence_spans(plain) if words(plain[slice(*span)])]
    starts = [0, *(_opening(answer, start) for start, _ in spans[1:])] if spans else []
    return [
        Statement(
            " ".join(_RUN.sub("", prose[start:end]).split()),
            tuple(dict.fromkeys(citations(prose[start:end]))),
            start,
            start + len(prose[start:end].rstrip()),
        )
        for start, end in pairwise([*starts, len(answer)])
    ]


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _hidden(run: re.Match[str]) -> str:
    """A full stop beside a marker ends a sentence, even after "vitamin C" or "U.S"."""
    before, after = run.string[run.start() - 1 : run.start()], run.string[run.end() : run.end() + 2]
    if before.isalnum() and after.startswith("."):
        return "x" * len(run[0])
    return _blank(run)[1:] + ("\n" if before == "." and after[1:].isupper() else " ")


def _opening(answer: str, start: int) -> int:
    """A bullet or a marker that opens the line belongs to the line's first sentence."""
    line = answer.rfind("\n", max(0, start - 80), start) + 1
    opens = line and not words(_RUN.sub("", _BULLET.sub("", answer[line:start])))
    return line if opens else start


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
