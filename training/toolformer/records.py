"""What annotation stores."""

import datetime

from pydantic import BaseModel, Field

from ...data.records import Record, Source
from ...tools.inline import write_call

TEXTS, TRIALS, REPORT = "texts.jsonl", "trials.jsonl", "report.json"


class Text(Record):
    text: str
    date: datetime.date | None = None  # the day it was written, which the Calendar takes as today


class Losses(BaseModel):
    """The filter's three weighted losses."""

    with_result: float
    without_call: float
    without_result: float | None = None  # left unmeasured where the other two already reject

    @property
    def gain(self) -> float:
        """L⁻ − L⁺: how much the result helps, against the better of the two baselines."""
        baselines = (self.without_call, self.without_result)
        return min(loss for loss in baselines if loss is not None) - self.with_result


class Call(BaseModel):
    tool: str
    input: str  # as it was written, with any quotation marks
    offset: int  # the character of the text before which it stands
    result: str | None = None
    error: str | None = None
    losses: Losses | None = None
    kept: bool = False

    @property
    def gain(self) -> float:
        return self.losses.gain if self.losses else float("-inf")

    def __str__(self) -> str:
        return write_call(self.tool, self.input, self.result or "")


class Trial(Record):
    """One tool, tried on one text."""

    tool: str
    text: str
    positions: int = 0
    sampled: int = 0
    parsed: int = 0
    calls: list[Call] = Field(default_factory=list)  # the distinct ones


class AnnotatedText(Record):
    text: str
    annotated: str  # the same, with its calls written in
    calls: list[Call]
    source: Source = "model"
