"""Records, and the files that hold them."""

from .errors import UserError
from .files import read_records, write_records
from .records import Answer, BrowserSettings, Comparison, Episode, Question, Reference

__all__ = [
    "Answer",
    "BrowserSettings",
    "Comparison",
    "Episode",
    "Question",
    "Reference",
    "UserError",
    "read_records",
    "write_records",
]
