"""The text browser, the webs that it browses, and episodes that need no model."""

from .browser import Browser, Choices
from .build import build_corpus
from .corpus import Corpus
from .demos.expert import Expert, ExpertSettings
from .derive import derive_demonstrations
from .live.folder import create_live_web
from .observation import answer_prompt
from .replay import check_replay, replay
from .script import scripted_episode
from .web import PageError, RecordedWeb, Web, WebUnavailable
from .webs import open_web

__all__ = [
    "Browser",
    "Choices",
    "Corpus",
    "Expert",
    "ExpertSettings",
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
    "replay",
    "scripted_episode",
]
