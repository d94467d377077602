"""Toolformer: a model annotates texts with calls, keeps those that help it, and learns from them.

The paper's steps, in order: `prompting.few_shot_prompt`, `sampling.choose_positions`,
`sampling.sample_calls`, `annotation.execute_calls`, `filtering.filter_calls`,
`annotation.merge_calls` and `fine_tuning.fine_tune`.
"""

from .fine_tuning import fine_tune
from .report import Report
from .settings import ToolformerSettings
from .stage import annotate

__all__ = ["Report", "ToolformerSettings", "annotate", "fine_tune"]
