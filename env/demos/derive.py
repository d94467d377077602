"""Demonstrations without labelers: browse to evidence that is known, or can be looked up."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ...data.citations import restore_citations, statements
from ...data.records import BrowserSettings, Episode, Page, Question, Reference
from ...data.text import CITATION, citations, cite, replace_in_prose, sentences
from ..browser import Browser
from ..document import page_document
from ..visits import Visits
from ..web import PageError, Web, is_blocked, url_key
from .lookup import find_evidence
from .navigation import Target, route_to

LOOKUP_RESULTS = 10  # pages checked for an extract whose URL is missing or wrong
MAX_QUESTION_WORDS = 40  # in the first search


class Unreached(Exception):
    """A row gives no demonstration. The message is the reason it is counted under."""


def derive_demonstrations(
    questions: Iterable[Question],
    web: Web,
    settings: BrowserSettings,
    limit: int | None = None,
    *,
    partial: bool = False,
) -> tuple[list[Episode], Counter[str]]:
    """Up to `limit` demonstrations, and the rows that gave none, counted by reason.

    A row that has an answer but no evidence gets the sentences of `web` that match its answer.
    With `partial`, evidence that is out of reach or over the limits is left out, and with it
    every sentence of the answer that rests on it.
    """
    episodes: list[Episode] = []
    unreached: Counter[str] = Counter()
    for question in questions if limit is None or limit > 0 else ():
        try:
            row = _with_evidence(question, web, settings)
            episodes.append(demonstrate(row, web, settings, partial))
        except Unreached as reason:
            unreached[str(reason)] += 1
        if len(episodes) == limit:
            break
    return episodes, unreached


def _with_evidence(row: Question, web: Web, settings: BrowserSettings) -> Question:
    if row.evidence or not (row.answer.strip() or row.gold_answers):
        return row
    if found := find_evidence(row, web, settings):
        return found
    raise Unreached("answer not found in the corpus")


def demonstrate(row: Question, web: Web, settings: BrowserSettings, partial: bool) -> Episode:
    if not row.evidence:
        raise Unreached("no evidence")
    answer, restored = row.answer, bool(row.answer.strip()) and not citations(row.answer)
    if restored:
        answer = restore_citations(answer, row.evidence)
        if partial and not citations(answer):
            raise Unreached("no sentence matches the evidence")
        answer += "" if citations(answer) else " [1]"
    if not partial and any(not 1 <= number <= len(row.evidence) for number in citations(answer)):
        raise Unreached("answer cites evidence that the row lacks")

    targets: dict[int, Target] = {}
    missed = Unreached("evidence exceeds the quote limits")
    for number, evidence in enumerate(row.evidence, start=1):
        try:
            targets[number] = _target(row.question, evidence, web, settings)
        except Unreached as reason:
            if not partial:
                raise
            missed = reason

    # The row's answer is not censored: it was written from these very pages.
    browser = Browser(row.question, web, settings)
    browser.step(f"Search {_first_query(row.question)}")
    quoted: list[Target] = []
    for numbers in _needs(answer, len(row.evidence)) if partial else [tuple(targets)]:
        try:
            if targets.keys() >= set(numbers):
                browser, quoted = _quote(browser, quoted, [targets[n] for n in numbers])
        except Unreached as reason:
            missed = reason
    if not quoted:
        raise missed
    if not browser.done:
        browser.step("End: Answer")

    renumbered = {n: quoted.index(target) + 1 for n, target in targets.items() if target in quoted}
    written = _answer_from(answer, browser.references, renumbered)
    if not citations(written):
        raise missed
    episode = browser.episode(written, "derived")
    return episode.model_copy(update={"citations": "derived"}) if restored else episode


def _first_query(question: str) -> str:
    """A long question's title, as a person would type it."""
    title = question.strip().split("\n\n")[0].removeprefix("Explain: ")
    return " ".join(title.split()[:MAX_QUESTION_WORDS])


def _needs(answer: str, evidence: int) -> list[tuple[int, ...]]:
    """The evidence behind each sentence, in order, and then whatever was never cited."""
    cited = [statement.citations for statement in statements(answer)]
    return [*cited, *((n,) for n in range(1, evidence + 1) if n not in citations(answer))]


def _quote(
    browser: Browser, quoted: list[Target], wanted: list[Target]
) -> tuple[Browser, list[Target]]:
    """A fork of `browser` that has quoted all of `wanted`, the nearest first."""
    pending = [target for target in dict.fromkeys(wanted) if target not in quoted]
    length = sum(len(target.extract) for target in pending)
    if len(quoted + pending) > browser.settings.max_quotes or length > browser.quote_chars_left:
        raise Unreached("evidence exceeds the quote limits")
    while pending:
        routes = [(route, target) for target in pending if (route := route_to(browser, target))]
        if not routes:
            raise Unreached("no route within the action limit")
        browser, target = min(routes, key=lambda option: len(option[0].steps))
        browser.step(f"Quote: {' '.join(target.extract.split())}")
        if browser.feedback:
            raise Unreached("evidence exceeds the quote limits")
        pending.remove(target)
        quoted = [*quoted, target]
    return browser, quoted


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


def cited_sentences(references: list[Reference]) -> str:
    """The quotes themselves as an answer."""
    return " ".join(
        cite(sentence, number)
        for number, reference in enumerate(references, start=1)
        for sentence in sentences(reference.extract)
    )


def _answer_from(answer: str, references: list[Reference], numbers: dict[int, int]) -> str:
    """`numbers` has, for each piece of evidence that was quoted, the number that it now has."""
    if not answer.strip():
        return cited_sentences(references)
    if not numbers.keys() >= set(citations(answer)):
        # A sentence that cites nothing goes too: it may lean on one that has gone.
        answer = " ".join(
            answer[each.start : each.end]
            for each in statements(answer)
            if each.citations and numbers.keys() >= set(each.citations)
        )
    return replace_in_prose(CITATION, lambda marker: f"[{numbers[int(marker[1])]}]", answer)
