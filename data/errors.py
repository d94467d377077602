"""The one error type that is shown to a user as a single line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause in one line."""


def describe(error: "ValidationError") -> str:
    """The first problem that pydantic found, as `field: what is wrong`."""
    first = error.errors()[0]
    field = ".".join(str(part) for part in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "model_type":  # pydantic would name our class
        message = "expected an object with named fields"
    return f"{field}: {message}" if field else message
