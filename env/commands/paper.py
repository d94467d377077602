"""The commands of the paper's Table 1, but for quoting, which has a file of its own."""

import re
from typing import TYPE_CHECKING

from ...data.records import StopReason
from ..document import results_document, shorten
from ..reserved import one_line
from ..view import View
from ..web import domain
from .base import LINE, Command, Outcome, Rule, Scope, literal

if TYPE_CHECKING:
    from ..browser import Browser

MAX_QUERY_CHARS = 1000
MAX_ECHO_CHARS = 80  # of a link's words or a find, in the past actions


class Search(Command):
    name, words, takes = "search", "Search", "query"

    def grammar(self, scope: Scope) -> Rule:
        query = _words_from(scope.read) or LINE
        if not (scope.guide and scope.guide.searched):
            return Rule(f'"Search " {query}')
        said = " | ".join(f"{literal(each)}i" for each in scope.guide.searched)
        return Rule(f'"Search " ({query} & ~(({said}) /[ ?.]*/))')

    def run(self, browser: "Browser", argument: str) -> Outcome:
        query, settings = one_line(argument)[:MAX_QUERY_CHARS].rstrip(), browser.settings
        if not query:
            return Outcome(feedback="There is nothing to search for.")
        document = results_document(query, browser.visits.search(query), settings.line_width)
        browser.go_to(View(document, settings.window_lines))
        return Outcome(f"Search {query}")


class Click(Command):
    name, words, takes = "click", "Clicked on link", "number"
    help = "a link looks like 【number†words†domain】"

    def parse(self, text: str) -> str | None:
        return _argument(r"Clicked on link ([0-9]{1,9})", text)

    def grammar(self, scope: Scope) -> Rule | None:
        clicks = [f'"Clicked on link {link}"' for link in scope.choices.links]
        return Rule(" | ".join(clicks)) if clicks else None

    def slip(self, browser: "Browser", argument: str) -> str:
        return "" if int(argument) in browser.view.links else "That link is not in view."

    def run(self, browser: "Browser", argument: str) -> Outcome:
        here, number, settings = browser.view.document, int(argument), browser.settings
        if number >= len(here.links):
            return Outcome(feedback=f"This page has no link {number}.")
        link = here.links[number]
        view = View(browser.visits.open(link.url), settings.window_lines)
        if (settings.open_at_snippet or settings.reranker) and here.snippets:
            snippet = view.document.locate(here.snippets[number].strip("…."))
            if snippet and settings.open_at_snippet == "top":
                view = view.starting_at(snippet)
            elif snippet:
                view = view.showing(snippet)
        browser.go_to(view)
        words = shorten(one_line(here.text[link.start : link.end]), MAX_ECHO_CHARS)
        return Outcome(one_line(f"Click {words} {domain(link.url)}"))


class Find(Command):
    name, words, takes = "find", "Find in page:", "text"

    def grammar(self, scope: Scope) -> Rule | None:
        return Rule(f'"Find in page: " {LINE}') if scope.choices.can_find else None

    def run(self, browser: "Browser", argument: str) -> Outcome:
        echo = f"Find {shorten(one_line(argument), MAX_ECHO_CHARS)}"
        view = browser.view.find(argument)
        if view is None:
            return Outcome(f"{echo} (not found)", "That text is not on this page.")
        browser.view = view
        return Outcome(echo)


class Scroll(Command):
    name, takes = "scroll", "1, 2 or 3"

    def __init__(self, direction: str) -> None:
        self.words, self.direction = f"Scrolled {direction}", direction
        self.is_down = direction == "down"

    def parse(self, text: str) -> str | None:
        return _argument(f"{self.words} ([123])", text)

    def grammar(self, scope: Scope) -> Rule | None:
        can = scope.choices.can_scroll_down if self.is_down else scope.choices.can_scroll_up
        return Rule(f'"{self.words} " /[123]/') if can else None

    def slip(self, browser: "Browser", argument: str) -> str:
        if self.is_down:
            return "" if browser.choices().can_scroll_down else "This is the end of the page."
        return Top().slip(browser, "")

    def run(self, browser: "Browser", argument: str) -> Outcome:
        browser.view = browser.view.scrolled(int(argument) if self.is_down else -int(argument))
        return Outcome(f"Scroll {self.direction} {argument}")


class Top(Command):
    name, words = "top", "Top"

    def grammar(self, scope: Scope) -> Rule | None:
        return Rule('"Top"') if scope.choices.can_scroll_up else None

    def slip(self, browser: "Browser", argument: str) -> str:
        return "" if browser.choices().can_scroll_up else "This is the top of the page."

    def run(self, browser: "Browser", argument: str) -> Outcome:
        browser.view = browser.view.at_line(0)
        return Outcome("Top")


class Back(Command):
    name, words = "back", "Back"

    def grammar(self, scope: Scope) -> Rule | None:
        return Rule('"Back"') if scope.choices.can_go_back else None

    def refusal(self, browser: "Browser", argument: str) -> str:
        return "" if browser.history else "There is no page to go back to."

    def run(self, browser: "Browser", argument: str) -> Outcome:
        browser.view = browser.history.pop()
        return Outcome("Back")


class End(Command):
    name = "end"

    def __init__(self, reason: StopReason, help: str) -> None:
        self.reason: StopReason = reason
        self.words, self.help = f"End: {reason.replace('_', ' ').capitalize()}", help

    def grammar(self, scope: Scope) -> Rule | None:
        """A guide lets it answer only from a quote, and give up only after a search."""
        if guide := scope.guide:
            earned = {"answer": guide.quoted, "not_found": guide.searched}
            if not earned.get(self.reason):
                return None
        return Rule(literal(self.words))

    def slip(self, browser: "Browser", argument: str) -> str:
        is_empty = self.reason == "answer" and not browser.references
        return "Quote something first: an answer needs a reference." if is_empty else ""

    def run(self, browser: "Browser", argument: str) -> Outcome:
        browser.stop_reason = self.reason
        return Outcome()


def _words_from(text: str | None) -> str | None:
    """Any of its words in any order, with its punctuation. A name then cannot be misspelt."""
    if not (text and (spelt := sorted(set(re.findall(r"\w+", text))))):
        return None
    marks = sorted(set(re.findall(r"[^\w\s]", text)))
    word, gap = (f"({' | '.join(map(literal, each))})" for each in (spelt, [" ", *marks]))
    return f"({gap}* {word} ({gap}+ {word})* {gap}*)"


def _argument(pattern: str, text: str) -> str | None:
    match = re.fullmatch(pattern, text)
    return match[1] if match else None
