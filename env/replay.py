"""Running a recorded episode again, without the web."""

from collections.abc import Iterator

from ..data.errors import UserError
from ..data.records import Episode
from .browser import Browser
from .web import RecordedWeb


def replay(episode: Episode) -> Iterator[tuple[Browser, str]]:
    """The browser before each command, with that command. It is one browser, moving on."""
    return _drive(_fresh_browser(episode), episode)


def check_replay(episode: Episode) -> None:
    """Raise a `UserError` unless the commands give the recorded observations and references."""
    browser = _fresh_browser(episode)
    for number, _ in enumerate(_drive(browser, episode)):
        recorded = episode.steps[number].observation
        if recorded and recorded != browser.observation():
            raise UserError(f"the episode does not replay: step {number + 1} sees something else")
    if browser.references != episode.references:
        raise UserError("the episode does not replay: its commands give other references")
    if browser.stop_reason != episode.stop_reason:
        raise UserError(f"the episode does not replay: it does not stop by {episode.stop_reason}")


def as_not_found(episode: Episode) -> Episode:
    """The episode with `End: Not found` for its last command, and no answer. It still replays."""
    settings = episode.settings.model_copy(update={"not_found": True})
    browser = _fresh_browser(episode.model_copy(update={"settings": settings}))
    for command in [*(step.command for step in episode.steps[:-1]), "End: Not found"]:
        if not browser.done:  # the policy may have tried this ending while it was invalid
            browser.step(command)
    return browser.episode("", episode.source).model_copy(update={"system": episode.system})


def _fresh_browser(episode: Episode) -> Browser:
    web = RecordedWeb(episode)
    return Browser(episode.question, web, episode.settings, episode.reference_answer)


def _drive(browser: Browser, episode: Episode) -> Iterator[tuple[Browser, str]]:
    for number, step in enumerate(episode.steps, start=1):
        if browser.done:
            raise UserError(f"the episode does not replay: browsing ends before step {number}")
        yield browser, step.command
        browser.step(step.command)
