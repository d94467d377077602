"""The calculator, against arithmetic on fractions that never sees the text."""

import operator
import re
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webgpt.tools import ToolError, calculator
from webgpt.tools.arithmetic import evaluate, two_decimals

CALCULATOR = calculator()
QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
SIGNS = {"+": operator.add, "-": operator.sub, "−": operator.sub}
SIGNS |= {"*": operator.mul, "×": operator.mul, "/": operator.truediv, "÷": operator.truediv}


def calculate(expression):
    return CALCULATOR.call({"expression": expression})


def number(digits, places, commas, percent):
    """A term is its text, its value (None after a division by zero) and how tightly it binds."""
    text = format(Decimal(digits).scaleb(-places), ",f" if commas else "f") + "%" * percent
    return text, Fraction(digits, 10**places * 100**percent), 3


def combined(left, sign, right, space):
    binds = 1 if sign in "+-−" else 2
    first = left[0] if left[2] >= binds else f"({left[0]})"
    second = right[0] if right[2] > binds else f"({right[0]})"
    value = None
    with suppress(ZeroDivisionError, TypeError):
        value = SIGNS[sign](left[1], right[1])
    return space.join([first, sign, second]), value, binds


digits = st.integers(-9, 9) | st.integers(-(10**9), 10**9)
terms = st.recursive(
    st.builds(number, digits, st.integers(0, 3), st.booleans(), st.booleans()),
    lambda term: st.builds(
        combined, term, st.sampled_from(list(SIGNS)), term, st.sampled_from(["", " "])
    ),
    max_leaves=6,
)


@QUICK
@given(terms)
def test_it_agrees_with_exact_arithmetic(term):
    text, value, _ = term
    if value is None:
        with pytest.raises(ToolError, match="Division by zero"):
            calculate(text)
        return
    assert evaluate(text) == value
    with localcontext(prec=300):
        exact = Decimal(value.numerator) / value.denominator
        assert Decimal(calculate(text)) == exact.quantize(Decimal("0.01"), ROUND_HALF_UP)


# Not `st.text()`, which takes seconds to build its tables of Unicode.
likely = st.lists(st.sampled_from("0123456789+-*/×÷%().,$= e^_٣²"), max_size=12)
anything = st.lists(st.integers(0, 0x10FFFF).map(chr))


@QUICK
@given((likely | anything).map("".join), st.integers(1, 120))
def test_any_text_gives_a_number_or_a_refusal(piece, times):
    # Called directly, since a tool would turn a crash into a ToolError.
    for text in (piece, piece * times, "*".join([piece] * times)):
        with suppress(ToolError):
            assert re.fullmatch(r"-?[0-9]{1,101}(\.[0-9]{2})?", two_decimals(evaluate(text)))


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("400 / 1400", "0.29"),
        ("27 + 4 * 2", "35"),
        ("10+12+33+(5*8)", "95"),
        ("658,893 / 11.4%", "5779763.16"),
        ("85 ÷ 23", "3.70"),
        ("2.675", "2.68"),
        ("-1 / 8", "-0.13"),
        ("-1 / 1000", "0.00"),
        ("$1,200.50 × 2 =", "2401"),
        ("9007199254740993 + 0.1 + 0.9", "9007199254740994"),
        ("-" * 998 + "1", "1"),
    ],
    ids=lambda text: text[:20],
)
def test_results(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1 / (2 - 2)", "Division by zero"),
        ("9**9**9**9", r"Unexpected '\*\*'"),
        ("1e999999999", "Unexpected 'e'"),
        ("__import__('os')", "Unexpected '_'"),
        ("1,23", "Unexpected ','"),
        ("0,125", "Unexpected ','"),
        ("1,2345", "Unexpected ','"),
        ("10 % 3", "Unexpected '3'"),
        ("(1 + 2", "incomplete"),
        ("", "incomplete"),
        ("9" * 101, "more than 100 digits"),
        ("*".join(["99999"] * 30), "more than 100 digits"),
        ("(" * 400 + "1" + ")" * 400, "nested"),
        ("1+" * 500 + "1", "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(expression, message):
    with pytest.raises(ToolError, match=message):
        calculate(expression)
