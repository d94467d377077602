"""The text browser, the webs that it browses, and episodes that need no model."""

from .browser import Browser
from .commands import register_command
from .commands.base import Choices, Command, Outcome
from .demos.derive import derive_demonstrations
from .demos.expert import Expert, ExpertSettings
from .demos.script import scripted_episode
from .live.folder import create_live_web
from .observation import BrowserState, answer_prompt, paper_observation, register_observation
from .offline.build import build_corpus
from .offline.corpus import Corpus
from .replay import check_replay, replay
from .web import PageError, RecordedWeb, Web, WebUnavailable
from .webs import open_web

__all__ = [
    "Browser",
    "BrowserState",
    "Choices",
    "Command",
    "Corpus",
    "Expert",
    "ExpertSettings",
    "Outcome",
    "PageError",
    "RecordedWeb",
    "Web",
    "WebUnavailable",
    "answer_prompt",
    "build_corpus",
    "check_replay",
    "create_live_web",
    "derive_demonstrations",
    "open_web",
    "paper_observation",
    "register_command",
    "register_observation",
    "replay",
    "scripted_episode",
]
