"""Evidence for a question that has only its answer: the sentences of the web that say the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...data.citations import statements
from ...data.records import BrowserSettings, Question, Reference
from ...data.text import answer_words, cite, contains_gold, sentences, strip_citations
from ..document import page_document
from ..offline.terms import query_terms
from ..web import PageError, Web

PAGES = 5  # read for each question
MIN_SHARED = 0.5  # of the words of an answer's sentence
MAX_GOLD_WORDS = 5


@dataclass(frozen=True)
class _Sentence:
    quote: Reference
    terms: frozenset[str]
    title_terms: frozenset[str]


def with_short_answer_as_gold(row: Question) -> Question:
    """A phrase such as "30 days" can be looked for in a text. A bare yes or no cannot."""
    answer = strip_citations(row.answer).strip()
    said = answer_words(answer)
    if row.gold_answers or not 0 < len(said) <= MAX_GOLD_WORDS or said in (["yes"], ["no"]):
        return row
    return row.model_copy(update={"gold_answers": [answer]})


def find_evidence(row: Question, web: Web, settings: BrowserSettings) -> Question | None:
    """The row with evidence that fits the quote limits, and only the answer that it supports.

    A long answer is matched sentence by sentence. Failing that, the sentence that holds a gold
    answer is the evidence, and the row is left without an answer of its own.
    """
    gold = with_short_answer_as_gold(row).gold_answers
    found = _sentences_for(" ".join([row.question, row.answer, *gold]), web, settings)
    asked = frozenset(query_terms(row.question))
    found.sort(key=lambda each: -len(asked & each.terms) - len(asked & each.title_terms) / 2)

    if len(answer_words(row.answer)) > MAX_GOLD_WORDS:
        answer, evidence = _supported(row.answer, found, settings)
        if evidence:
            return row.model_copy(update={"answer": answer, "evidence": evidence})
    for each in found:
        if asked & (each.terms | each.title_terms) and contains_gold(each.quote.extract, gold):
            return row.model_copy(update={"answer": "", "evidence": [each.quote]})
    return None


def _supported(
    answer: str, found: Sequence[_Sentence], settings: BrowserSettings
) -> tuple[str, list[Reference]]:
    """The sentences of `answer` that have a source, each citing it, and those sources."""
    cited: list[str] = []
    evidence: list[Reference] = []
    for statement in statements(answer):
        if not (source := _source_of(statement.text, found)):
            continue
        wanted = evidence if source in evidence else [*evidence, source]
        length = sum(len(each.extract) for each in wanted)
        if len(wanted) <= settings.max_quotes and length <= settings.max_quote_chars:
            evidence = wanted
            cited.append(cite(statement.text, evidence.index(source) + 1))
    return " ".join(cited), evidence


def _source_of(claim: str, found: Sequence[_Sentence]) -> Reference | None:
    """The sentence with most of the claim's words, among those that have all of its numbers."""
    said = set(query_terms(claim))
    numbers = set(filter(str.isdigit, said))
    candidates = (each for each in found if numbers <= each.terms)
    best = max(candidates, key=lambda each: len(said & each.terms), default=None)
    return best.quote if best and len(said & best.terms) >= max(MIN_SHARED * len(said), 2) else None


def _sentences_for(query: str, web: Web, settings: BrowserSettings) -> list[_Sentence]:
    """Those of the best pages that are short enough to quote."""
    found: list[_Sentence] = []
    for result in web.search(query, PAGES):
        try:
            page = page_document(web.fetch(result.url), settings)
        except PageError:
            continue
        found += _sentences_of(page.url, page.title, page.text)
    return [each for each in found if len(each.quote.extract) <= settings.max_quote_chars]


@lru_cache(maxsize=64)  # many questions are about the same few documents
def _sentences_of(url: str, title: str, text: str) -> list[_Sentence]:
    titled = frozenset(query_terms(title))
    return [
        _Sentence(Reference(url=url, extract=each), frozenset(query_terms(each)), titled)
        for each in sentences(text)
    ]
