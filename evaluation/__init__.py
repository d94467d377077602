"""Metrics with intervals, and the report."""

from .metrics import best_of_n_estimate
from .report import write_report

__all__ = ["best_of_n_estimate", "write_report"]
