"""Records, and the files that hold them."""

from .errors import UserError
from .files import read_records, write_records
from .importers import (
    detect_kind,
    iter_answers,
    iter_comparisons,
    read_answers,
    read_answers_with_gold,
    read_comparisons,
)
from .questions import iter_questions, mix_questions, read_questions
from .records import (
    Answer,
    BrowserSettings,
    Comparison,
    Episode,
    Page,
    Question,
    Reference,
    SearchResult,
)
from .splits import split_questions

__all__ = [
    "Answer",
    "BrowserSettings",
    "Comparison",
    "Episode",
    "Page",
    "Question",
    "Reference",
    "SearchResult",
    "UserError",
    "detect_kind",
    "iter_answers",
    "iter_comparisons",
    "iter_questions",
    "mix_questions",
    "read_answers",
    "read_answers_with_gold",
    "read_comparisons",
    "read_questions",
    "read_records",
    "split_questions",
    "write_records",
]
