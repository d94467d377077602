"""The calculator's arithmetic. It reads its own small grammar, and never runs text as code.

sum     = product (("+" | "-") product)*
product = factor (("*" | "/") factor)*
factor  = ("+" | "-")* (number | "(" sum ")") ["%"]
"""

import re
from collections import deque
from fractions import Fraction

from .tool import ToolError

MAX_CHARS = 1000  # this also bounds the size of every exact fraction, and so the time
MAX_DEPTH = 50
MAX_DIGITS = 100  # before the point

_SIGNS = str.maketrans("×·÷−–", "**/--")
_NUMBER = re.compile(r"\$?(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)", re.ASCII)
_TOKEN = re.compile(rf"(?a:{_NUMBER.pattern})|\*\*|//|\S")
_HINT = "Use only numbers, + - * /, % and parentheses."


def evaluate(expression: str) -> Fraction:
    if len(expression) > MAX_CHARS:
        raise ToolError(f"The expression is longer than {MAX_CHARS} characters.")
    tokens = deque(_TOKEN.findall(expression.translate(_SIGNS).rstrip().removesuffix("=")))
    value = _sum(tokens, depth=0)
    if tokens:
        raise _unexpected(tokens[0])
    return value


def two_decimals(value: Fraction) -> str:
    """Halves round away from zero. Only a result that is exactly whole has no decimals."""
    if value.denominator == 1:
        return str(value)
    hundredths = int(abs(value) * 100 + Fraction(1, 2))
    sign = "-" if value < 0 and hundredths else ""
    return f"{sign}{hundredths // 100}.{hundredths % 100:02}"


def _sum(tokens: deque[str], depth: int) -> Fraction:
    value = _product(tokens, depth)
    while sign := _take(tokens, "+", "-"):
        term = _product(tokens, depth)
        value = _bounded(value + term if sign == "+" else value - term)
    return value


def _product(tokens: deque[str], depth: int) -> Fraction:
    value = _factor(tokens, depth)
    while sign := _take(tokens, "*", "/"):
        factor = _factor(tokens, depth)
        if sign == "/" and factor == 0:
            raise ToolError("Division by zero.")
        value = _bounded(value * factor if sign == "*" else value / factor)
    return value


def _factor(tokens: deque[str], depth: int) -> Fraction:
    is_negative = False
    while sign := _take(tokens, "+", "-"):
        is_negative ^= sign == "-"
    token = tokens.popleft() if tokens else ""
    if token == "(":
        if depth == MAX_DEPTH:
            raise ToolError(f"Parentheses are nested more than {MAX_DEPTH} deep.")
        value = _sum(tokens, depth + 1)
        if not _take(tokens, ")"):
            raise _unexpected(tokens[0] if tokens else "")
    elif _NUMBER.fullmatch(token):
        value = _bounded(Fraction(token.lstrip("$").replace(",", "")))
    else:
        raise _unexpected(token)
    if _take(tokens, "%"):
        value /= 100
    return -value if is_negative else value


def _take(tokens: deque[str], *wanted: str) -> str | None:
    return tokens.popleft() if tokens and tokens[0] in wanted else None


def _bounded(value: Fraction) -> Fraction:
    if abs(value) >= 10**MAX_DIGITS:
        raise ToolError(f"A number has more than {MAX_DIGITS} digits.")
    return value


def _unexpected(token: str) -> ToolError:
    found = f"Unexpected {token[:20]!r}." if token else "The expression is incomplete."
    return ToolError(f"{found} {_HINT}")
