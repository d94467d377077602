"""A local model's chat template: giving it tool calling, and learning how it writes a call."""

import json
import re
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

from ...data.errors import UserError
from . import functions
from .trace import Call, Message, Step

# For a base model, which has no template.
PLAIN = r"""
{{- bos_token or '' }}
{%- for message in messages %}
    {{- message.role | capitalize + ':\n' + message.content }}
    {{- (eos_token if message.role == 'assistant' else '') + '\n\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ 'Assistant:\n' }}{% endif %}"""

# Goes before a model's own template, and rewrites tools, calls and results as plain messages.
# The model thus keeps the turn markers that it was trained with, whatever its family.
TOOL_CALLING = r"""
{%- set chat = namespace(plain=[], text='') %}
{%- if tools %}
    {%- set chat.text = 'You can call these functions:\n<tools>\n' %}
    {%- for tool in tools %}
        {%- set chat.text = chat.text + tool.function | tojson + '\n' %}
    {%- endfor %}
    {%- set chat.text = chat.text + '</tools>\nTo call one, write:\n<tool_call>\n'
        + '{"name": "its name", "arguments": {...}}\n</tool_call>\n\n' %}
{%- endif %}
{%- for message in messages %}
    {%- if message.role == 'tool' %}
        {%- set chat.text = chat.text + '<tool_response>\n' + message.content
            + '\n</tool_response>\n' %}
    {%- else %}
        {%- set chat.text = chat.text + (message.content or '') %}
    {%- endif %}
    {%- for call in message.tool_calls or [] %}
        {%- set chat.text = chat.text + '\n<tool_call>\n{"name": ' + call.function.name | tojson
            + ', "arguments": ' + call.function.arguments | tojson + '}\n</tool_call>' %}
    {%- endfor %}
    {%- if message.role != 'tool' or loop.last or loop.nextitem.role != 'tool' %}
        {%- set role = 'user' if message.role == 'tool' else message.role %}
        {%- set chat.plain = chat.plain + [{'role': role, 'content': chat.text | trim}] %}
        {%- set chat.text = '' %}
    {%- endif %}
{%- endfor %}
{%- set messages = chat.plain %}
{%- set tools = none %}
"""

_NAME, _ARGUMENTS, _TEXT = "probe_name", {"probe_key": "probe_value"}, "probe text"
_PARAMETERS = {"type": "object", "properties": {"other": {"type": "string", "description": "Any."}}}
_TOOLS = [
    {
        "type": "function",
        "function": {"name": _NAME, "description": "probe purpose", "parameters": _PARAMETERS},
    }
]


@dataclass(frozen=True)
class Syntax:
    """What a template writes around the parts of a reply, without the end-of-sequence token."""

    opening: str  # of every reply
    after_text: str
    before_name: str
    before_arguments: str
    after_arguments: str

    def text(self, reply: str) -> str:
        return reply.removeprefix(self.opening).removesuffix(self.after_text)

    def parse(self, reply: str) -> Step:
        """For function calling. A local model makes one call a step."""
        thought, is_call, rest = reply.removeprefix(self.opening).partition(self.before_name)
        if not is_call:
            return functions.step(self.text(reply), [])
        name, _, rest = rest.partition(self.before_arguments)
        arguments = functions.read_arguments(rest.removesuffix(self.after_arguments))
        return functions.step(thought, [Call(name=name, arguments=arguments)])


def add_tool_calling(tokenizer: Any) -> Syntax:
    """Leaves alone a template that writes calls as JSON, and adds that to any other."""
    if not tokenizer.chat_template:
        tokenizer.chat_template = PLAIN
    if syntax := _probe(tokenizer):
        return syntax
    tokenizer.chat_template = TOOL_CALLING + tokenizer.get_chat_template()
    if syntax := _probe(tokenizer):
        return syntax
    raise UserError(f"the chat template of {tokenizer.name_or_path} cannot be used for an agent")


def render(tokenizer: Any, chat: list[Message], tools: list[Any], is_prompt: bool = True) -> str:
    return tokenizer.apply_chat_template(
        chat,
        tools=tools or None,
        add_generation_prompt=is_prompt,
        tokenize=False,
        enable_thinking=False,  # the grammar leaves no room for it
    )


def _probe(tokenizer: Any) -> Syntax | None:
    """Renders a made-up exchange, and looks where its parts went."""
    call = Call(name=_NAME, arguments=_ARGUMENTS, id="call00001", result="probe result")
    called = functions.messages("Why?", [Step(calls=[call])], [])
    answered = functions.messages("Why?", [Step(answer=_TEXT)], [])
    try:
        prompt, after_result = (render(tokenizer, chat, _TOOLS) for chat in (called[:1], called))
        turns = [render(tokenizer, chat, _TOOLS, False) for chat in (answered, called[:2])]
    except (TemplateError, TypeError):
        return None
    if "probe purpose" not in prompt or call.result not in after_result:
        return None
    text, calling = (_reply(turn, prompt, tokenizer.eos_token) for turn in turns)
    opening, has_text, after_text = text.partition(_TEXT)
    arguments = re.escape(json.dumps(_ARGUMENTS)).replace(r"\ ", " ?")
    parts = re.fullmatch(rf"(?s){re.escape(opening)}\s*(\S.*?){_NAME}(.+){arguments}(.*)", calling)
    return Syntax(opening, after_text, *parts.groups()) if has_text and parts else None


def _reply(turn: str, prompt: str, end: str) -> str:
    """What the model itself would have to write, or nothing if that cannot be told."""
    if turn.startswith(prompt):
        return turn.removeprefix(prompt).partition(end)[0].strip()
    # DeepSeek's prompt opens a thought that its finished turns leave out.
    start, thinks, _ = prompt.rpartition("<think>")
    return f"</think>\n\n{_reply(turn, start, end)}" if thinks else ""
