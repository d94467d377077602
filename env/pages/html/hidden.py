"""Dropping what a person would not see, as far as that can be told without drawing the page."""

import re
from collections.abc import Iterator

from lxml.html import HtmlElement

from .tree import HEADINGS, IMAGE, Sizes, classes, clean, descend, measure, replace

_NEVER_TEXT = """script style template iframe object svg select datalist textarea input title
    noframes noembed audio video canvas rp rt""".split()  # noqa: SIM905
_LINE_NUMBERS = ".//*[@class='linenos' or @class='lineno']"  # a copy of the code leaves them out
_NOT_DRAWN = re.compile(r"(?<![\w-])(display\s*:\s*none|visibility\s*:\s*(hidden|collapse))", re.I)
_OUT_OF_SIGHT = re.compile(
    r"""(?<![\w-])( (left|top|text-indent)\s*:\s*-(\d{4}|999)
    | clip\s*:\s*rect\(\s*[01](px)?[\s,]+[01](px)?[\s,]+[01](px)?[\s,] )""",
    re.IGNORECASE | re.VERBOSE,
)
_ZERO = re.compile(
    r"(?<![\w-])(opacity|font-size|height|max-height)\s*:\s*0[.0]*[a-z%]*\s*(?:[;!]|$)"
)
_FOR_SCREEN_READERS = re.compile(
    r"sr-only|visually-?hidden|screen-?reader(-text|-only)?$|element-invisible|show-for-sr"
    r"|off-?screen$|assistive-text|a11y-hidden",
    re.IGNORECASE,
)
_HIDING_CLASSES = frozenset({"hidden", "hide", "d-none", "is-hidden", "u-hidden", "invisible"})
# `hidden md:block` and `d-none d-lg-flex` hide only on a small screen.
_SHOWN_WHEN_WIDE = re.compile(r"(sm|md|lg|xl)[:-](block|flex|inline|grid|table|visible)")
_OPENS_ON_A_CLICK = re.compile(r"accordion|collaps|tab-?(pane|content)", re.IGNORECASE)


def drop_hidden(tree: HtmlElement, body: HtmlElement) -> None:
    hidden_names = _hidden_by_sheets(tree)
    _name_icons(body)
    for element in [*body.iter(*_NEVER_TEXT), *body.xpath(_LINE_NUMBERS)]:
        replace(element)
    doubtful = []
    for element in descend(body):
        if _is_hidden(element):
            replace(element)
        elif _seems_hidden(element, hidden_names):
            doubtful.append(element)
    # A script often reveals these. One that holds most of the page is meant to be read.
    sizes = measure(body) if doubtful else {}
    unseen = [each for each in doubtful if _can_go(each, sizes)]
    for element in unseen:
        is_the_page = sizes[element].prose > max(200, sizes[body].prose / 2)
        if not is_the_page:
            replace(element)


def _name_icons(body: HtmlElement) -> None:
    """In a table, a drawn tick or cross is all that its cell says."""
    for icon in body.xpath(".//svg[ancestor::td]"):
        if label := clean(icon.get("aria-label") or icon.findtext("title") or ""):
            replace(icon)
            icon.tag = IMAGE
            icon.set("alt", label)


def _is_hidden(element: HtmlElement) -> bool:
    if element.get("hidden") not in (None, "until-found"):
        return True
    if element.tag == "dialog":
        return element.get("open") is None
    return bool(_NOT_DRAWN.search(element.get("style", "")))


def _seems_hidden(element: HtmlElement, hidden_names: set[str]) -> bool:
    if element.tag == "noscript" or _is_too_small(element):
        return True
    names = element.get("class", "")
    if not (
        element.get("aria-hidden") == "true"
        or f"#{element.get('id')}" in hidden_names
        or any(name in hidden_names for name in names.split())
        or _is_for_screen_readers(element)
    ):
        return False
    opens = _OPENS_ON_A_CLICK.search(f"{names} {element.get('role', '')}")
    return not (opens or _SHOWN_WHEN_WIDE.search(names))


def _is_too_small(element: HtmlElement) -> bool:
    style = element.get("style", "").lower()
    zeroed = _ZERO.findall(style) if style else ()
    return bool(style) and bool(
        _OUT_OF_SIGHT.search(style)
        or ("opacity" in zeroed and not re.search("trans|anim", style))  # else it fades in
        or ("font-size" in zeroed and len(element) == 0)  # else a child may set its own
        or (any("height" in each for each in zeroed) and "hidden" in style and "pad" not in style)
    )


def _is_for_screen_readers(element: HtmlElement | None) -> bool:
    return element is not None and any(map(_FOR_SCREEN_READERS.search, classes(element)))


def _can_go(element: HtmlElement, sizes: Sizes) -> bool:
    """Whether the page still says all that it shows without this element."""
    if element.get("aria-hidden") == "true":
        # It is drawn, and its neighbour reads it aloud: one of the two must stay.
        is_twin = any(map(_is_for_screen_readers, (element.getprevious(), element.getnext())))
        return not (is_twin or element.tag in HEADINGS)
    parent = element.getparent()
    names_an_icon = parent.tag == "a" and sizes[parent].text == sizes[element].text
    return not (names_an_icon and _is_for_screen_readers(element))


def _hidden_by_sheets(tree: HtmlElement) -> set[str]:
    """The classes and `#ids` that the page's style sheets hide, and that no rule shows again."""
    hidden, shown = set(_HIDING_CLASSES), set()
    for sheet in tree.iter("style"):
        is_for_screens = sheet.get("media", "").strip() in ("", "all", "screen")
        for selectors, declarations, depth in _display_rules(sheet.text or ""):
            hides = bool(_NOT_DRAWN.search(declarations))
            for selector in map(str.strip, selectors.split(",")):
                if not hides:
                    last = "".join(selector.split()[-1:])
                    shown.update(name.lstrip(".") for name in re.findall(r"[.#][\w-]+", last))
                elif is_for_screens and depth == 0 and re.fullmatch(r"[.#][\w-]+", selector):
                    hidden.add(selector.lstrip("."))
    return hidden - (shown - _HIDING_CLASSES)


def _display_rules(sheet: str) -> Iterator[tuple[str, str, int]]:
    """Selectors, declarations, and how many at-rules such as `@media` lie around them."""
    depth = 0
    for rule in re.sub(r"/\*.*?(\*/|\Z)", "", sheet, flags=re.DOTALL).split("}"):
        *heads, declarations = rule.split("{")
        depth = max(0, depth + len(heads) - 1)
        if heads and ("display" in declarations or "visibility" in declarations):
            yield heads[-1].rpartition(";")[2], declarations, depth
