"""Metrics with intervals, judges of support, scores for anyone's answers, and the report."""

from .checks import Judge
from .judges import DEFAULT_JUDGE, load_judge
from .metrics import best_of_n_estimate
from .rag import Rag, RagSettings
from .report import write_report
from .score_view import write_score_view
from .scoring import Scores, score_answers

__all__ = [
    "DEFAULT_JUDGE",
    "Judge",
    "Rag",
    "RagSettings",
    "Scores",
    "best_of_n_estimate",
    "load_judge",
    "score_answers",
    "write_report",
    "write_score_view",
]
