"""Finding each answer's question in a file of reference answers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from ..data.records import Answer, Question

# Symbols tell C++ from C# and 2+2 from 2-2. A hyphen between two words is only spelling.
_TOKEN = re.compile(r"\w+|[+#*/=<>^]|(?<![^\W\d]{2})-|-(?![^\W\d]{2})")


def find_golds(answers: Sequence[Answer], questions: Iterable[Question]) -> list[Question | None]:
    """Matches whatever the case and punctuation, and with or without ELI5's clean-up.

    That clean-up adds `Explain: ` and the post's body, so a title alone matches too, provided
    that only one question has it.
    """
    exact: dict[str, Question] = {}
    whole: dict[str, Question] = {}
    titled: dict[str, dict[str, Question]] = {}
    for question in questions:
        text = question.question
        exact.setdefault(text.strip(), question)
        whole.setdefault(_key(text), question)
        titled.setdefault(_title_key(text), {}).setdefault(_key(text), question)

    def find(text: str) -> Question | None:
        found = exact.get(text.strip()) or whole.get(_key(text)) or whole.get(_title_key(text))
        same_title = list(titled.get(_key(text), {}).values())
        return found or (same_title[0] if len(same_title) == 1 else None)

    return [find(answer.question) for answer in answers]


def _key(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).strip().removeprefix("Explain: ")
    return " ".join(_TOKEN.findall(plain.casefold().replace("−", "-"))) or plain


def _title_key(text: str) -> str:
    return _key(text.strip().partition("\n\n")[0])
