"""How many calls got through each step, with examples."""

from collections.abc import Sequence

from pydantic import BaseModel

from ...data.records import Record
from .annotation import insert_calls
from .records import Call, Trial

EXAMPLES = 3


class Example(BaseModel):
    text: str  # with the call written in
    gain: float


class ToolReport(BaseModel):
    texts: int  # those that the tool's heuristic chose
    positions: int
    sampled: int
    parsed: int
    distinct: int
    run: int  # gave a result
    kept: int
    texts_kept: int
    kept_examples: list[Example]  # from the greatest gain to the least
    rejected_examples: list[Example]


class Report(Record):
    annotator: str
    texts: int
    annotated_texts: int
    tools: dict[str, ToolReport]


def report_tool(trials: Sequence[Trial]) -> ToolReport:
    calls = [(trial.text, call) for trial in trials for call in trial.calls]
    return ToolReport(
        texts=len(trials),
        positions=sum(trial.positions for trial in trials),
        sampled=sum(trial.sampled for trial in trials),
        parsed=sum(trial.parsed for trial in trials),
        distinct=len(calls),
        run=sum(call.result is not None for _, call in calls),
        kept=sum(call.kept for _, call in calls),
        texts_kept=len({text for text, call in calls if call.kept}),
        kept_examples=_examples([pair for pair in calls if pair[1].kept]),
        rejected_examples=_examples([(t, c) for t, c in calls if c.losses and not c.kept]),
    )


def _examples(calls: list[tuple[str, Call]]) -> list[Example]:
    """Evenly spaced by gain, since the best alone would flatter the filter."""
    ranked = sorted(calls, key=lambda pair: -pair[1].gain)
    places = {step * (len(ranked) - 1) // (EXAMPLES - 1) for step in range(EXAMPLES)}
    return [
        Example(text=insert_calls(text, [call]), gain=round(call.gain, 3))
        for place, (text, call) in enumerate(ranked)
        if place in places
    ]
