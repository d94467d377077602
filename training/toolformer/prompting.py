"""Each tool's few-shot prompt, and the grammar that keeps its sampled calls well-formed."""

import json
from pathlib import Path

from ...data.errors import UserError
from ...tools.files import read_short_text
from ...tools.inline import INPUT, START
from .heuristics import NUMBER

PROMPTS = Path(__file__).parent / "prompts"
PAPER_TOOLS = sorted(path.stem for path in PROMPTS.glob("*.txt"))
QUOTED = r'/"[^\s"\[\]→][^\n"\[\]→]*"/'
MAX_SPAN_WORDS = 40  # how far back a translation's input may begin


def few_shot_prompt(tool: str, own: Path | None = None) -> str:
    """An instruction and pairs of `Input:` and `Output:` lines."""
    if own is None and tool not in PAPER_TOOLS:
        raise UserError(f"{tool} has no few-shot prompt; give one with --prompt {tool}=FILE")
    path = own or PROMPTS / f"{tool}.txt"
    prompt = read_short_text(path).strip()
    if not all(part in prompt for part in ("Input:", "Output:", f"{START}{tool}(")):
        raise UserError(f"{path}: expected `Input:` and `Output:` examples with [{tool}(…)] calls")
    return prompt


def annotation_prompt(few_shot: str, text: str) -> str:
    """P(x). The model then copies the text, and may start a call anywhere in it."""
    return f"{few_shot}\n\nInput: {text}\nOutput:"


def call_grammar(tool: str, before: str) -> str | None:
    """What may follow the start token, after the text `before`. None if no call makes sense.

    A model in use has only the text so far, so inputs are drawn from that alone.
    """
    rules = {"Calculator": _arithmetic, "MT": _span}.get(tool)
    fixed = {"Calendar": '""', "QA": QUOTED, "WikiSearch": QUOTED}.get(tool, f"/{INPUT}/")
    inner = rules(before) if rules else fixed
    return inner and f'start: CALL\nCALL: {json.dumps(tool)} "(" INPUT ")]"\nINPUT: {inner}'


def _arithmetic(before: str) -> str | None:
    """Two or three of the text's numbers, with operators between them."""
    numbers = " | ".join(map(json.dumps, dict.fromkeys(NUMBER.findall(before))))
    if not numbers:
        return None
    return (
        'PAIR (OP N)? | "(" PAIR ")" OP N | N OP "(" PAIR ")"\n'
        f'PAIR: N OP N\nOP: " + " | " - " | " * " | " / "\nN: {numbers}'
    )


def _span(before: str) -> str | None:
    """A run of the text's latest words."""
    words = [word for each in before.split() if (word := each.strip('"“”„«»()[],.:;'))]
    # In ASCII, since llguidance refuses a raw DEL in a string.
    quoted = [json.dumps(word) for word in words[-MAX_SPAN_WORDS:]]
    runs = [
        f"RUN{n}: {word}" + (f' (" " RUN{n + 1})?' if n + 1 < len(quoted) else "")
        for n, word in enumerate(quoted)
    ]
    return "\n".join([" | ".join(f"RUN{n}" for n in range(len(quoted))), *runs]) or None
