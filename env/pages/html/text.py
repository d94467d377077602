"""A simplified tree as text and links. html2text lays out the paragraphs, lists and code."""

import re
from collections.abc import Callable

import html2text
from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]
from lxml.html import HtmlElement

from ....data.records import Link
from ...reserved import swap_reserved
from .tree import BLOCKS, CELL_BREAK, DATA_TABLE, IMAGE, clean

MAX_LINK = 200  # characters, after which a link ends at the next block
MAX_ALT = 1500
MAX_LIST_DEPTH = 8

_LAID_OUT = frozenset({"ul", "ol", "li", "dl", "dt", "dd", "pre", "br"})
_STRUCK = frozenset({"del", "s", "strike"})
# Until the end, a link is `【number†words】`. The page's own text cannot hold these marks.
_MARKED_LINK = re.compile(r"【(\d+)†([^【】]*)】")
_CELL_BREAKS = re.compile(f" ?{CELL_BREAK}[ {CELL_BREAK}]*")

Resolver = Callable[[str], str | None]


def text_and_links(content: HtmlElement, resolve: Resolver) -> tuple[str, list[Link]]:
    """`resolve` gives the address that an `href` leads to, or None to leave it as plain words."""
    writer = _Writer(resolve)
    for event, element in etree.iterwalk(content, events=("start", "end")):
        if event == "start":
            writer.start(element)
            writer.write(element.text)
        else:
            writer.end(element)
            writer.write(element.tail if element is not content else "")
    text = "\n".join(line.rstrip() for line in writer.finish().split("\n"))
    return _unmark(re.sub(r"\n{3,}", "\n\n", text).strip("\n"), writer.targets)


class _Writer:
    """Hands html2text the blocks, and whole lines of plain text: no emphasis, and no escapes."""

    def __init__(self, resolve: Resolver) -> None:
        self.targets: list[str] = []
        self._resolve = resolve
        self._converter = html2text.HTML2Text(bodywidth=0)  # a fresh one: it keeps state
        self._converter.ul_item_mark = "-"
        self._line: list[str] = []
        self._anchor: HtmlElement | None = None
        self._link = ""  # the words of the open link so far
        self._lists = 0
        self._code = 0
        self._item: HtmlElement | None = None  # a list item that has no text yet
        self._number = 1  # its number, in an ordered list
        self._numbers: dict[HtmlElement, int] = {}  # the last of each list

    def start(self, element: HtmlElement) -> None:
        if element.tag == IMAGE:
            alt = " ".join(clean(element.get("alt", ""))[:MAX_ALT].split())
            alt = alt.replace("[", "(").replace("]", ")")
            self.write(f" [Image: {alt}] " if alt else " [Image] ")
        elif element.tag == "a":
            href = element.get("href")
            if href is not None and (target := self._resolve(href.strip())):
                self._close_link()
                if self._line and self._line[-1].endswith("】") and target != self.targets[-1]:
                    self.write(" ")  # a style sheet would part them
                self._anchor = element
                self.targets.append(target)
        else:
            self._tag(element, is_start=True)

    def end(self, element: HtmlElement) -> None:
        if element is self._anchor:
            if not self._link.strip():  # an icon
                self._link += clean(element.get("aria-label") or element.get("title") or "")
            self._close_link()
        elif element.tag != "br":
            self._tag(element, is_start=False)

    def write(self, text: str | None) -> None:
        if text and self._anchor is not None:
            self._link += text
            if len(self._link) > MAX_ALT:  # it was never closed
                self._close_link()
        elif text:
            self._line.append(text)

    def finish(self) -> str:
        self._flush()
        return self._converter.finish()

    def _tag(self, element: HtmlElement, is_start: bool) -> None:
        tag = element.tag
        if tag in _STRUCK and (element.text or len(element)):
            self.write("~~")
        if tag == "button":
            self.write(" ")
        if tag not in BLOCKS and tag not in ("br", DATA_TABLE):
            return
        if len(self._link) > MAX_LINK:
            self._close_link()
        if tag in ("ul", "ol"):
            self._lists += 1 if is_start else -1
        self._code += (tag == "pre") * (1 if is_start else -1)
        if self._anchor is not None and tag not in ("ul", "ol", "pre"):
            self.write(" ")  # a link around several blocks becomes one line
        elif self._code and tag != "pre":
            self.write("\n" if tag == "br" or not is_start else "")
        else:
            self._flush()
            self._lay_out(element, is_start)

    def _lay_out(self, element: HtmlElement, is_start: bool) -> None:
        tag = element.tag if element.tag in _LAID_OUT else "p"
        if tag != "br":
            self._converter.pbr()
        if tag in ("ul", "ol") and self._lists + (not is_start) > MAX_LIST_DEPTH:
            return
        if tag == "li":
            self._item = element if is_start else None  # an empty item gets no bullet
            if is_start:
                self._count(element)
        elif not (tag == "p" and self._lists) and not (tag == "br" and self._item is not None):
            self._converter.handle_tag(tag, {}, is_start)

    def _count(self, item: HtmlElement) -> None:
        """html2text only counts upwards, and knows nothing of an item's own `value`."""
        owner = next(item.iterancestors("ul", "ol"), None)
        if owner is None or owner.tag != "ol":
            return
        step = 1 if owner.get("reversed") is None else -1
        if owner not in self._numbers:
            first = 1 if step == 1 else len(owner.findall("li"))
            self._numbers[owner] = _number(owner.get("start"), first) - step
        self._number = self._numbers[owner] = _number(
            item.get("value"), self._numbers[owner] + step
        )

    def _close_link(self) -> None:
        if words := " ".join(self._link.replace(CELL_BREAK, " ").split()):
            before, after = " " * self._link[0].isspace(), " " * self._link[-1].isspace()
            self._line.append(f"{before}【{len(self.targets) - 1}†{words}】{after}")
        elif self._link:
            self._line.append(self._link)
        self._anchor, self._link = None, ""

    def _flush(self) -> None:
        line, self._line = "".join(self._line), []
        line = _CELL_BREAKS.sub(_semicolon, " ".join(line.split())) if CELL_BREAK in line else line
        if line.strip():
            if self._item is not None:
                if self._converter.list:
                    self._converter.list[-1].num = self._number - 1
                self._converter.handle_tag("li", {}, True)
                self._item = None
            line = line if self._converter.pre else line.strip()
            self._converter.handle_data(line, entity_char=True)  # which skips the escapes


def _number(value: str | None, default: int) -> int:
    return int(value) if value and value.isdecimal() and len(value) < 10 else default


def _semicolon(found: re.Match[str]) -> str:
    """Between two lines of a cell, unless there is punctuation there already."""
    start, end = found.span()
    before, after = found.string[start - 1 : start], found.string[end : end + 1]
    return " " if before in "|,;:.]" or after in "|([" else "; "


def _unmark(marked: str, targets: list[str]) -> tuple[str, list[Link]]:
    text, *rest = _MARKED_LINK.split(marked)
    parts, length, links = [text], len(text), []
    for number, words, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        links.append(Link(url=targets[int(number)], start=length, end=length + len(words)))
        parts += words, after
        length += len(words) + len(after)
    return swap_reserved("".join(parts)), links
