"""Reading demonstrations, which must replay and must all have had the same view of a page."""

from collections.abc import Sequence
from pathlib import Path

from ..data.errors import UserError
from ..data.files import read_json_lines, validate
from ..data.records import BrowserSettings, Episode
from ..env.replay import check_replay

# These decide what a page looks like, and so what a command means. The rest are only limits.
VIEW = (
    "window_lines",
    "line_width",
    "results",
    "snippet_chars",
    "open_at_snippet",
    "repeat_question",
)


def read_demonstrations(files: Sequence[Path]) -> list[Episode]:
    episodes = []
    for path in files:
        for number, row in read_json_lines(path):
            where = f"{path}, line {number}"
            episodes.append(validate(Episode, row, where))
            try:
                check_replay(episodes[-1])
            except UserError as error:
                raise UserError(f"{where}: {error}") from error
    if not episodes:
        raise UserError(f"{', '.join(map(str, files))}: no demonstrations")
    return episodes


def require_view(episodes: Sequence[Episode], settings: BrowserSettings) -> None:
    for episode in episodes:
        for name in VIEW:
            theirs, ours = getattr(episode.settings, name), getattr(settings, name)
            if theirs != ours:
                raise UserError(
                    f"a demonstration was made with browser.{name}={theirs}, and its commands "
                    f"would mean something else with browser.{name}={ours}"
                )
