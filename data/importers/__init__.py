"""Other people's files as our records.

`rows` turns any file into rows. `layouts` says what a row holds, with `pairs`, `benchmarks`,
`multihop`, `cited`, `eli5` and `lfqa` for the published layouts, and `columns` for all others.
"""

from .answers import iter_answer_groups, iter_answers, read_answers, read_answers_with_gold
from .comparisons import iter_comparisons, read_comparisons
from .eli5 import clean_question, fact_check_questions
from .kinds import detect_kind

__all__ = [
    "clean_question",
    "detect_kind",
    "fact_check_questions",
    "iter_answer_groups",
    "iter_answers",
    "iter_comparisons",
    "read_answers",
    "read_answers_with_gold",
    "read_comparisons",
]
