"""Demonstrations without labelers: browse to evidence that a data set already names."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..data.records import BrowserSettings, Episode, Page, Question, Reference
from ..data.text import CITATION, citations, cite, sentence_spans, sentences
from .browser import Browser
from .document import page_document
from .routes import Target, route_to
from .terms import query_terms, stems
from .visits import Visits
from .web import PageError, Web, is_blocked, url_key

LOOKUP_RESULTS = 10  # pages checked for an extract whose URL is missing or wrong


class Unreached(Exception):
    """A row gives no demonstration. The message is the reason it is counted under."""


def derive_demonstrations(
    questions: Iterable[Question], web: Web, settings: BrowserSettings, limit: int | None = None
) -> tuple[list[Episode], Counter[str]]:
    """Up to `limit` demonstrations, and the rows that gave none, counted by reason."""
    episodes: list[Episode] = []
    unreached: Counter[str] = Counter()
    for question in questions if limit is None or limit > 0 else ():
        try:
            episodes.append(_demonstrate(question, web, settings))
        except Unreached as reason:
            unreached[str(reason)] += 1
        if len(episodes) == limit:
            break
    return episodes, unreached


def _demonstrate(row: Question, web: Web, settings: BrowserSettings) -> Episode:
    if not row.evidence:
        raise Unreached("no evidence")
    if any(not 1 <= number <= len(row.evidence) for number in citations(row.answer)):
        raise Unreached("answer cites evidence that the row lacks")
    targets = [_target(row.question, evidence, web, settings) for evidence in row.evidence]
    pending = list(dict.fromkeys(targets))
    length = sum(len(target.extract) for target in pending)
    if len(pending) > settings.max_quotes or length > settings.max_quote_chars:
        raise Unreached("evidence exceeds the quote limits")

    # The row's answer is not censored: it was written from these very pages.
    browser = Browser(row.question, web, settings)
    browser.step(f"Search {' '.join(row.question.split())}")
    quoted: list[Target] = []
    while pending:
        routes = [(route, target) for target in pending if (route := route_to(browser, target))]
        if not routes:
            raise Unreached("no route within the action limit")
        browser, target = min(routes, key=lambda option: len(option[0].steps))
        browser.step(f"Quote: {' '.join(target.extract.split())}")
        if browser.feedback:
            raise Unreached("evidence exceeds the quote limits")
        pending.remove(target)
        quoted.append(target)
    if not browser.done:
        browser.step("End: Answer")

    numbers = [quoted.index(target) + 1 for target in targets]
    return browser.episode(_cited_answer(row.answer, browser.references, numbers), "derived")


def _target(question: str, evidence: Reference, web: Web, settings: BrowserSettings) -> Target:
    holders = list(_pages_holding(evidence, web, settings))
    if not holders:
        raise Unreached("evidence not found in the corpus")
    visits = Visits(web, settings, censored=(question,))
    allowed = [
        (page, extract)
        for page, extract in holders
        if not is_blocked(page.url, settings.blocked_domains)
        and visits.open(page.url).kind == "page"
    ]
    if not allowed:
        raise Unreached("page is blocked or censored")
    page, extract = allowed[0]
    return Target(extract, frozenset(url_key(page.url) for page, _ in allowed), page.title)


def _pages_holding(
    evidence: Reference, web: Web, settings: BrowserSettings
) -> Iterator[tuple[Page, str]]:
    """Each page with its own spelling of the extract. This look-up is no part of the episode."""

    def holding(url: str) -> list[tuple[Page, str]]:
        try:
            page = web.fetch(url)
        except PageError:
            return []
        document = page_document(page, settings)
        span = document.locate(evidence.extract.replace("━", "─"))
        return [(page, document.text[span[0] : span[1]])] if span else []

    if evidence.url and (named := holding(evidence.url)):
        yield from named
    else:
        for result in web.search(f"{evidence.title} {evidence.extract}", LOOKUP_RESULTS):
            yield from holding(result.url)


def _cited_answer(answer: str, references: list[Reference], numbers: list[int]) -> str:
    """`numbers` has, for each piece of the row's evidence, the number it was quoted under."""
    if not answer.strip():
        return " ".join(
            cite(sentence, number)
            for number, reference in enumerate(references, start=1)
            for sentence in sentences(reference.extract)
        )
    if citations(answer):
        return CITATION.sub(lambda marker: f"[{numbers[int(marker[1]) - 1]}]", answer)
    return _add_citations(answer, references)


def _add_citations(answer: str, references: list[Reference]) -> str:
    """Each sentence cites the reference with which it shares the most words."""
    extracts = [set(stems(reference.extract)) for reference in references]
    cited, position = "", 0
    for start, end in sentence_spans(answer):
        terms = query_terms(answer[start:end])
        shared = [len(extract.intersection(terms)) for extract in extracts]
        cited += f"{answer[position:end]} [{shared.index(max(shared)) + 1}]"
        position = end
    return cited.strip()
