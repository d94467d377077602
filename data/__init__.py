"""Records, and the files that hold them."""

from .errors import UserError
from .files import read_records, write_records
from .questions import read_questions
from .records import Answer, BrowserSettings, Comparison, Episode, Question, Reference
from .splits import split_questions

__all__ = [
    "Answer",
    "BrowserSettings",
    "Comparison",
    "Episode",
    "Question",
    "Reference",
    "UserError",
    "read_questions",
    "read_records",
    "split_questions",
    "write_records",
]
