"""Finding the command, or the answer, in what a chat model wrote around it."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ...data.citations import normalize_markers
from ...data.text import citations, replace_in_prose, strip_citations, words
from ...env.commands.base import Command
from ...env.document import Document

MAX_REPLY_CHARS = 20_000
MAX_QUOTE_LINES = 40

_LABEL = re.compile(r"(?i)^\W*(?:next |my |final )?(?:command|action)(?: \d+)?[*_]*(?::|$)[*_\s]*")
_DECORATION = re.compile(r"^(?:\d+[.)]\s|[-*#>•`\s])+")
_LINK = re.compile(r"【\d+†([^†】]*)(?:†[^】]*)?】")
_QUOTE = re.compile(r"(?i)quote[*\s]*:[*\s]*(.*)")
_WRAPPERS = ('""', "''", "“”", "‘’", "<>", "[]", "()", "``", "**")
_BARE = {"top": "Top", "back": "Back", "go back": "Back"}
_SOURCE_LIST = re.compile(r"(?ims)^\W*(?:references|sources|citations)(?: used)?[*_]*(?::|$).*")


def find_command(reply: str, page: Document, added: Sequence[Command] = ()) -> str | None:
    """The command as the browser spells it. A labelled one beats a bare line, which beats prose."""
    lines = reply[:MAX_REPLY_CHARS].splitlines()
    for text, following in _candidates(lines):
        text = _unwrap(_DECORATION.sub("", text).rstrip("`* "))
        if command := next(filter(None, (_as_added(text, each) for each in added)), None):
            return command
        if quote := _QUOTE.fullmatch(text):
            return f"Quote: {_quoted(quote[1], following, page)}"
        if command := _spelled(text):
            return command
    return None


def _candidates(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """The first of each kind comes first: what follows it is a plan, or an imagined page."""
    for at, line in enumerate(lines):
        if label := _LABEL.match(line):
            rest = [line[label.end() :], *lines[at + 1 :]]
            while rest and not words(rest[0]):  # the command may be on a line below its label
                rest.pop(0)
            yield from ((first, rest[1:]) for first in rest[:1])
    for at, line in enumerate(lines):
        yield line, lines[at + 1 :]
    for line in lines:
        for marked in re.finditer(r"`([^`]+)`|\*\*([^*]+)\*\*|(?:Command|Action): (.+)", line):
            yield marked[marked.lastindex or 0], []


def _as_added(text: str, command: Command) -> str | None:
    """Its words may be in another case, or in bold."""
    start = re.match(rf"(?i){re.escape(command.words)}\**", text)
    argument = command.parse(command.words + text[start.end() :]) if start else None
    return None if argument is None else f"{command.words} {_unwrap(argument)}".rstrip()


def _spelled(text: str) -> str | None:
    plain = text.rstrip(".!").lower()
    if plain in _BARE:
        return _BARE[plain]
    if found := re.fullmatch(r"end\W*(answer|nonsense|controversial|not found)", plain):
        return f"End: {found[1].capitalize()}"
    if found := re.match(r"click(?:ed)?(?: on)?(?: link)?\W{1,4}([0-9]{1,9})\b", plain):
        return f"Clicked on link {found[1]}"
    if found := re.fullmatch(r"scroll(?:ed)? (down|up)\W*([1-9])?\W*", plain):
        return f"Scrolled {found[1]} {min(int(found[2] or 1), 3)}"
    if found := re.fullmatch(r"(?i)find(?: in page:?|:)\s*(.+)", text):
        return f"Find in page: {_unwrap(found[1])}"
    # "Search results show…" is a remark.
    if found := re.fullmatch(r"(?i)search(?! results?\b)(?: for\b)?(?:[*:\s]+|(?=\[))(.+)", text):
        return f"Search {_unwrap(found[1])}"
    return None


def _quoted(first: str, following: list[str], page: Document) -> str:
    """The longest reading that is on the page. Nothing is matched loosely: it must be there."""
    more = takewhile(str.strip, following[:MAX_QUOTE_LINES])
    lines = [first, *(line.lstrip("> ") for line in more)]
    for count in range(len(lines), 0, -1):
        text = _LINK.sub(r"\1", " ".join(" ".join(lines[:count]).split()))
        marked = re.match(r'["“](.+)["”]', text)
        inner = marked[1] if marked else _unwrap(text)
        trimmed = inner.strip(".… ")
        elided = re.sub(r"\s*\[?(?:\.\.\.|…).*?(?=\w)", "━", trimmed, count=1)
        for reading in (text, inner, trimmed, elided):
            if page.locate(reading):
                return reading
    return first or " ".join(lines)


def _unwrap(text: str) -> str:
    text = text.strip()
    while len(text) > 2 and text[0] + text[-1] in _WRAPPERS and text[-1] not in text[1:-1]:
        text = text[1:-1].strip()
    return text


def find_answer(reply: str, references: int) -> str:
    """Without a list of sources of the model's own, and without markers that cite nothing."""
    text = re.sub(r"(?i)^\W*answer[*_]*:[*_]*", "", _SOURCE_LIST.sub("", reply))
    text = re.sub(r"\[\d*$", "", text.replace("■", " "))  # a marker cut short
    while True:  # dropping one marker can form another
        text = normalize_markers(text, references)
        strays = [number for number in citations(text) if not 0 < number <= references]
        if not strays:
            return text.strip() if words(strip_citations(text)) else ""
        stray = re.compile(rf" ?\[{strays[0]}\](?!\[)|\[{strays[0]}\]")
        text = replace_in_prose(stray, lambda _: "", text)
