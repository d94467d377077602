"""Stepping many browsers on a live web, so that one slow site holds up only its own visitors."""

import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

from ..browser import Browser
from ..web import Web
from .background import in_background
from .web import LiveWeb

GRACE_SECONDS = 1.0  # a round waits this long for its own steps, to keep the model's batch large


class Pacer:
    """Give `step` commands for the browsers that are `ready`, until all are `done`.

    On an offline web they all keep in step. On a live one, who falls behind decides who is sampled
    together, and so what is sampled. It is therefore recorded with the web, and replayed.
    """

    def __init__(self, browsers: Sequence[Browser], web: Web) -> None:
        self._browsers, self._web = browsers, web
        self._waiting: dict[int, Future[None]] = {}
        self._history = _digest([browser.question for browser in browsers])

    @property
    def done(self) -> bool:
        return not self._waiting and not self.ready()

    def ready(self) -> list[int]:
        browsers = enumerate(self._browsers)
        return [at for at, browser in browsers if at not in self._waiting and not browser.done]

    def step(self, commands: Mapping[int, str]) -> list[int]:
        """Starts the commands, if any. Says whose steps, of this round or an earlier one, ended."""
        if not isinstance(self._web, LiveWeb):
            for at, command in commands.items():
                self._browsers[at].step(command)
            return list(commands)
        for at, command in commands.items():
            self._waiting[at] = in_background(partial(self._browsers[at].step, command))
        self._history = _digest([self._history, *commands.items()])
        first = partial(self._first_to_end, list(commands))
        ended = self._web.settle(self._history, first, default=sorted(self._waiting))
        self._history = _digest([self._history, ended])
        for at in ended:
            self._waiting.pop(at).result()
        return ended

    def _first_to_end(self, started: list[int]) -> list[int]:
        wait([self._waiting[at] for at in started], GRACE_SECONDS)
        wait(self._waiting.values(), return_when=FIRST_COMPLETED)
        return sorted(at for at, step in self._waiting.items() if step.done())


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
