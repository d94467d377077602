"""The text browser of the WebGPT paper. People, scripts and models all drive this one class."""

from collections.abc import Callable
from copy import copy
from typing import Self, get_args

from ..data.errors import UserError
from ..data.records import BrowserSettings, Episode, Reference, Source, Step, StopReason
from .commands import COMMANDS, commands_of, recognize
from .commands.base import Choices, Outcome
from .document import BLANK
from .observation import OBSERVATIONS, BrowserState, safe_reference
from .reserved import one_line, swap_reserved
from .view import View, Window
from .visits import Visits
from .web import Web

DEFAULT_SETTINGS = BrowserSettings()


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
        self.history: list[View] = []
        self.visits = Visits(web, settings, censored=(question, reference_answer))
        self.commands = commands_of(settings)
        self._layout = OBSERVATIONS[settings.observation]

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
        return _text(self._layout(self.state()), f"the layout {self.settings.observation}")

    def state(self) -> BrowserState:
        return BrowserState(
            question=swap_reserved(self.question).strip(),
            references=tuple(map(safe_reference, self.references)),
            past_actions=tuple(self.past_actions),
            window=self.window(),
            actions_left=self.actions_left,
            feedback=one_line(self.feedback),
            settings=self.settings,
        )

    def choices(self) -> Choices:
        view = self.view
        is_page = view.document.kind == "page"
        return Choices(
            links=tuple(view.links),
            quotable=tuple(view.sentences()) if is_page else (),
            can_scroll_down=view.bottom < len(view.document.lines) - 1,
            can_scroll_up=view.top > 0,
            can_go_back=bool(self.history),
            can_find=is_page and view.span != (0, 0),
            can_decline=self.settings.not_found,
            added=self._added_choices(),
        )

    def step(self, command: str) -> None:
        """Carry out any text as a command. An invalid one uses up an action and does no more."""
        if self.done:
            raise ValueError("browsing has ended")
        command = _storable(command)
        step = Step(command=command, observation=self.observation())
        outcome = self._run(command.strip())
        self.feedback = outcome.feedback
        if outcome.past_action:  # it may hold outside text, which must not pass for another line
            self.past_actions.append(swap_reserved(outcome.past_action).replace("\n", " "))
        self.steps.append(step)
        if not self.done and self.actions_left == 0:
            self.stop_reason = "action_limit"

    def fork(self) -> Self:
        """A browser in the same state that goes its own way from here."""
        twin = copy(self)
        twin.references, twin.steps = list(self.references), list(self.steps)
        twin.past_actions, twin.history = list(self.past_actions), list(self.history)
        twin.visits = self.visits.fork()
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
            searches=self.visits.searches,
            pages=self.visits.pages,
            failures=self.visits.failures,
            calls=self.visits.calls or None,
        )

    # What commands use.

    def once(self, request: str, ask: Callable[[], str]) -> str:
        """What `ask` gives, which the episode records. A replay or a repeat reads the record."""
        return self.visits.call(
            _storable(request), lambda: _storable(_text(ask(), "the function for `once`"))
        )

    def go_to(self, view: View) -> None:
        if self.view.document.kind != "blank":
            self.history.append(self.view)
        self.view = view

    def _run(self, text: str) -> Outcome:
        if not (found := recognize(text, self.settings)):
            return Outcome(feedback="That is not a command.")
        command, argument = found
        if refusal := command.refusal(self, argument):
            return Outcome(feedback=refusal)
        outcome = command.run(self, argument)
        if not isinstance(outcome, Outcome):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise UserError(f"the command {command.name} must return an Outcome, not {outcome!r}")
        if self.done and self.stop_reason not in get_args(StopReason):
            known = ", ".join(get_args(StopReason))
            raise UserError(f"the command {command.name} must set stop_reason to one of {known}")
        return outcome

    def _added_choices(self) -> dict[str, tuple[str, ...] | None]:
        possible = (name for name in self.settings.commands if COMMANDS[name].is_possible(self))
        options = {name: COMMANDS[name].options(self) for name in possible}
        return {
            name: None if each is None else tuple(map(str, each))
            for name, each in options.items()
            if each is None or each
        }


def check_parts(settings: BrowserSettings) -> None:
    """Refuses the name of a command or a layout that nothing has registered."""
    commands_of(settings)
    OBSERVATIONS[settings.observation]


def _text(value: object, giver: str) -> str:
    if not isinstance(value, str):
        raise UserError(f"{giver} must return text, not {value!r:.60}")
    return value


def _storable(text: str) -> str:
    """Without lone surrogates, which JSON files cannot hold."""
    return text.encode(errors="replace").decode()
