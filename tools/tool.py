"""A tool: a name, a description, a schema for its arguments, and a function to run."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, overload

from pydantic import ValidationError, validate_call
from pydantic_core import to_json

from ..data.errors import UserError, describe
from .schemas import Schema, describe_function, problem

Arguments = dict[str, Any]

_NO_INPUT = ("", "none", "null", "n/a")  # what models write for a tool that needs nothing


class ToolError(Exception):
    """A call failed. The message goes back to the model, which may try again."""


@dataclass(frozen=True, eq=False)
class Tool:
    """Loops run tools through a `Toolbox`, which also enforces `read_only`."""

    name: str
    description: str
    parameters: Schema  # of an object
    function: Callable[..., Any] = field(repr=False)  # takes the arguments by name
    read_only: bool = False

    def check(self, arguments: Arguments) -> None:
        if not is_json(arguments):
            raise ToolError(f"Bad arguments for {self.name}: they are not valid JSON")
        if wrong := problem(self.parameters, arguments):
            raise ToolError(f"Bad arguments for {self.name}: {wrong}")

    def call(self, arguments: Arguments) -> str:
        """A result that is not a string is given as JSON.

        A `UserError` passes through: a missing model or an outage is nothing a model can mend.
        """
        self.check(arguments)
        try:
            result = self.function(**arguments)
            return result if isinstance(result, str) else to_json(result, fallback=str).decode()
        except (ToolError, UserError):
            raise
        except ValidationError as error:
            raise ToolError(f"{self.name} failed: {describe(error)}") from error
        except Exception as error:
            raise ToolError(f"{self.name} failed: {type(error).__name__}: {error}") from error

    def arguments_from_text(self, text: str) -> Arguments:
        """A JSON object, or where at most one parameter is required, that one's value alone."""
        properties = self.parameters.get("properties", {})
        required = self.parameters.get("required", [])
        text = text.strip()
        value = json_or_text(text)
        if isinstance(value, dict) and (len(required) != 1 or value.keys() & properties.keys()):
            return value
        if len(required) > 1:
            raise ToolError(f"{self.name} takes a JSON object with {', '.join(required)}.")
        if not required and (not properties or text.lower() in _NO_INPUT):
            return {}
        name = next(iter(required or properties))
        schema = properties.get(name, {})
        # `42` is a number for a parameter that takes one, and otherwise text.
        is_value = isinstance(value, str) or not problem(schema, value)
        return {name: value if is_value or problem(schema, text) else text}


@overload
def tool(
    function: Callable[..., Any], *, name: str | None = None, read_only: bool = False
) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, read_only: bool = False
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, *, name: str | None = None, read_only: bool = False
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """A typed function with a docstring, as a tool. Also `@tool` and `@tool(read_only=True)`.

    Unless it is declared `read_only`, it is taken to change things, and needs permission to run.
    """
    if function is None:
        return partial(tool, name=name, read_only=read_only)
    description, parameters = describe_function(function)
    # The schema judges the JSON; pydantic then makes the dates, enums and models of it.
    typed = validate_call(function)
    return Tool(name or function.__name__, description, parameters, typed, read_only)


def is_json(value: Any) -> bool:
    """Whether it can be sent and saved: no NaN, no lone surrogate, no endless nesting."""
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        to_json(value)  # which writes the records, and takes less depth
    except (TypeError, ValueError, RecursionError):
        return False
    return True


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text
