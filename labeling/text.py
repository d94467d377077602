"""Making outside text storable, and recognising it again."""

import hashlib
import json
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..data.splits import question_id

# Also the forms that other systems write: [1, 2], [1-3], [^1].
ANY_MARKER = re.compile(r" ?\[\^?\d+(?:\s*[,;–-]\s*\d+)*\]")


def storable(text: Any) -> Any:
    """PostgreSQL takes no NUL, and UTF-8 no half of a surrogate pair."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text) if isinstance(text, str) else text


ShortText = Annotated[str, Field(max_length=2_000), BeforeValidator(storable)]
LongText = Annotated[str, Field(max_length=20_000), BeforeValidator(storable)]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def answer_digest(question: str, answer: str) -> str:
    """The same for an answer that lost its citations or its spacing on the way back in."""
    return digest([question_id(question), ANY_MARKER.sub("", answer).split()])
