"""What an agent did: its steps, and the same steps as a chat to train on."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from ...data.records import Record, Source

Form = Literal["react", "functions"]
Message = dict[str, Any]

SILENCE = "(nothing)"  # stands for an empty reply, which some servers refuse in a history


class Call(BaseModel):
    name: str
    arguments: dict[str, Any] | str  # text as the model wrote it, until it is read as arguments
    id: str = ""
    result: str = ""
    failed: bool = False  # then `result` says why


class Step(BaseModel):
    """One reply of the model. It has calls, an answer or an error."""

    thought: str = ""
    calls: list[Call] = []
    answer: str = ""
    error: str = ""  # why the reply could not be used, as the model is told


class Trace(Record):
    """`messages` and `tools` are the columns that TRL's `SFTTrainer` reads."""

    question: str
    answer: str = ""
    steps: list[Step] = Field(default_factory=list)
    stop_reason: Literal["answer", "step_limit", "context_limit"] = "answer"
    form: Form = "react"
    source: Source = "model"
    system: str = ""  # the model's name
    messages: list[Message] = Field(default_factory=list)
    tools: str = "[]"  # JSON text, since the schemas of different tools do not fit one column
