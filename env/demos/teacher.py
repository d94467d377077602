"""A teacher that knows a question's evidence, and so has a next command in any state.

It takes one hop at a time: it searches for the question, quotes a page, and searches for the name
that leads on, spelt as it was read. It can also take over from a policy that has gone wrong.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ...data.records import BrowserSettings, Episode, Question, Reference
from ...data.text import answer_words, contains_gold, sentences, words
from ..browser import Browser
from ..document import overlap
from ..offline.terms import query_terms
from ..web import Web, url_key
from .derive import Unreached, cited_sentences
from .expert import moves_to, names_in


class Teacher:
    """`short` answers are a gold answer alone. Others are the quotes' sentences."""

    def __init__(self, row: Question, short: bool) -> None:
        if not (row.evidence and all(each.url for each in row.evidence)):
            raise Unreached("no evidence with a URL")
        if short and not row.gold_answers:
            raise Unreached("no short answer")
        self.row, self.short = row, short

    def command(self, browser: Browser) -> str:
        """What it would do next."""
        document, pending = browser.view.document, self._pending(browser)
        if not pending:
            return "End: Answer"
        if not browser.steps:
            return f"Search {' '.join(browser.question.split())}"
        here = [each for each in pending if _key(each) == url_key(document.url)]
        if here and document.kind == "page":
            return _towards(browser, here)
        if (link := _link_to(browser, pending)) is not None:
            if link in browser.view.links:
                return f"Clicked on link {link}"
            return "Scrolled down 1" if link >= browser.view.links.stop else "Top"
        for query in _queries(browser, pending):
            fork = browser.fork()
            fork.step(f"Search {query}")
            if _link_to(fork, pending) is not None:
                return f"Search {query}"
        raise Unreached("no name in view leads to the evidence")

    def finish(self, browser: Browser) -> Episode:
        while not browser.done:
            browser.step(self.command(browser))
            if browser.feedback:
                raise Unreached("evidence exceeds the quote limits")
        if self._pending(browser):
            is_long = browser.stop_reason == "action_limit"
            raise Unreached(f"evidence exceeds the {'action limit' if is_long else 'quote limits'}")
        return browser.episode(self._answer(browser.references), "derived")

    def correct(self, episode: Episode, web: Web) -> Episode:
        """A policy's episode as far as its first mistake, and the teacher's way on from there."""
        browser = Browser(episode.question, web, episode.settings)
        for step in episode.steps:
            is_mistake, after = step.command != self.command(browser), browser.fork()
            after.step(step.command)
            if after.done:
                break
            browser = after
            if is_mistake:
                browser.steps[-1].is_mistake = True
                break
        return self.finish(browser)

    def _pending(self, browser: Browser) -> list[Reference]:
        quoted = "\n".join("".join(words(each.extract)) for each in browser.references)
        return [
            each.model_copy(update={"extract": " ".join(unquoted)})
            for each in self.row.evidence
            if (unquoted := [s for s in sentences(each.extract) if "".join(words(s)) not in quoted])
        ]

    def _answer(self, references: list[Reference]) -> str:
        return short_answer(self.row, references) if self.short else cited_sentences(references)


def short_answer(row: Question, references: list[Reference]) -> str:
    """A gold answer as the last quote that has one spells it, with that quote's marker."""
    for number, quote in reversed(list(enumerate(references, start=1))):
        for gold in row.gold_answers:
            spelling = r"\W{0,3}".join(map(re.escape, re.findall(r"\w+", gold)))
            found = re.search(rf"(?i)\b{spelling}\b", f"{quote.extract}\n\n\n\n{quote.title}")
            if found and contains_gold(found[0], [gold]):
                return f"{' '.join(found[0].split())} [{number}]"
    if row.gold_answers and answer_words(row.gold_answers[0]) in (["yes"], ["no"]):
        return f"{row.gold_answers[0].lower()} [{len(references)}]"
    raise Unreached("the answer is not in the evidence")


def taught_demonstrations(
    questions: Iterable[Question], web: Web, settings: BrowserSettings, limit: int, *, short: bool
) -> tuple[list[Episode], Counter[str]]:
    """Up to `limit` demonstrations, and the rows that gave none, counted by reason."""
    episodes, unreached = [], Counter[str]()
    for row in questions if limit else ():
        try:
            episodes.append(Teacher(row, short).finish(Browser(row.question, web, settings)))
        except Unreached as reason:
            unreached[str(reason)] += 1
        if len(episodes) == limit:
            break
    return episodes, unreached


def _key(evidence: Reference) -> str:
    return url_key(evidence.url or "")


def _link_to(browser: Browser, pending: list[Reference]) -> int | None:
    """The first result that is still wanted."""
    document, wanted = browser.view.document, set(map(_key, pending))
    links = document.links if document.kind == "results" else []
    return next((at for at, each in enumerate(links) if url_key(each.url) in wanted), None)


def _towards(browser: Browser, here: list[Reference]) -> str:
    """Quotes the whole sentences around some evidence, or moves to where they are."""
    view = browser.view
    spans = [view.document.locate(each.extract, prefer=view.span) for each in here]
    if not (found := sorted(filter(None, spans))):
        raise Unreached("evidence not found in the corpus")
    span = next((each for each in found if overlap(each, view.span)), found[0])
    for start, end in found:  # what follows at once goes in the same quote
        span = (span[0], end) if span[1] <= start <= span[1] + 2 else span
    shown = [each for each in view.document.sentences_in(span) if overlap(each, view.span)]
    if shown:
        return f"Quote: {' '.join(view.document.text[shown[0][0] : shown[-1][1]].split())}"
    return next(moves_to(browser, span), "Top")


def _queries(browser: Browser, pending: list[Reference]) -> Iterator[str]:
    """For each page, what was read that is most like its title: alone, and with the question."""
    read = [browser.question, *(each.extract for each in reversed(browser.references))]
    question = " ".join(browser.question.split())
    for title in dict.fromkeys(re.sub(r" \(.*\)$", "", each.title) for each in pending):
        spelt = (re.search(rf"(?i)(?<!\w){re.escape(title)}(?!\w)", text) for text in read)
        terms = set(query_terms(title))
        names = [each[0] for each in spelt if each]
        names += [name for text in read for name in names_in(text)]
        shared = {name: len(terms.intersection(query_terms(name))) for name in names}
        if any(shared.values()):
            name = " ".join(max(shared, key=shared.__getitem__).split())
            yield from (name, f"{name} {question}")
