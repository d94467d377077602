"""Sentences, words and citation markers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import sentencex

CITATION = re.compile(r"\[(\d{1,9})\]")
_BULLET = re.compile(r"^[*•–—-] +(?=\D)")
STOP_WORDS = frozenset(
    """a about am an and are as at be been being but by can could did do does for from had has have
    he her his how i if in into is it its me my of on or our s she so t than that the their them
    then there these they this those to was we were what when where which who whom whose why will
    with would you your""".split()  # noqa: SIM905
)
# A line. A very long one is cut after a "。": the segmenter's time on those is quadratic.
_RUN = re.compile(r"[^\n]{5000}[^\n。]*。?|[^\n]+")


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence starts and ends. A line break always ends one."""
    for line in _RUN.finditer(text):
        position = line.start()
        for segment in sentencex.segment("en", line.group()):  # pyright: ignore
            if sentence := segment.strip():
                start = text.index(sentence, position)
                position = start + len(sentence)
                yield start, position


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def words(text: str) -> list[str]:
    """Lower-case words, without punctuation."""
    return re.findall(r"\w+", text.casefold())


def whole_characters(text: str) -> str:
    """Half a surrogate pair, left by a tool that cut a string, cannot be written as UTF-8."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def citations(answer: str) -> list[int]:
    return [int(number) for number in CITATION.findall(answer)]


def strip_citations(answer: str) -> str:
    return re.sub(rf" ?{CITATION.pattern}", "", answer)


def count_words(answer: str) -> int:
    """Without its markers."""
    return len(strip_citations(answer).split())


def cite(sentence: str, number: int) -> str:
    """A sentence from a page as a cited claim."""
    return f"{without_brackets(sentence)} [{number}]"


def without_brackets(sentence: str) -> str:
    """On one line. A page's own brackets must not read as citations."""
    return " ".join(sentence.replace("[", "(").replace("]", ")").split())


def cite_inside(sentence: str, *numbers: int) -> str:
    """As `cite`, with the markers before the full stop, and without a list's bullet."""
    claim = _BULLET.sub("", without_brackets(sentence))
    body = claim.rstrip(".!?。！？ ")
    return f"{body} {''.join(f'[{n}]' for n in numbers)}{claim[len(body) :].strip()[:1] or '.'}"


def answer_words(text: str) -> list[str]:
    """SQuAD's normal form: lower case, without punctuation, articles or citation markers.

    Dashes, slashes, parentheses and currency signs part words, and a possessive is dropped, so
    that "Tesla's 1890-1895 work" holds both "Tesla" and "1890".
    """
    text = unicodedata.normalize("NFKC", CITATION.sub(" ", text)).casefold()
    text = re.sub(r"['’]s\b|[-‐–—/()$£€]", " ", text)
    text = re.sub(r"[^\w\s]|_", "", text)
    return [word for word in text.split() if word not in ("a", "an", "the")]


def contains_gold(answer: str, gold_answers: Iterable[str]) -> bool:
    """Whether some gold answer appears in `answer` as a run of whole words."""
    said = f" {' '.join(answer_words(answer))} "
    golds = (" ".join(answer_words(gold)) for gold in gold_answers)
    return any(f" {gold} " in said for gold in golds if gold)


def word_f1(a: str, b: str) -> float:
    """SQuAD's F1 over the words of two texts; 0 when they share none."""
    first, second = Counter(answer_words(a)), Counter(answer_words(b))
    shared = (first & second).total()
    return 2 * shared / (first.total() + second.total()) if shared else 0.0
