"""Grammars under which a local model can only answer, or call a real tool as its schema says."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache

from llguidance import LLMatcher

from ...data.runtime.progress import note
from ..tool import Tool
from .react import text_parameter
from .template import Syntax

THOUGHT = r"/ [^\s][^\n\r]{0,400}/"  # bounded, or a small model may never get to its action
TEXT = r"/[^\s](?s:.*)/"
TEXT_INPUT = r"/ [^\s{][^\n\r]*/"
# One way to space JSON, so that the keys and punctuation are forced tokens.
JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Grammars:
    def __init__(self, syntax: Syntax, control_ids: dict[str, int]) -> None:
        self.syntax, self.control_ids = syntax, control_ids
        longest_first = sorted(control_ids, key=len, reverse=True)
        self._controls = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def react(self, tools: Sequence[Tool]) -> str:
        moves, rules = ['"Final Answer: " TEXT'], []
        for number, tool in enumerate(tools):
            action = _quoted(f"Action: {tool.name}\nAction Input:")
            moves.append(f'{action} " " arguments{number}')
            if text_parameter(tool):
                moves.append(f"{action} {TEXT_INPUT}")
            rules.append(f"arguments{number}: {_arguments(tool)}")
        step = f'"Thought:" {THOUGHT} "\\n" ({" | ".join(moves)}) {self._after_text()}'
        return self._grammar(step, rules)

    def functions(self, tools: Sequence[Tool]) -> str:
        answer = f"TEXT {self._after_text()}"
        syntax = self.syntax
        if not tools:  # nor may it begin as a call does, or a model spells one out all the same
            first = rf"/[^\s\x{{{ord(syntax.before_name[0]):x}}}](?s:.*)/"
            return self._grammar(f"{first} {self._after_text()}", [])
        if self._controls.match(syntax.before_name):
            lead, rules = f"TEXT? {self._literal(syntax.before_name)}", []
        else:
            # Text stops being free as soon as it spells the first line of a call.
            marker = self._controls.split(syntax.before_name)[0].splitlines()[0]
            lead = f"marked {self._literal(syntax.before_name.removeprefix(marker))}"
            rules = [f"marked[lazy]: TEXT? {_quoted(marker)}"]
        calls = [
            f"{self._literal(tool.name + syntax.before_arguments)} arguments{number}"
            for number, tool in enumerate(tools)
        ]
        rules += [f"arguments{number}: {_arguments(tool)}" for number, tool in enumerate(tools)]
        call = f"{lead} ({' | '.join(calls)}) {self._literal(syntax.after_arguments)}"
        return self._grammar(f"{answer} | {call}", rules)

    def _grammar(self, reply: str, rules: Sequence[str]) -> str:
        start = f"start: {self._literal(self.syntax.opening)} ({reply})"
        return "\n".join([start, f"TEXT: {TEXT}", *rules])

    def _after_text(self) -> str:
        """Some models end a turn with a token other than their end of sequence."""
        return f"({self._literal(self.syntax.after_text)})?" if self.syntax.after_text else ""

    def _literal(self, text: str) -> str:
        """A grammar names a control token by its id: a string would match only its spelling."""
        return " ".join(
            f"<[{self.control_ids[part]}]>" if part in self.control_ids else _quoted(part)
            for part in self._controls.split(text)
            if part
        )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@lru_cache(maxsize=256)
def _arguments(tool: Tool) -> str:
    """What llguidance cannot enforce is left to the check before the call."""
    options = {"x-guidance": JSON_STYLE | {"lenient": True, "coerce_one_of": True}}
    rule = f"%json {json.dumps({'additionalProperties': False} | tool.parameters | options)}"
    if not LLMatcher.validate_grammar(f"start: {rule}"):
        return rule
    note(f"warning: the schema of {tool.name} makes no grammar; its arguments are only checked")
    return f"%json {json.dumps({'type': 'object'} | options)}"
