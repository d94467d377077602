"""How a reward model is trained."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from ..policy.checkpoint import is_classifier, is_encoder, load_config
from ..policy.settings import TrainerSettings

PROBE_QUESTIONS = 400


class RewardSettings(TrainerSettings):
    # "finetune" trains the backbone, as in the paper. "signals" freezes it and fits a few weights.
    method: Literal["finetune", "signals"] = "finetune"
    sentence_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"  # for signals
    validation_share: float = Field(default=0.1, ge=0, lt=1)  # of questions
    second_model_share: float = Field(default=0.5, gt=0, lt=1)  # of questions, for its part
    # Questions whose answers are spoilt and trained against. None is the method's default.
    probe_questions: int | None = Field(default=None, ge=0)
    length_penalty: float = Field(default=0.0, ge=0)  # for every 100 words

    # These, and the batch sizes, are for fine-tuning only.
    epochs: int = Field(default=1, ge=1)
    learning_rate: float = Field(default=2e-5, gt=0)
    checks_per_epoch: int = Field(default=1, ge=1)
    patience: int | None = Field(default=None, ge=1)  # checks without a gain; None never stops

    @property
    def probed(self) -> int:
        default = PROBE_QUESTIONS if self.method == "signals" else 0
        return default if self.probe_questions is None else self.probe_questions


def recommended_settings(model: str | Path) -> RewardSettings:
    """Signals for a cross-encoder that already scores relevance; else the paper's way."""
    config = load_config(model)
    reranker = is_encoder(config) and is_classifier(config) and config.num_labels == 1
    method = "signals" if reranker else "finetune"
    return RewardSettings(method=method, checks_per_epoch=4, patience=3, ema_decay=0.99)
