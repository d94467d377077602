"""What a checkpoint records beside its weights, and loading any model with a clear error."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import Field
from safetensors import SafetensorError
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoConfig,
    AutoTokenizer,
)

from ..data.errors import UserError
from ..data.files import read_json, validate, write_text
from ..data.progress import note
from ..data.records import BrowserSettings, Record
from ..data.splits import question_id
from .settings import SamplerSettings

CARD = "webgpt.json"


class Card(Record):
    """The view that a policy was trained with, and the questions that a model has seen."""

    browser: BrowserSettings | None = None
    sampler: SamplerSettings | None = None
    questions: dict[str, list[str]] = Field(default_factory=dict)  # their ids, by stage

    def having_seen(self, stage: str, questions: Iterable[str]) -> "Card":
        seen = sorted({*self.questions.get(stage, ()), *map(question_id, questions)})
        return self.model_copy(update={"questions": self.questions | {stage: seen}})

    def warn_of_overlap(self, questions: Iterable[str], model: str | Path) -> None:
        ids = set(map(question_id, questions))
        for stage, seen in self.questions.items():
            if shared := ids.intersection(seen):
                note(f"warning: {model} saw {len(shared)} of these questions in its {stage} stage")

    def save(self, folder: Path) -> None:
        write_text(folder / CARD, self.model_dump_json(indent=1))


def read_card(model: str | Path) -> Card:
    """A model from elsewhere has an empty card."""
    path = Path(model) / CARD
    return validate(Card, read_json(path), str(path)) if path.is_file() else Card()


def pretrained(loader: Any, model: str | Path, **options: Any) -> Any:
    try:
        return loader.from_pretrained(str(model), **options)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().split("\n")[0]
        raise UserError(
            f"cannot load the model {model}; give a Hugging Face name or a checkpoint folder "
            f"({cause})"
        ) from error


def load_tokenizer(model: str | Path) -> Any:
    tokenizer = pretrained(AutoTokenizer, model)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of no files
        raise UserError(f"{model} has no tokenizer files")
    return tokenizer


def check_policy(model: str | Path) -> None:
    """Fails early, without fetching the weights."""
    config = pretrained(AutoConfig, model)
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or is_encoder(config):
        raise UserError(f"{model} cannot be a policy: it is not a causal language model")


def check_reward_backbone(model: str | Path) -> None:
    if type(pretrained(AutoConfig, model)) not in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        raise UserError(f"{model} cannot be given a reward head; choose another reward_model")


def is_encoder(config: Any) -> bool:
    """Whether a model reads in both directions."""
    return type(config) in MODEL_FOR_MASKED_LM_MAPPING or config.is_encoder_decoder


def as_input(model: str | Path) -> tuple[str | None, list[Path]]:
    """How a stage knows a model: one on the hub by its name, a folder by its contents."""
    return (None, [Path(model)]) if Path(model).is_dir() else (str(model), [])
