"""The text browser, the webs that it browses, and episodes that need no model."""

from .browser import Browser, Choices
from .build import build_corpus
from .corpus import Corpus
from .derive import derive_demonstrations
from .observation import answer_prompt
from .replay import check_replay, replay
from .script import scripted_episode
from .web import PageError, RecordedWeb, Web

__all__ = [
    "Browser",
    "Choices",
    "Corpus",
    "PageError",
    "RecordedWeb",
    "Web",
    "answer_prompt",
    "build_corpus",
    "check_replay",
    "derive_demonstrations",
    "replay",
    "scripted_episode",
]
