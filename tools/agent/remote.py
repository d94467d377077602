"""An agent's model on an OpenAI-compatible server."""

import json
from typing import Any

from ...policy.remote.client import RemoteModel
from ..markup import control_pattern, defused
from . import functions, react
from .models import Request, unless_cut
from .trace import Call, Message, Step


class RemoteAgentModel:
    def __init__(self, server: RemoteModel) -> None:
        self.server, self.name = server, server.system
        self.controls = control_pattern()

    def next_steps(self, request: Request) -> list[Step]:
        if len(request.chats) == 1:  # Ctrl-C would have to wait for a thread
            return [self._step(request.chats[0], request)]
        rows = range(len(request.chats))
        steps = dict(self.server.map(lambda row: self._step(request.chats[row], request), rows))
        return [steps[row] for row in rows]

    def _step(self, chat: list[Message], request: Request) -> Step:
        settings = request.settings
        options: dict[str, Any] = {}
        if settings.form == "react":
            options["stop"] = [react.STOP]
        elif request.tools:
            options["tools"] = defused(functions.schemas(request.tools), self.controls)
            if request.must_answer:
                options["tool_choice"] = "none"
        sent = [_for_the_api(message) for message in chat]
        reply = self.server.reply(sent, settings.max_tokens, settings.temperature, **options)
        if settings.form == "react":
            return unless_cut(react.parse(reply.text), reply.is_cut)
        calls = [
            Call(name=name, arguments=functions.read_arguments(text)) for name, text in reply.calls
        ]
        return unless_cut(functions.step(reply.text, calls), reply.is_cut)


def _for_the_api(message: Message) -> Message:
    """The API takes arguments as JSON text, and knows a result by its id alone."""
    if message["role"] == "tool":
        return {key: value for key, value in message.items() if key != "name"}
    if "tool_calls" not in message:
        return message
    calls = []
    for call in message["tool_calls"]:
        arguments = json.dumps(call["function"]["arguments"], ensure_ascii=False)
        calls.append(call | {"function": call["function"] | {"arguments": arguments}})
    return message | {"tool_calls": calls}
