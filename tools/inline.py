"""How a call is written inside running text, and how it is run."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..data.files import read_json, validate
from ..data.records import Record
from .toolbox import Toolbox

START = " ["  # the paper's <API>. The vocabulary is unchanged, so this is an ordinary token
ARROW = "→"
CARD = "toolformer.json"  # in a fine-tuned model's folder
MAX_RESULT_CHARS = 300
# What may stand between a call's parentheses. Python and llguidance read it alike.
INPUT = rf"[^\n\[\]{ARROW}]*"


class ToolCard(Record):
    tools: list[str]  # those that the model has seen called


def learned_tools(model: str | Path) -> list[str]:
    path = Path(model) / CARD
    return validate(ToolCard, read_json(path), str(path)).tools if path.is_file() else []


def as_data(result: str) -> str:
    """A tool's result on one short line, unable to close its call or to spell another."""
    plain = result.replace("[", "(").replace("]", ")").replace(ARROW, "to").replace("->", "to")
    line = " ".join(plain.split())
    return line if len(line) <= MAX_RESULT_CHARS else line[: MAX_RESULT_CHARS - 1] + "…"


def write_call(tool: str, written_input: str, result: str) -> str:
    return f"[{tool}({written_input}) {ARROW}{BRACKETS.after_pause(result)}"


def run_call(toolbox: Toolbox, tool: str, written_input: str) -> str:
    """Raises `ToolError`. Several arguments, as in `add(1, 2)`, go to the parameters in order."""
    names = list(toolbox[tool].parameters.get("properties", {}))
    try:
        values = json.loads(f"[{written_input}]")
    except (ValueError, RecursionError):
        values = []
    if 1 < len(values) <= len(names):
        written_input = json.dumps(dict(zip(names, values, strict=False)))
    return toolbox.call_text(tool, written_input)


def _any_of(tools: Iterable[str]) -> str:
    """Not `re.escape`: llguidance also needs a slash escaped."""
    return "|".join(re.sub(r"[][(){}.*+?|^$/\\]", r"\\\g<0>", name) for name in tools)


@dataclass(frozen=True)
class Syntax:
    start: str | None  # the token that opens a call, if there is one
    pause: str  # a pattern for what follows the closing parenthesis
    end: str  # written after the result

    def pending_call(self, written: str, tools: Iterable[str]) -> tuple[str, str] | None:
        """The tool and its input, if `written` ends just where a result belongs."""
        opening = re.escape(self.start) if self.start else r"(?<!\w)"
        for found in re.finditer(rf"{opening}({_any_of(tools)})\(", written):
            rest = re.fullmatch(rf"({INPUT})\){self.pause}", written[found.end() :])
            # Without a marker, `f(1) + f(2) =` is a sum, and not a call with the input `1) + f(2`.
            if rest and (self.start or _is_balanced(rest[1])):
                return found[1], rest[1]
        return None

    def grammar(self, tools: Iterable[str]) -> str:
        """From the start token to the pause: a call to a tool that exists."""
        return rf"start: /({_any_of(tools)})\({INPUT}\){self.pause}/"

    def after_pause(self, result: str) -> str:
        return f" {as_data(result)}".rstrip() + self.end


def _is_balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return False
    return depth == 0


BRACKETS = Syntax(START, f" ?({ARROW}|->)", "]")  # Toolformer: [Calculator(1 + 2) → 3]
EQUALS = Syntax(None, " ?=", "")  # Guidance: add(1, 2) = 3
SYNTAXES = {"brackets": BRACKETS, "equals": EQUALS}
