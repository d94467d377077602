"""Functions as tools, and the toolbox's checks."""

import datetime
import os
import pty
import subprocess
import sys
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from webgpt.data import UserError
from webgpt.tools import Permissions, Toolbox, ToolError, calculator, calendar, tool


class Place(BaseModel):
    city: str
    near: "Place | None" = None


@tool(read_only=True)
def forecast(place: Place, day: datetime.date, unit: Literal["C", "F"] = "C") -> dict:
    """Gives the weather.

    Args:
        day: The day to
            look at.
    """
    return {"city": place.city, "weekday": day.weekday(), "unit": unit}


@tool(read_only=True)
def echo(text: str, times: int = 1) -> str:
    """Repeats a text."""
    return text * times


@tool(read_only=True)
def invert(number: int = 1) -> float:
    """Gives one over a number."""
    return 1 / number


@pytest.fixture
def deleting():
    deleted = []

    @tool
    def delete(item: int) -> None:
        """Deletes an item."""
        deleted.append(item)

    return delete, deleted


def test_a_signature_and_a_docstring_make_the_schema():
    assert (forecast.name, forecast.description) == ("forecast", "Gives the weather.")
    assert forecast.parameters["required"] == ["place", "day"]
    properties = forecast.parameters["properties"]
    assert properties["day"]["description"] == "The day to look at."
    assert properties["unit"]["enum"] == ["C", "F"]
    assert properties["place"]["required"] == ["city"]
    assert "$ref" not in str(forecast.parameters)


def test_the_function_gets_its_own_types_and_the_model_gets_json():
    result = forecast.call({"place": {"city": "Köln"}, "day": "2023-01-30"})
    assert result == '{"city":"Köln","weekday":0,"unit":"C"}'


def test_a_function_that_cannot_be_described_is_refused():
    def undocumented(text: str) -> str:
        return text

    def untyped(text):
        """Has no types."""

    async def waits(text: str):
        """Would give a coroutine for its result."""

    with pytest.raises(TypeError, match="async"):
        tool(waits)
    with pytest.raises(TypeError, match="docstring"):
        tool(undocumented)
    with pytest.raises(TypeError, match="with a type"):
        tool(untyped)


@pytest.mark.parametrize(
    ("which", "text", "arguments"),
    [
        (echo, " hello ", {"text": "hello"}),
        (echo, '"Who wrote it?"', {"text": "Who wrote it?"}),
        (echo, "42", {"text": "42"}),
        (echo, '{"text": "a", "times": 2}', {"text": "a", "times": 2}),
        (echo, '{"a": 1}', {"text": '{"a": 1}'}),
        (invert, "4", {"number": 4}),
        (invert, "", {}),
        (calendar(), "None", {}),
        (calendar(), "today", {}),
    ],
)
def test_arguments_from_text(which, text, arguments):
    assert which.arguments_from_text(text) == arguments


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("nothing", "", "no tool named 'nothing'. The tools are: forecast, echo, invert"),
        ("forecast", "Paris", "JSON object with place, day"),
        ("forecast", '{"place": {"city": "a"}, "day": "soon"}', "day: Input should be a valid"),
        ("echo", '{"text": "a", "times": "2"}', "times: '2' is not of type 'integer'"),
        ("echo", '{"text": "a", "loud": true}', "'loud' was unexpected"),
        ("echo", '{"text": "a", "times": NaN}', "not valid JSON"),
        ("invert", "0", "invert failed: ZeroDivisionError"),
    ],
)
def test_every_failure_is_a_message_for_the_model(name, text, message):
    with pytest.raises(ToolError, match=message):
        Toolbox([forecast, echo, invert]).call_text(name, text)


@pytest.mark.parametrize("text", ["9" * 400, "1e999", "NaN"], ids=lambda text: text[:5])
def test_a_number_that_the_validator_cannot_divide_is_a_bad_argument(text):
    @tool(read_only=True)
    def price(amount: Annotated[float, Field(multiple_of=0.01)]) -> None:
        """Takes whole cents."""

    with pytest.raises(ToolError, match="Bad arguments"):
        Toolbox([price]).call_text("price", text)


def test_a_users_mistake_is_not_blamed_on_the_model():
    @tool(read_only=True)
    def search() -> str:
        """Searches."""
        raise UserError("the service is down")

    with pytest.raises(UserError):
        Toolbox([search]).call("search", {})


def test_a_result_is_capped():
    result = Toolbox([echo]).call("echo", {"text": "ab", "times": 10_000})
    assert len(result) == 4000 and result.endswith("(cut)")


def test_a_result_holds_no_escape_codes():
    assert Toolbox([echo]).call("echo", {"text": "a\x1b[8m\r\n\tb"}) == "a[8m\n\tb"


def test_two_tools_cannot_share_a_name():
    with pytest.raises(UserError, match="two tools are named Calculator"):
        Toolbox([calculator(), calculator()])


@pytest.mark.parametrize(
    ("permissions", "runs"),
    [
        (Permissions(), False),
        (Permissions(allow=frozenset({"echo", "del", "*"})), False),
        (Permissions(allow="delete_draft"), False),
        (Permissions(allow="delete"), True),
        (Permissions(confirm=lambda tool, arguments: False), False),
        (Permissions(allow=frozenset({"delete"})), True),
        (Permissions(confirm=lambda tool, arguments: True), True),
    ],
)
def test_a_change_needs_permission(deleting, permissions, runs):
    delete, deleted = deleting
    toolbox = Toolbox([delete, echo], permissions)
    if runs:
        toolbox.call_text("delete", "3")
    else:
        with pytest.raises(ToolError, match="was not run"):
            toolbox.call_text("delete", "3")
    assert deleted == ([3] if runs else [])


def test_a_person_is_asked_about_each_valid_change_and_nothing_else(deleting):
    (delete, deleted), asked = deleting, []

    def confirm(tool, arguments):
        asked.append((tool.name, arguments))
        return len(asked) == 1

    toolbox = Toolbox([delete, echo], Permissions(confirm=confirm))
    toolbox.call("echo", {"text": "a"})
    toolbox.call("delete", {"item": 1})
    for arguments in ({"item": "all"}, {"item": 2}):
        with pytest.raises(ToolError):
            toolbox.call("delete", arguments)
    assert asked == [("delete", {"item": 1}), ("delete", {"item": 2})]
    assert deleted == [1]


@pytest.fixture
def tool_file(tmp_path):
    path = tmp_path / "mes outils é.py"
    path.write_text(
        "from pathlib import Path\nfrom webgpt.tools import tool\n"
        "@tool\ndef save(text: str) -> str:\n"
        '    """Saves a note."""\n'
        "    Path(__file__).with_name('note').write_text(text)\n"
        "    return 'saved'\n"
    )
    return path


def test_the_command_refuses_a_change_with_nobody_there(webgpt, tool_file):
    command = ("tools", "call", "save", "hello", "--tool", tool_file)
    assert "--allow save" in webgpt(*command, ok=False).stderr
    assert "no such tool" in webgpt(*command, "--allow", "safe", ok=False).stderr
    assert not tool_file.with_name("note").exists()
    assert webgpt(*command, "--allow", "save").stdout == "saved\n"
    assert tool_file.with_name("note").read_text() == "hello"


def test_a_file_of_tools_that_exits_is_no_success(webgpt, tool_file):
    tool_file.write_text("raise SystemExit")
    assert "SystemExit" in webgpt("tools", "list", "--tool", tool_file, ok=False).stderr


def test_the_command_asks_on_a_terminal_and_needs_no_torch(tool_file, starter_corpus):
    program = """
import sys
from pathlib import Path
from webgpt.cli.toolbox import open_toolbox
from webgpt.tools import ToolError
from webgpt.tools.builtin import BUILTIN_NAMES
import webgpt.tools.plugins
toolbox = open_toolbox([*BUILTIN_NAMES, sys.argv[1]], corpus=Path(sys.argv[2]))
toolbox.call_text("WikiSearch", "onions")
for text in ("first", "second\\x1b[2K"):
    try:
        print(toolbox.call_text("save", text))
    except ToolError as error:
        print(error)
print("torch" in sys.modules)
"""
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n\n")
    command = [sys.executable, "-c", program, tool_file, starter_corpus]
    done = subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert done.stdout == "saved\nsave was not run: the user declined.\nFalse\n", shown
    assert '"second\\u001b[2K"' in shown
    assert tool_file.with_name("note").read_text() == "first"
