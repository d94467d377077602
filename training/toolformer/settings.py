"""Toolformer's settings. Those of sampling and of the filter default to the paper's."""

from pydantic import Field

from ...data.records import Settings
from ...data.runtime.checkpoints import RuntimeSettings
from ...policy.settings import HardwareSettings, TrainerSettings


class Thresholds(Settings):
    """One tool's. The comments give the paper's names."""

    min_start_probability: float = Field(default=0.05, ge=0, lt=1)  # τ_s
    positions: int = Field(default=5, ge=1)  # k
    samples: int = Field(default=5, ge=1)  # m
    min_gain: float = 1.0  # τ_f


# Few texts suit these tools, so the paper tries harder and asks for less.
RARELY_USEFUL = Thresholds(min_start_probability=0, positions=20, samples=10, min_gain=0.5)


class AnnotationSettings(Settings):
    heuristics: bool = True  # False tries every tool on every text
    grammar: bool = True  # keep sampled calls well-formed
    temperature: float = Field(default=1, gt=0)
    max_call_tokens: int = Field(default=32, ge=4)
    max_chars: int = Field(default=1000, ge=50)  # a longer text is split into passages
    batch_size: int = Field(default=16, ge=1)  # texts


class FineTuningSettings(TrainerSettings):
    max_texts_per_tool: int = Field(default=25_000, ge=1)


class ToolformerSettings(Settings):
    calculator: Thresholds = RARELY_USEFUL
    mt: Thresholds = RARELY_USEFUL
    calendar: Thresholds = Thresholds()
    qa: Thresholds = Thresholds()
    wikisearch: Thresholds = Thresholds()
    other: Thresholds = Thresholds()  # for tools that are not the paper's
    annotation: AnnotationSettings = AnnotationSettings()
    fine_tuning: FineTuningSettings = FineTuningSettings()
    hardware: HardwareSettings = HardwareSettings()
    runtime: RuntimeSettings = RuntimeSettings()
    seed: int = 0

    def thresholds(self, tool: str) -> Thresholds:
        found = dict(self).get(tool.lower())
        return found if isinstance(found, Thresholds) else self.other
