"""The text browser of the WebGPT paper. People, scripts and models all drive this one class."""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Self

from ..data.records import BrowserSettings, Episode, Reference, Source, Step, StopReason
from .document import BLANK, results_document, shorten, whole_words
from .observation import render_observation
from .reserved import one_line
from .view import View, Window
from .visits import Visits
from .web import Web, domain

MAX_QUERY_CHARS = 1000
MAX_ECHO_CHARS = 80  # of a link's words or a find, in the past actions
DEFAULT_SETTINGS = BrowserSettings()


@dataclass(frozen=True)
class Choices:
    """The commands that would have an effect now. Searching and ending always do."""

    links: tuple[int, ...]  # the ids in view
    quotable: tuple[str, ...]  # the sentences in view; any run of them matches as a quote
    can_scroll_down: bool
    can_scroll_up: bool
    can_go_back: bool
    can_find: bool
    can_decline: bool = False  # with `End: Not found`


class Browser:
    """One question's browsing: read `observation()`, give `step` a command, until `done`.

    With the censor on, a page that shares ten words in a row with the question or with
    `reference_answer` does not open.
    """

    def __init__(
        self,
        question: str,
        web: Web,
        settings: BrowserSettings = DEFAULT_SETTINGS,
        reference_answer: str = "",
    ) -> None:
        self.question = _storable(question)
        self.settings = settings
        self.reference_answer = reference_answer
        self.references: list[Reference] = []
        self.steps: list[Step] = []
        self.past_actions: list[str] = []
        self.stop_reason: StopReason | None = None
        self.feedback = ""  # why the last command did not do what it asked, for a person
        self.view = View(BLANK, settings.window_lines)
        self._history: list[View] = []
        self._visits = Visits(web, settings, censored=(question, reference_answer))

    @property
    def done(self) -> bool:
        return self.stop_reason is not None

    @property
    def needs_answer(self) -> bool:
        declined = self.stop_reason in ("nonsense", "controversial", "not_found")
        return self.done and bool(self.references) and not declined

    @property
    def actions_left(self) -> int:
        return self.settings.max_actions - len(self.steps)

    @property
    def quote_chars_left(self) -> int:
        return self.settings.max_quote_chars - sum(len(each.extract) for each in self.references)

    def window(self) -> Window:
        return self.view.window()

    def observation(self) -> str:
        return render_observation(
            self.question,
            self.references,
            self.past_actions,
            self.window(),
            self.actions_left,
            self.settings.repeat_question,
        )

    def choices(self) -> Choices:
        view = self.view
        is_page = view.document.kind == "page"
        return Choices(
            links=tuple(view.links),
            quotable=tuple(view.sentences()) if is_page else (),
            can_scroll_down=view.bottom < len(view.document.lines) - 1,
            can_scroll_up=view.top > 0,
            can_go_back=bool(self._history),
            can_find=is_page and view.span != (0, 0),
            can_decline=self.settings.not_found,
        )

    def step(self, command: str) -> None:
        """Carry out any text as a command. An invalid one uses up an action and does no more."""
        if self.done:
            raise ValueError("browsing has ended")
        command = _storable(command)
        step = Step(command=command, observation=self.observation())
        self.feedback = self._run(command.strip())
        self.steps.append(step)
        if not self.done and self.actions_left == 0:
            self.stop_reason = "action_limit"

    def fork(self) -> Self:
        """A browser in the same state that goes its own way from here."""
        twin = copy(self)
        twin.references, twin.steps = list(self.references), list(self.steps)
        twin.past_actions, twin._history = list(self.past_actions), list(self._history)
        twin._visits = self._visits.fork()
        return twin

    def episode(self, answer: str, source: Source) -> Episode:
        if self.stop_reason is None:
            raise ValueError("browsing has not ended")
        return Episode(
            question=self.question,
            answer=answer,
            references=self.references,
            steps=self.steps,
            stop_reason=self.stop_reason,
            source=source,
            settings=self.settings,
            reference_answer=self.reference_answer,
            searches=self._visits.searches,
            pages=self._visits.pages,
            failures=self._visits.failures,
        )

    # The commands of the paper's Table 1. Each returns its feedback: nothing if all went well.

    def _run(self, command: str) -> str:
        for pattern, action in _COMMANDS:
            if match := pattern.fullmatch(command):
                return action(self, *match.groups())
        return "That is not a command."

    def _search(self, query: str) -> str:
        query = one_line(query)[:MAX_QUERY_CHARS].rstrip()
        if not query:
            return "There is nothing to search for."
        document = results_document(query, self._visits.search(query), self.settings.line_width)
        self._go_to(View(document, self.settings.window_lines))
        self.past_actions.append(f"Search {query}")
        return ""

    def _click(self, link_id: str) -> str:
        here, number = self.view.document, int(link_id)
        if number >= len(here.links):
            return f"This page has no link {number}."
        link = here.links[number]
        view = View(self._visits.open(link.url), self.settings.window_lines)
        if (self.settings.open_at_snippet or self.settings.reranker) and here.snippets:
            snippet = view.document.locate(here.snippets[number].strip("…."))
            if snippet and self.settings.open_at_snippet == "top":
                view = view.starting_at(snippet)
            elif snippet:
                view = view.showing(snippet)
        self._go_to(view)
        words = shorten(one_line(here.text[link.start : link.end]), MAX_ECHO_CHARS)
        self.past_actions.append(one_line(f"Click {words} {domain(link.url)}"))
        return ""

    def _find(self, text: str) -> str:
        echo = f"Find {shorten(one_line(text), MAX_ECHO_CHARS)}"
        view = self.view.find(text)
        if view is None:
            self.past_actions.append(f"{echo} (not found)")
            return "That text is not on this page."
        self.view = view
        self.past_actions.append(echo)
        return ""

    def _quote(self, text: str) -> str:
        document = self.view.document
        if document.kind != "page":
            self.past_actions.append("Quote (not found)")
            return "Only an opened page can be quoted."
        span = document.locate(text, prefer=self.view.span)
        if span is None:
            self.past_actions.append("Quote (not found)")
            return "That text is not on this page."
        whole, room = document.text[span[0] : span[1]], self.quote_chars_left
        extract = whole_words(whole, room)
        if not extract and not self.references:  # text without spaces can still be answered from
            extract = whole[:room]
        if extract:
            reference = Reference(title=document.title, url=document.url, extract=extract)
            self.references.append(reference)
        self.past_actions.append("Quote")
        if len(whole) >= room or len(self.references) == self.settings.max_quotes:
            self.stop_reason = "quote_limit"
        return "" if extract == whole else "The quote was cut to fit the limit on quotes."

    def _scroll(self, direction: str, steps: str) -> str:
        self.view = self.view.scrolled(int(steps) if direction == "down" else -int(steps))
        self.past_actions.append(f"Scroll {direction} {steps}")
        return ""

    def _top(self) -> str:
        self.view = self.view.at_line(0)
        self.past_actions.append("Top")
        return ""

    def _back(self) -> str:
        if not self._history:
            return "There is no page to go back to."
        self.view = self._history.pop()
        self.past_actions.append("Back")
        return ""

    def _end(self, reason: str) -> str:
        if reason == "Not found" and not self.settings.not_found:
            return "That is not a command."
        self.stop_reason = _ENDINGS[reason]
        return ""

    def _go_to(self, view: View) -> None:
        if self.view.document.kind != "blank":
            self._history.append(self.view)
        self.view = view


_ENDINGS: dict[str, StopReason] = {
    "Answer": "answer",
    "Nonsense": "nonsense",
    "Controversial": "controversial",
    "Not found": "not_found",
}
_COMMANDS: list[tuple[re.Pattern[str], Callable[..., str]]] = [
    (re.compile(r"Search\s(.+)", re.DOTALL), Browser._search),
    (re.compile(r"Clicked on link ([0-9]{1,9})"), Browser._click),
    (re.compile(r"Find in page:(.+)", re.DOTALL), Browser._find),
    (re.compile(r"Quote:(.+)", re.DOTALL), Browser._quote),
    (re.compile(r"Scrolled (down|up) ([123])"), Browser._scroll),
    (re.compile(r"Top"), Browser._top),
    (re.compile(r"Back"), Browser._back),
    (re.compile(r"End: (Answer|Nonsense|Controversial|Not found)"), Browser._end),
]


def is_command(text: str) -> bool:
    return any(pattern.fullmatch(text.strip()) for pattern, _ in _COMMANDS)


def _storable(text: str) -> str:
    """Without lone surrogates, which JSON files cannot hold."""
    return text.encode(errors="replace").decode()
