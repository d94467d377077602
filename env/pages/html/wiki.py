"""MediaWiki pages, online or in a ZIM file. They mark their content, so nothing is guessed."""

from lxml.html import HtmlElement

from .tree import classes, drop

_CONTENT = ".//*[@id='mw-content-text']"
_FURNITURE = frozenset(
    """ambox catlinks magnify metadata mw-cite-backlink mw-editsection mw-empty-elt mw-jump-link
    mw-ref navbar navbox navbox-styles noprint printfooter shortdescription sidebar
    sistersitebox toc vertical-navbox zim-footer""".split()  # noqa: SIM905
)


def wiki_content(body: HtmlElement) -> HtmlElement | None:
    """The whole article, with its infobox, lists and references, less the boxes for navigation."""
    content = body.find(_CONTENT)
    if content is not None:
        for element in content.xpath(".//*[@class]"):
            if not _FURNITURE.isdisjoint(classes(element)):
                drop(element)
    return content
