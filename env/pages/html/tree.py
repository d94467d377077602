"""Parsing HTML within limits, and the few operations on its tree that every later step needs."""

import re
from collections.abc import Iterator, Sized
from typing import NamedTuple

import lxml.html
from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]
from lxml.html import HtmlElement

from ...reserved import swap_reserved
from ...web import PageError

MAX_ELEMENTS = 200_000
MAX_ATTRIBUTES = 500  # of one element; lxml takes quadratic time over them

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
BLOCKS = HEADINGS | frozenset(
    """address article aside blockquote body caption center dd details dialog div dl dt fieldset
    figcaption figure footer form header hgroup hr legend li main menu nav ol p pre section summary
    table tbody td tfoot th thead tr ul""".split()  # noqa: SIM905
)
_HEAD_PARTS = frozenset(
    {"base", "link", "meta", "noscript", "script", "style", "template", "title"}
)
# Tags of our own. An image's description is an attribute, so that it never counts as text.
IMAGE, DATA_TABLE = "img", "data-table"
CELL_BREAK = "━"  # where a line ended within a cell; `clean` keeps it out of the page's own text

_UNSEEN = re.compile(
    "[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\ufffe\uffff\U000e0000-\U000e007f]"
)
_NOT_PLAIN = re.compile("[^\n\t -~\xae-\u1fff\u2010-\u201f]")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Size(NamedTuple):
    """In bytes of UTF-8, which weighs a Chinese character about like the letters it stands for."""

    text: int
    linked: int  # the part of the text that is in links
    links: int
    paragraphs: int  # the part that is in paragraphs of some length, or in code and tables

    @property
    def prose(self) -> int:
        return self.text - self.linked

    @property
    def link_density(self) -> float:
        return self.linked / max(1, self.text)


Sizes = dict[HtmlElement, Size]


class _Census:
    """A parser's target that builds nothing, and stops at a page too costly to build."""

    def __init__(self) -> None:
        self._elements = 0

    def start(self, tag: str, attributes: Sized) -> None:
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise PageError(f"This page has more than {MAX_ELEMENTS:,} elements.")
        if len(attributes) > MAX_ATTRIBUTES:
            raise PageError(f"This page has a tag with more than {MAX_ATTRIBUTES} attributes.")

    def close(self) -> None:
        pass


def parse(html: str) -> HtmlElement:
    # XHTML may close these in place, where HTML would read the rest of the page as their content.
    html = re.sub(r"<(script|style|title|textarea|iframe)\b[^<>]*/>", "", html, flags=re.I)
    # Browsers read on after these, and lxml does not.
    html = re.sub(r"</(body|html)\s*>", "", html, flags=re.I)
    content = html.encode(errors="replace")
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    # One class for all elements: choosing among lxml.html's own costs a Python call for each.
    parser.set_element_class_lookup(etree.ElementDefaultClassLookup(element=HtmlElement))
    try:
        etree.fromstring(content, etree.HTMLParser(encoding="utf-8", target=_Census()))
        tree = lxml.html.document_fromstring(content, parser)
    except (etree.ParserError, etree.XMLSyntaxError):  # nothing but whitespace
        return lxml.html.document_fromstring("<html><body></body></html>")
    if any("depth" in problem.message for problem in parser.error_log):
        raise PageError("This page is nested too deeply to read.")  # lxml drops the rest of it
    if any(problem.type_name == "ERR_RESOURCE_LIMIT" for problem in parser.error_log):
        raise PageError("This page has a part that is larger than 10 MB.")
    _start_body(tree)
    return tree


def _start_body(tree: HtmlElement) -> None:
    """`<body>` may be left out. lxml then takes `main`, `nav` and the like for part of the head."""
    strays = [each for each in tree.iterfind("head/*") if each.tag not in _HEAD_PARTS]
    if not any(map(text_of, strays)):
        return
    if (body := tree.find("body")) is None:
        tree.append(body := lxml.html.Element("body"))
    strays[-1].tail, body.text = clean((strays[-1].tail or "") + (body.text or "")), None
    body[:0] = strays


def clean(text: str) -> str:
    """Without the browser's own marks, or characters that take up no room."""
    if not _NOT_PLAIN.search(text):
        return text
    return _UNSEEN.sub("", swap_reserved(text)).replace("\xa0", " ")


def clean_tree(root: HtmlElement) -> None:
    for element in root.iter():
        if (text := element.text) and _NOT_PLAIN.search(text):
            element.text = clean(text)
        if (tail := element.tail) and _NOT_PLAIN.search(tail):
            element.tail = clean(tail)


def descend(root: HtmlElement) -> Iterator[HtmlElement]:
    """What lies under `root`, in order. The caller may drop an element, which skips its parts."""
    stack = list(reversed(root))
    while stack:
        element = stack.pop()
        yield element
        stack.extend(reversed(element))


def within(root: HtmlElement, *tags: str) -> set[HtmlElement]:
    """The elements with these tags, and all that they hold."""
    found: set[HtmlElement] = set()
    for element in root.iter(*tags):
        if element not in found:
            found.update(element.iter())
    return found


def text_of(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


def replace(element: HtmlElement, text: str = "") -> None:
    """Put `text` in an element's place. Removing it instead would copy its neighbours' text."""
    element.clear(keep_tail=True)
    element.tag, element.text = "span", text or None


def drop(element: HtmlElement) -> None:
    """A block still parts the text before it from the text after it."""
    is_block = element.tag in BLOCKS
    replace(element)
    if is_block:
        element.tag = "hr"


def classes(element: HtmlElement) -> list[str]:
    return element.get("class", "").split()


def name_words(names: str) -> str:
    """`postMeta side_bar` gives `post-meta side-bar`."""
    return " ".join("-".join(_NAME_PART.findall(name)) for name in names.split()).lower()


def measure(root: HtmlElement) -> Sizes:
    """Every element's size, in one pass; asking each for its text would take one for each level."""
    sizes: Sizes = {}
    for element in reversed(list(root.iter())):
        text, linked, links, paragraphs = weigh(element.text), 0, 0, 0
        for child in element:
            size = sizes[child]
            text += size.text + weigh(child.tail)
            linked += size.linked
            links += size.links
            paragraphs += size.paragraphs
        tag = element.tag
        if tag == "a" and element.get("href") is not None:
            linked, links, paragraphs = text, 1, 0
        elif tag in ("p", "li", "dd", "pre", DATA_TABLE) and text - linked > max(80, linked):
            paragraphs = paragraphs or text
        sizes[element] = Size(text, linked, links, paragraphs)
    return sizes


def weigh(text: str | None) -> int:
    return len(" ".join(text.split()).encode()) if text else 0
