"""Keeping outside text from passing for a chat template's own markup."""

import re
from collections.abc import Iterable
from typing import Any

# A server's tokenizer is out of sight, and saved traces may train any model, so these shapes
# count whatever the model: <|im_end|>, <｜User｜>, <tool_call>, <end_of_turn>, </s>, [INST].
_USUAL = (
    r"<[|｜][^\s<>]+>",
    r"<[^\s<>]+[|｜]>",
    r"</?[a-z]+(?:[_:][a-z]+)+>",
    r"</?(?:s|bos|eos|think|tools|SYS)>",
    r"\[/?(?:INST|ARGS|THINK|[A-Z]+(?:_[A-Z]+)+)\]",
)


def control_pattern(added_tokens: Iterable[str] = ()) -> re.Pattern[str]:
    """Matches the first character of each control token, so that one cannot hide in another."""
    own = [re.escape(token) for token in sorted(added_tokens) if re.match(r"[<\[]\S", token)]
    return re.compile(rf"(?=[<\[])(?={'|'.join([*_USUAL, *own])}).")


def defused(value: Any, controls: re.Pattern[str]) -> Any:
    """A text, or JSON data, with a space in each control token."""
    if isinstance(value, str):
        return controls.sub(r"\g<0> ", value)
    if isinstance(value, list):
        return [defused(each, controls) for each in value]
    if isinstance(value, dict):
        return {defused(key, controls): defused(each, controls) for key, each in value.items()}
    return value
