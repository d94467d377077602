"""What lies within an article without being part of it: other stories, labels, calls to action."""

import re
from itertools import islice

from lxml.html import HtmlElement

from ...web import domain
from .tree import BLOCKS, DATA_TABLE, HEADINGS, IMAGE, Size, Sizes, descend, drop, text_of

MAX_LINE = 300  # a longer paragraph is never an aside

_LISTS_SOURCES = re.compile(
    r"see also|references|sources?|notes|further reading|external links|bibliography|downloads?"
    r"|resources|links|(table of )?contents",
    re.IGNORECASE,
)
_POINTS_AWAY = re.compile(
    r"""\W*( (read|see|watch)\ (more|also|next)\b | also\ (read|see)\b | more\ (from|on)\b
    | (related|recommended|read|watch|more|also|tags?)
      (\ (articles?|stor(y|ies)|posts?|links?|reading|coverage|content|videos?))?\s*([:|»>]|$)
    | don.t\ miss\b | you\ (may|might)\ (also\ )?like | click\ here | sign\ up | subscribe\b
    | follow\ (us\b|@|.{,40}\ on\ (twitter|facebook|instagram)) | share\ (this|on)\b | like\ us\b
    | filed\ under | posted\ in\b | download\ (the|our)\b.{,30}\ app\b )""",
    re.IGNORECASE | re.VERBOSE,
)
_LABEL = re.compile(
    r"\W*(advertisements?|ad|sponsored|anzeige|publicidade?|publicité|loading|share|tweet|print"
    r"|(\d+ )?comments?|(story|article) continues( below| after).{,20}|continue reading.{,20})\W*",
    re.IGNORECASE,
)
_BYLINE = re.compile(
    r"((By|BY|Written by) [A-Z]|(Posted|Published|Updated|Last updated)\b.{,20}\d)[^!?]{,90}[^.!?:]"
)
_SHARES = re.compile(r"share|intent/|pin/create|=https?(:|%3A)|^(mailto|whatsapp|javascript):")


def drop_asides(article: HtmlElement, sizes: Sizes, url: str, is_story: bool) -> None:
    """In a story, links to the same site are promotion. Elsewhere they are the way onward."""
    heading = line = ""
    has_begun = False
    for element in descend(article):
        if element.tag not in BLOCKS:
            continue
        size = sizes[element]
        is_line = element.tag in HEADINGS or element.tag in ("p", "li")
        text = text_of(element) if is_line and 0 < size.text < MAX_LINE else ""
        heading = text if element.tag in HEADINGS else heading
        has_begun |= element.tag == "p" and size.paragraphs > 0
        if _LISTS_SOURCES.fullmatch(heading.strip(": ")):
            continue
        if has_begun and element.tag in HEADINGS and _BYLINE.fullmatch(text):  # "By Train"
            continue
        is_promoted = is_story or (
            _POINTS_AWAY.match(line) and not _LISTS_SOURCES.fullmatch(line.strip(": "))
        )
        if (
            (is_story and _is_passing_line(element, text, size))
            or (is_promoted and _is_other_stories(element, sizes, url))
            or _is_stray_caption(element, sizes)
        ):
            drop(element)
        line = text if is_line else line
    if is_story:
        _drop_idle_headings(article)


def _is_passing_line(element: HtmlElement, text: str, size: Size) -> bool:
    """A byline, a label such as "Advertisement", or a line that sends the reader elsewhere."""
    if _POINTS_AWAY.match(text) and (size.links or size.text < 40):
        return True
    return element.tag != "li" and bool(_LABEL.fullmatch(text) or _BYLINE.fullmatch(text))


def _is_other_stories(element: HtmlElement, sizes: Sizes, url: str) -> bool:
    size = sizes[element]
    if element.tag in HEADINGS or element.tag in ("li", "dt", "dd", "pre", "blockquote"):
        return False
    if size.paragraphs or size.link_density < (0.75 if element.tag == "p" else 0.5):
        return False
    if element.getparent().tag in ("li", "blockquote"):
        return False
    if element.find(f".//{DATA_TABLE}") is not None:
        return False
    anchors = list(islice((each for each in element.iter("a") if sizes[each].text), 20))
    return sum(_is_a_source(anchor, url) for anchor in anchors) < len(anchors) / 2


def _is_a_source(anchor: HtmlElement, url: str) -> bool:
    """A link to another site, and not one for sharing the page."""
    href = anchor.get("href", "")
    site = domain(url).removeprefix("www.")
    is_elsewhere = domain(href) and not domain(href).endswith(site)
    return bool(is_elsewhere) and not _SHARES.search(href)


def _is_stray_caption(element: HtmlElement, sizes: Sizes) -> bool:
    """That of a video, say, which the browser does not show."""
    if element.tag != "figcaption" or not sizes[element].text:
        return False
    figure = element.getparent()
    return sizes[figure].text == sizes[element].text and figure.find(f".//{IMAGE}") is None


def _drop_idle_headings(article: HtmlElement) -> None:
    """Those at the end, whose sections have gone."""
    for element in reversed(list(article.iter("p", "li", "pre", "dd", DATA_TABLE, *HEADINGS))):
        if element.tag in HEADINGS:
            drop(element)
        elif text_of(element):
            break
