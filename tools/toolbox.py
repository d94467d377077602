"""The one door through which a loop runs a tool: arguments, then permission, then the call."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..data.errors import UserError
from .tool import Arguments, Tool, ToolError

MAX_RESULT_CHARS = 4000
CUT = "… (cut)"

# Escape codes could redraw the terminal on which a person confirms; surrogates break tokenizers.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Permissions:
    """Which tools may change things: those named in `allow`, and calls that a person confirms."""

    allow: frozenset[str] = frozenset()
    confirm: Callable[[Tool, Arguments], bool] | None = None  # None: nobody is there to ask

    def __post_init__(self) -> None:
        # `in` a bare string, "delete" would pass for "delete_draft". A list could grow later.
        names = [self.allow] if isinstance(self.allow, str) else self.allow
        object.__setattr__(self, "allow", frozenset(names))

    def check(self, tool: Tool, arguments: Arguments) -> None:
        if tool.read_only or tool.name in self.allow:
            return
        if self.confirm is None:
            raise Refused(f"{tool.name} was not run: it changes things, and nobody has allowed it.")
        if not self.confirm(tool, arguments):
            raise Refused(f"{tool.name} was not run: the user declined.")


class Refused(ToolError):
    """The call was well formed, but not permitted."""


NO_CHANGES = Permissions()


class Toolbox:
    """Its tools and permissions are fixed when it is made. A result is only ever text."""

    def __init__(
        self,
        tools: Sequence[Tool],
        permissions: Permissions = NO_CHANGES,
        max_result_chars: int = MAX_RESULT_CHARS,
    ) -> None:
        self._tools: dict[str, Tool] = {}
        self._permissions, self._max_chars = permissions, max_result_chars
        for tool in tools:
            if tool.name in self._tools:  # one would run under the other's permission
                raise UserError(f"two tools are named {tool.name}")
            self._tools[tool.name] = tool

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __getitem__(self, name: str) -> Tool:
        if name not in self._tools:
            known = ", ".join(self._tools) or "none"
            raise ToolError(f"There is no tool named {name[:80]!r}. The tools are: {known}.")
        return self._tools[name]

    def call(self, name: str, arguments: Arguments) -> str:
        """Raises `ToolError`: an unknown tool, bad arguments, a refusal, or the tool's failure."""
        tool = self[name]
        tool.check(arguments)  # nobody is asked about a call that could not run
        self._permissions.check(tool, arguments)
        try:
            return self._capped(tool.call(arguments))
        except ToolError as error:
            raise ToolError(self._capped(str(error))) from error

    def call_text(self, name: str, text: str) -> str:
        return self.call(name, self[name].arguments_from_text(text))

    def _capped(self, text: str) -> str:
        text = _UNPRINTABLE.sub("", text)
        return text if len(text) <= self._max_chars else text[: self._max_chars - len(CUT)] + CUT
