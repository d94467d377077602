"""Metrics with intervals, judges of support, scores for anyone's answers, and the report."""

from .answering.rag import Rag, RagSettings
from .judges import DEFAULT_JUDGE, load_judge
from .judges.checks import Judge
from .metrics import best_of_n_estimate
from .relevance import Relevance
from .report.page import write_report
from .report.score_view import write_score_view
from .scoring import Scores, score_answers

__all__ = [
    "DEFAULT_JUDGE",
    "Judge",
    "Rag",
    "RagSettings",
    "Relevance",
    "Scores",
    "best_of_n_estimate",
    "load_judge",
    "score_answers",
    "write_report",
    "write_score_view",
]
