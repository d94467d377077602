"""Worked examples, shown before the question. A small model seldom calls a tool without them."""

from collections.abc import Sequence

from ..toolbox import Toolbox
from .trace import Call, Form, Step, Trace

# A question, a thought, the calculator's input and its result.
_SUMS = (
    (
        "A shelf held 214 books. Ana took 37 of them and 6 maps. How many books are left?",
        "The books left are the 214 books minus the 37 taken.",
        "214 - 37",
        "177",
    ),
    ("What is 84 / (9 - 2) + 13?", "I copy the arithmetic.", "84 / (9 - 2) + 13", "25"),
    (
        "Each crate holds 16 melons. How many melons are in 23 crates?",
        "The melons are 23 crates times 16 in each.",
        "23 * 16",
        "368",
    ),
)


def calculator_examples(form: Form) -> list[Trace]:
    examples = []
    for question, thought, expression, result in _SUMS:
        call = Call(name="Calculator", arguments={"expression": expression}, result=result)
        # Shown words before a function call, a small model often goes on to answer without one.
        first = Step(thought=thought if form == "react" else "", calls=[call])
        last = Step(thought=f"It gave {result}.", answer=result)
        examples.append(Trace(question=question, answer=result, steps=[first, last], form=form))
    return examples


def usable(examples: Sequence[Trace], toolbox: Toolbox) -> list[Trace]:
    """Those that end in an answer, and call only tools that are here."""
    return [
        example
        for example in examples
        if example.steps
        and example.steps[-1].answer
        and all(call.name in toolbox for step in example.steps for call in step.calls)
    ]
