"""Any tool as one of the browser's commands."""

import json
import re

from ..env.browser import Browser
from ..env.commands.base import Command, Outcome
from ..env.document import shorten
from ..env.reserved import one_line
from .builtin import calculator, calendar
from .tool import Tool, ToolError
from .toolbox import NO_CHANGES, Permissions, Toolbox

MAX_ECHO_CHARS = 200  # of the input, in the past actions


class ToolCommand(Command):
    """`NAME: input` calls the tool, and its result stays in the past actions.

    A result is not a reference: an answer can cite only pages. The episode records it, so a
    replay or the same call again does not run the tool.
    """

    def __init__(
        self, tool: Tool, permissions: Permissions = NO_CHANGES, max_result_chars: int = 400
    ) -> None:
        self.tool, self.toolbox = tool, Toolbox([tool], permissions, max_result_chars)
        parameters = list(tool.parameters.get("properties", {}))
        required = tool.parameters.get("required", [])
        self.name, self.help = re.sub(r"\W", "_", tool.name.lower()), one_line(tool.description)
        self.words = f"{tool.name}:" if parameters else tool.name
        is_object = len(required) > 1
        self.takes = (
            f"JSON with {', '.join(required)}" if is_object else [*required, *parameters, ""][0]
        )

    def run(self, browser: Browser, argument: str) -> Outcome:
        reply = json.loads(browser.once(f"{self.name} {argument}", lambda: self._call(argument)))
        asked = f"{self.words} {shorten(one_line(argument), MAX_ECHO_CHARS)}".rstrip()
        if "error" in reply:
            return Outcome(f"{asked} (failed: {one_line(reply['error'])})", reply["error"])
        return Outcome(f"{asked} → {one_line(reply['result'])}")

    def _call(self, argument: str) -> str:
        try:
            return json.dumps({"result": self.toolbox.call_text(self.tool.name, argument)})
        except ToolError as error:
            return json.dumps({"error": str(error)})


CALCULATOR, CALENDAR = ToolCommand(calculator()), ToolCommand(calendar())
