"""Reading a user's spec or prompt, which is small unless it is the wrong file."""

from pathlib import Path

from ..data.errors import UserError
from ..data.files import open_text

MAX_PROMPT_CHARS = 1_000_000


def read_short_text(path: Path, max_chars: int = MAX_PROMPT_CHARS) -> str:
    with open_text(path) as file:
        text = file.read(max_chars + 1)
    if len(text) > max_chars:
        raise UserError(f"{path}: longer than {max_chars:,} characters")
    return text
