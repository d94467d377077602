"""Refusals that the pages treat in their own way. Any other `UserError` is shown as it is."""

from ..data.errors import UserError


class SignedOut(UserError):
    """No valid token."""


class Forbidden(UserError):
    """A valid token that does not allow this."""


class NotFound(UserError):
    """Also raised for someone else's work, so that its existence is not revealed."""


class Stale(UserError):
    """The task moved on since this tab loaded it."""
