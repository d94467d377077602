"""Citation markers as other systems write them, and the sentences that they belong to."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from .markdown import covered
from .prose import GONE, Prose, read_prose
from .records import Answer, Reference
from .text import (
    CITATION,
    STOP_WORDS,
    citations,
    replace_in_prose,
    sentence_spans,
    strip_citations,
    words,
)

MAX_RANGE = 30  # [1914-1918] is not a range of references
MIN_SHARED = 0.3  # of a sentence's words, for a restored marker
MAX_ABBREVIATION = 6  # letters

# In single or double brackets of any width, and perhaps escaped, or a Markdown link.
_MARKER = re.compile(
    r"(\[)?\\?[\[【［]([^\[\]【】［］\n]{1,200}?)\\?[\]】］](?(1)\])"
    r"(?:\((?:https?:|#)[^\s()]*\))?"
)
# Bare numbers are markers after a word or a stop. After a number or a unit, they are a power.
_RAISED = re.compile(
    r"<sup>((?:\[[0-9]{1,3}\][, ]*){1,30})</sup>"
    r"|(?:(?<=[^\W\d]{4})|(?<![\w)]))<sup>([^<>\n]{1,40})</sup>"
)
_NAME = r"(?:source|doc|document|ref|reference|quote|passage|context|citation|cite)s?"
_ITEM = re.compile(rf"(?i)(?:{_NAME}[ _:#]*)?\^?([0-9]{{1,3}})(?: ?[-–—] ?\^?([0-9]{{1,3}}))?")
_RANGE = re.compile(r"\[([0-9]{1,3})\] ?[-–] ?\[([0-9]{1,3})\]")
_RUN = re.compile(rf"(?:[ \t,]{{0,3}}{CITATION.pattern})+")
_IN_PARENTHESES = re.compile(rf"\(({_RUN.pattern})\)")


@dataclass(frozen=True)
class Statement:
    """One sentence of an answer. `answer[start:end]` is the sentence with its markers."""

    text: str
    citations: tuple[int, ...]
    start: int
    end: int


def normalize_markers(answer: str, references: int = 0) -> str:
    """`[1, 2]`, `[1-3]`, `[^1]`, `[Source 1]`, `[1](url)` and the like, as `[1][2]` and so on.

    Nothing else changes. A list that names none of the `references`, if there are any, is text.
    """

    def spelled_out(inside: str) -> str | None:
        numbers = _numbers(inside)
        is_text = len(numbers) > 1 and (0 in numbers or 0 < references < min(numbers))
        return None if is_text else "".join(f"[{number}]" for number in numbers) or None

    answer = replace_in_prose(_RANGE, lambda both: spelled_out(f"{both[1]}-{both[2]}"), answer)
    answer = replace_in_prose(_MARKER, lambda marker: spelled_out(marker[2]), answer)
    answer = replace_in_prose(_RAISED, lambda sup: sup[1] or spelled_out(sup[2]), answer)
    return replace_in_prose(_IN_PARENTHESES, lambda run: run[1], answer)


def with_plain_markers(answer: Answer) -> Answer:
    plain = normalize_markers(answer.answer, len(answer.references))
    return answer.model_copy(update={"answer": plain})


def _numbers(inside: str) -> list[int]:
    """Empty unless the brackets hold nothing but references' numbers."""
    inside, dagger, _ = unicodedata.normalize("NFKC", inside).partition("†")
    if dagger and (place := re.fullmatch(r"[0-9]+:([0-9]{1,3})", inside)):  # a message, a source
        return [int(place[1])]
    if re.sub(r"\band\b|[\s,;&]", "", _ITEM.sub("", inside)) or re.search(r"[0-9]{4}", inside):
        return []
    spans = [range(int(first), int(last or first) + 1) for first, last in _ITEM.findall(inside)]
    is_sound = all(0 < len(span) <= MAX_RANGE for span in spans)
    return [number for span in spans for number in span] if is_sound else []


def statements(answer: str) -> list[Statement]:
    """The sentences of every paragraph and list, and the rows of every table, without markup.

    A marker after a full stop belongs to what it follows. Headings and blocks of code are not
    statements.
    """
    prose, found = read_prose(answer), []
    for start, end in pairwise([*_starts(prose), len(prose.text)]):
        plain = prose.plain[start:end]
        runs = [each.span() for each in _RUN.finditer(plain)]
        said = covered(prose.text[start:end], runs, GONE).replace(GONE, "")
        said = prose.with_columns(said, start) if prose.is_in_table(start) else said
        cited = tuple(dict.fromkeys(map(int, CITATION.findall(plain))))
        found.append(Statement(" ".join(said.split()), cited, *prose.span(start, end)))
    return found


def _starts(prose: Prose) -> list[int]:
    """A table's row is one statement, whatever its cells hold."""
    plain, starts = prose.plain, []
    for start in _sentence_starts(plain):
        # A marker that opens a line belongs to the line's first sentence.
        line = plain.rfind("\n", max(0, start - 80), start) + 1
        if not starts:
            starts.append(len(plain) - len(plain.lstrip()))
        elif line and not words(_RUN.sub("", plain[line:start])):
            starts.append(line)
        elif not prose.is_in_table(start):
            starts.append(start)
    return starts


def _sentence_starts(plain: str) -> Iterator[int]:
    """Markers mislead the splitter. They are hidden in place, so that no position moves."""
    bare, last = _RUN.sub(_hidden, plain), (0, 0)
    for start, end in sentence_spans(bare):
        if words(bare[start:end]):
            is_adjacent = plain[last[1] : start] == " "
            if is_adjacent and _runs_on(plain[slice(*last)], plain[start]):
                last = last[0], end
            else:
                yield start
                last = start, end


def _runs_on(sentence: str, following: str) -> bool:
    """The splitter ends one at an abbreviation that it does not know: "approx. 40,000".

    Few sentences start with a number, and none with a small letter where the last one did not.
    """
    word = sentence.rpartition(" ")[2].lstrip("(")
    may_be_short = word.endswith(".") and word[:-1].isalpha() and len(word) <= MAX_ABBREVIATION + 1
    is_amount = following.isdigit() or unicodedata.category(following) == "Sc"
    return may_be_short and (is_amount or (following.islower() and not sentence[0].islower()))


def _hidden(run: re.Match[str]) -> str:
    """A full stop beside a marker ends a sentence, even after "vitamin C" or "U.S"."""
    before, after = run.string[run.start() - 1 : run.start()], run.string[run.end() : run.end() + 2]
    if before.isalnum() and after.startswith("."):
        return "x" * len(run[0])
    return " " * (len(run[0]) - 1) + ("\n" if before == "." and after[1:].isupper() else " ")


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
