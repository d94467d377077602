"""A page's passages, and which of them are worth a cross-encoder's time."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import nlargest

from ...data.records import Page
from ...data.text import sentence_spans
from ..document import whole_words
from ..matching import Span
from .lists import MAX_HEADING_CHARS, is_sentence, list_spans, states
from .snippets import rarity
from .terms import as_indexed, query_terms, stems

MAX_SENTENCE_CHARS = 600  # a longer one is read in parts
MAX_LINKED = 0.6  # of a line that is not a sentence; more makes it an entry of a menu
MAX_ENTRY_CHARS = 200  # a longer link is one that the page forgot to close
RANK_DISCOUNT = 0.04  # for each place that a page stands lower in the first search
NOT_PROSE_SHARE = 0.7  # or a page's headings and captions crowd out its sentences
_ONLY_LINKS = re.compile(r"^ *+(?:\d+\.)?[^\w\n\0]*\0[^\w\n]*$", re.MULTILINE)  # \0 is linked text


@dataclass(frozen=True)
class Passage:
    """Consecutive sentences of one paragraph or list."""

    url: str
    title: str
    text: str
    span: Span  # in the page's text
    terms: frozenset[str]  # its heading's too
    heading: str = ""  # the line just above its paragraph, if that is not a sentence

    @property
    def titled(self) -> str:
        """As a cross-encoder reads it. The title often says what "it" is."""
        return with_title(", ".join(filter(None, (self.title, self.heading))), self.text)


def with_title(title: str, text: str) -> str:
    text = " ".join(text.split())
    return f"{title}: {text}" if title else text


def passages(page: Page, chars: int) -> list[Passage]:
    """Overlapping runs of sentences, each of at most `chars` characters or else one sentence."""
    links = tuple(sorted((link.start, link.end) for link in page.links))
    return _passages(page.url, page.title, page.text, links, chars)


@lru_cache(maxsize=256)
def _passages(
    url: str, title: str, text: str, links: tuple[Span, ...], chars: int
) -> list[Passage]:
    found, heading = [], ""
    for spans in _paragraphs(_without_link_lines(text, links), links):
        terms = [stems(as_indexed(text[start:end])) for start, end in spans]
        first, covered = 0, 0
        while covered < len(spans):
            start = spans[first][0]
            stop = max(first + 1, bisect_right(spans, start + chars, key=lambda span: span[1]))
            if stop > covered and any(terms[first:stop]):
                end = spans[stop - 1][1]
                held = frozenset(stems(as_indexed(heading))).union(*terms[first:stop])
                found.append(Passage(url, title, text[start:end], (start, end), held, heading))
            first, covered = (first + stop + 1) // 2, stop
        whole = text[spans[0][0] : spans[-1][1]]
        is_heading = len(spans) == 1 and len(whole) <= MAX_HEADING_CHARS and not states(whole)
        heading = whole if is_heading and whole != title else ""
    return found


def _without_link_lines(text: str, links: Sequence[Span]) -> str:
    """Lines of nothing but links become spaces: a headline among them reads like a sentence."""
    masked, kept = list(text), list(text)
    for start, end in links:
        if 0 <= start < end <= min(len(text), start + MAX_ENTRY_CHARS):
            masked[start:end] = "\0" * (end - start)
    for line in _ONLY_LINKS.finditer("".join(masked)):
        kept[line.start() : line.end()] = " " * len(line[0])
    return "".join(kept)


def _paragraphs(text: str, links: Sequence[Span]) -> Iterator[list[Span]]:
    """The sentences of each, without menus. A short list is kept whole, with its lead-in."""
    done = 0
    for start, (_, end) in list_spans(text):
        if end - start <= MAX_SENTENCE_CHARS and _linked(links, start, end) <= MAX_LINKED / 2:
            yield from _prose(text, (done, start), links)
            yield [(start, done := end)]
    yield from _prose(text, (done, len(text)), links)


def _prose(text: str, part: Span, links: Sequence[Span]) -> Iterator[list[Span]]:
    """Lines that are not sentences make up paragraphs of their own."""
    spans: list[Span] = []
    for start, end in _sentences(text, part):
        is_prose = is_sentence(text[start:end])
        is_menu = not is_prose and _linked(links, start, end) > MAX_LINKED
        if spans:
            last, breaks = text[slice(*spans[-1])], text.count("\n", spans[-1][1], start)
            changes_kind = is_prose != is_sentence(last) and not last.endswith(":")
            if is_menu or breaks > 1 or (breaks and changes_kind):
                yield spans
                spans = []
        if not is_menu:
            spans.append((start, end))
    if spans:
        yield spans


def _sentences(text: str, within: Span) -> Iterator[Span]:
    for span in sentence_spans(text[slice(*within)]):
        start, end = (within[0] + each for each in span)
        while end - start > MAX_SENTENCE_CHARS:
            part = text[start : start + MAX_SENTENCE_CHARS + 1]
            stop = start + (len(whole_words(part, MAX_SENTENCE_CHARS)) or MAX_SENTENCE_CHARS)
            yield start, stop
            start = stop
        yield start, end


def _linked(links: Sequence[Span], start: int, end: int) -> float:
    first = bisect_right(links, start, key=lambda link: link[1])
    inside = links[first : bisect_left(links, end, key=lambda link: link[0])]
    return sum(min(end, stop) - max(start, begin) for begin, stop in inside) / (end - start)


def shortlist(query: str, pages: Sequence[Sequence[Passage]], count: int) -> list[Passage]:
    """The passages with most of the query's rarer words, from pages that are given best first."""
    asked = frozenset(query_terms(query))
    matches = Counter(term for page in pages for each in page for term in asked & each.terms)
    total = sum(map(len, pages))
    weights = {term: rarity(matches[term], total) for term in sorted(asked)}

    def scored() -> Iterator[tuple[float, Passage]]:
        for rank, page in enumerate(pages):
            titled = set(stems(as_indexed(page[0].title))) if page else set()
            for each in page:
                score = sum(
                    weight * ((term in each.terms) + (term in titled) / 2)
                    for term, weight in weights.items()
                )
                prose = (
                    1.0 if is_sentence(each.text) or any(list_spans(each.text)) else NOT_PROSE_SHARE
                )
                yield score * prose / (1 + RANK_DISCOUNT * rank), each

    return [each for _, each in nlargest(count, scored(), key=lambda pair: pair[0])]
