"""What words alone tell of a check: where to look, how much is shared, and what clashes."""

import re
import textwrap
from functools import lru_cache
from itertools import pairwise

from ...data.citations import content_words
from ...data.text import sentences, words
from .checks import Check

WINDOW_CHARS = 600  # a longer sentence is cut into windows
MAX_WINDOWS = 3
MAX_PREMISE_CHARS = 700  # small NLI models were trained on short premises, and fail on long ones
MIN_PREMISE_CHARS = 400

_NEGATION = re.compile(
    r"\b(?:not(?! only| just)|no|never|cannot|neither|nor|none|without)\b|n['’]t\b", re.I
)
_NUMBER = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
# A dash between numbers is a range, and one after a word is a hyphen.
_MINUS = re.compile(r"(?:(?<![^\s(])(?<!\d )[-−–]|\b(?:minus|negative) )(?=\d)", re.I)
_LIST_NUMBER = re.compile(r"^\s*\(?\d{1,2}[.)]\s")
_SPELLED = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
    ninety""".split()  # noqa: SIM905
_VALUES: dict[str, int] = dict(zip(_SPELLED, [*range(20), *range(20, 100, 10)], strict=True))

_CLAUSE_BREAK = re.compile(
    r"[,;:)]\s|\s[-–(]|—|\b(?:and|but|because|which|while|whereas|although|so|since)\b", re.I
)
_NAME = re.compile(r"\b[A-Z]{3,}\b|\b[a-z]+,? ([A-Z]\w{2,})")
# "According to the passage" and "for example" claim nothing.
_ASIDES = content_words(
    "according based provided given passage document source reference article context text "
    "example instance also too well other words etc"
)

_FALSE = r"(?:false|untrue|(?:not|n['’]t) true|myth|misconception)"
_FALSE_THAT = re.compile(
    rf"(?:{_FALSE}|\bno evidence|(?:wrong|mistaken|false)ly \w+) that\b([^,;]*)", re.I
)
_THAT_IS_FALSE = re.compile(
    rf"(?:\w+,? )?(?:this|that|it)\b(?: \w+)?(?: is| was|['’]s)(?: ?\w+){{0,2}}? ?{_FALSE}(?! \w)",
    re.I,
)
_DOUBT = re.compile(rf"{_FALSE}|wrong|mistaken", re.I)
_REPORTED = re.compile(r"\b(?:belie|claim|think|thought|say|said|myth|misconception)", re.I)


def premise(check: Check) -> str:
    """The few windows that hold most of the statement's words, stitched in their own order."""
    said = content_words(check.statement)
    windows = [(each.title, text) for each in check.passages for text in _windows(each.text)]
    texts = [text for _, text in windows]
    chosen = _with_context(_covering(said, texts), texts)
    missing = said - content_words(" ".join(texts[i] for i in chosen))
    parts = []
    for title, text in (windows[i] for i in chosen):
        if missing & content_words(title):  # it may say what "it" is
            missing -= content_words(title)
            parts.append(f"{title[:150]}:")
        parts.append(text)
    return " ".join(parts)


@lru_cache(maxsize=256)
def _windows(text: str) -> list[str]:
    unwrapped = re.sub(r"(?<=[\w,;])[ \t]*\n(?=[a-z])", " ", text)
    return [part for each in sentences(unwrapped) for part in textwrap.wrap(each, WINDOW_CHARS)]


def _covering(said: set[str], texts: list[str]) -> list[int]:
    shared = {i: said & content_words(text) for i, text in enumerate(texts)}
    chosen, left, size = [], set(said), 0
    while shared and len(chosen) < MAX_WINDOWS:
        best = max(shared, key=lambda i: (4 * len(shared[i] & left) + len(shared[i]), -i))
        size += len(texts[best])
        if chosen and (not shared[best] & left or size > MAX_PREMISE_CHARS):
            break
        chosen.append(best)
        left -= shared.pop(best)
    return chosen


def _with_context(chosen: list[int], texts: list[str]) -> list[int]:
    """Neighbours fill a short premise: they resolve pronouns, and may hold a paraphrase."""
    size, filled = sum(len(texts[i]) for i in chosen), set(chosen)
    for index in sorted(range(len(texts)), key=lambda i: min(abs(i - j) for j in chosen)):
        if index not in filled:
            if (size := size + len(texts[index])) > MIN_PREMISE_CHARS:
                break
            filled.add(index)
    return sorted(filled)


def is_verbatim(check: Check) -> bool:
    """Only whole sentences count: a part of one may have lost its "it is a myth that"."""
    said = " ".join(check.statement.split())
    return any(said in _windows(each.text) for each in check.passages)


def is_disputed(check: Check) -> bool:
    """Whether one side calls false what the other asserts, or a number has the opposite sign."""
    said, quoted = _numbers(check.statement), _numbers(" ".join(p.text for p in check.passages))
    # In other words, such as "40 below zero", the sign may be spelled out.
    if any(-number in quoted for number in said - quoted) and word_overlap(check) == 1:
        return True
    theirs = [claim for each in check.passages for claim in _called_false(_windows(each.text))]
    if ours := _called_false([check.statement]):
        texts = [text for each in check.passages for text in _windows(each.text)]
        return not theirs and any(_asserts(text, claim) for text in texts for claim in ours)
    return any(_asserts(check.statement, claim) for claim in theirs)


def _called_false(texts: list[str]) -> list[str]:
    """What follows "it is a myth that", and what precedes "That is false"."""
    before = [text for text, following in pairwise(texts) if _THAT_IS_FALSE.match(following)]
    return before + [claim for text in texts for claim in _FALSE_THAT.findall(text)]


def _asserts(text: str, claim: str) -> bool:
    claimed = content_words(claim)
    return (
        len(claimed) > 1
        and claimed <= content_words(text)
        and len(_NEGATION.findall(text)) == len(_NEGATION.findall(claim))
        and not _REPORTED.search(text)
    )


def adds(check: Check, premise: str) -> bool:
    """Whether the statement has a name or a whole clause of its own, which overlap would dilute."""
    quoted = content_words(" ".join(f"{each.title} {each.text}" for each in check.passages))
    names = " ".join(found[1] or found[0] for found in _NAME.finditer(check.statement))
    if content_words(names) - _ASIDES - quoted:
        return True
    near = content_words(premise)
    clauses = [content_words(each) - _ASIDES for each in _CLAUSE_BREAK.split(check.statement)]
    # A short opening, such as "In most cases", only leads in.
    return any(
        len(said) >= (2 if index else 3) and not said & near and said - quoted
        for index, said in enumerate(clauses)
    )


def word_overlap(check: Check) -> float:
    """The share of the statement's content words that are in the passages."""
    said = content_words(check.statement)
    found = said & content_words(" ".join(each.text for each in check.passages))
    return len(found) / max(len(said), 1)


def overlap(check: Check) -> float:
    """The mean of the word overlap and the same share for pairs of adjacent words."""
    said = _pairs(check.statement)
    found = said & _pairs(" ".join(each.text for each in check.passages))
    return (word_overlap(check) + len(found) / max(len(said), 1)) / 2


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(word[:5] for word in words(text)))


def clashes(check: Check, premise: str) -> bool:
    """Whether the statement has a number of its own, or differs in what it denies."""
    quoted = " ".join(f"{each.title} {each.text}" for each in check.passages)
    said = _LIST_NUMBER.sub("", check.statement)
    if _numbers(said, spelled_from=3) - _numbers(quoted):  # "one reason", "the two" count nothing
        return True
    (denied, _), (denied_there, plain_there) = _polarity(said), _polarity(premise)
    if _FALSE_THAT.search(said):
        return not (content_words(said) & denied_there or _DOUBT.search(premise))
    return bool(
        (denied & plain_there) - denied_there
        or (content_words(said) - denied) & (denied_there - plain_there)
    )


def _numbers(text: str, spelled_from: int = 0) -> set[float]:
    spelled = {_VALUES[word] for word in words(text) if _VALUES.get(word, -1) >= spelled_from}
    signs = {found.end() for found in _MINUS.finditer(text)}
    written = {
        float(found[0].replace(",", "")) * (-1 if found.start() in signs else 1)
        for found in _NUMBER.finditer(text)
    }
    return {*spelled, *written}


def _polarity(text: str) -> tuple[set[str], set[str]]:
    """The content words that come first after a negation, and all the others."""
    first, *rest = _NEGATION.split(text)
    denied, plain = set(), content_words(first)
    for part in rest:
        stems = [stem for word in words(part) for stem in content_words(word)]
        denied.update(stems[:1])
        plain.update(stems[1:])
    return denied, plain
