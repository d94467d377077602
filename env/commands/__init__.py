"""The browser's commands: the paper's, and those that `browser.commands` adds by name."""

from collections.abc import Iterable
from typing import TypeVar

from ...data.errors import UserError
from ...data.records import BrowserSettings
from ...data.runtime.registry import Registry
from .base import Command
from .paper import Back, Click, End, Find, Scroll, Search, Top
from .quote import Quote
from .think import Think

C = TypeVar("C", bound=Command | type[Command])

SEARCH, CLICK, QUOTE = Search(), Click(), Quote()
PAPER = (
    SEARCH,
    CLICK,
    Find(),
    QUOTE,
    Scroll("down"),
    Scroll("up"),
    Top(),
    Back(),
    End("answer", "once the quotes are enough; without a quote there is no answer"),
    End("nonsense", "the question makes no sense"),
    End("controversial", "the question should not be answered"),
)
NOT_FOUND = End("not_found", "the pages do not answer the question")


def _checked(command: Command | type[Command]) -> Command:
    made = command() if isinstance(command, type) else command
    name, words = getattr(made, "name", ""), getattr(made, "words", "")
    if not (name and words and words == " ".join(words.split())):
        raise UserError(f"{type(made).__name__} must set `name`, and `words` on one line")
    if any(name == each.name or words == each.words for each in (*PAPER, NOT_FOUND)):
        raise UserError(f"the command {name} has the name or the words of one of the paper's")
    return made


COMMANDS = Registry[Command]("command", "commands", {"think": Think()}, _checked)


def register_command(command: C) -> C:
    """Lets `browser.commands` name it. It takes a command, or decorates a class of one."""
    made = _checked(command)
    COMMANDS.add(made.name, made)
    return command


def commands_with(added: Iterable[str], not_found: bool) -> list[Command]:
    own = [COMMANDS[name] for name in dict.fromkeys(added)]
    if len({each.words for each in own}) < len(own):
        raise UserError(f"two of the commands {', '.join(added)} start with the same words")
    return [*PAPER, *[NOT_FOUND] * not_found, *own]


def commands_of(settings: BrowserSettings) -> list[Command]:
    return commands_with(settings.commands, settings.not_found)


def added_commands(settings: BrowserSettings) -> list[Command]:
    return [COMMANDS[name] for name in dict.fromkeys(settings.commands)]


def recognize(text: str, settings: BrowserSettings) -> tuple[Command, str] | None:
    """The command and its argument. The longest words win: "Search images" before "Search"."""
    text = text.strip()
    for command in sorted(commands_of(settings), key=lambda each: -len(each.words)):
        if (argument := command.parse(text)) is not None:
            return command, argument
    return None
