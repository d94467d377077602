"""The text browser, the webs that it browses, and episodes that need no model."""

from .browser import Browser, Choices
from .demos.derive import derive_demonstrations
from .demos.expert import Expert, ExpertSettings
from .demos.script import scripted_episode
from .live.folder import create_live_web
from .observation import answer_prompt
from .offline.build import build_corpus
from .offline.corpus import Corpus
from .replay import check_replay, replay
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
