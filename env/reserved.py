"""The characters that only the browser may write.

Headings, link markers and references are made of them. Outside text has them swapped for
look-alikes, so that it cannot forge any of these.
"""

import re

from ..data.records import Page

_LOOK_ALIKES = {"♦": "◆", "【": "〖", "】": "〗", "†": "‡", "■": "▪", "◼": "▪", "━": "─"}
# Also control characters and odd line breaks, and lone surrogates, which JSON cannot store.
_UNWANTED = re.compile("[♦【】†■◼━\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def swap_reserved(text: str) -> str:
    """One character for one, so that offsets into `text` still hold."""
    return _UNWANTED.sub(lambda found: _LOOK_ALIKES.get(found.group(), " "), text)


def one_line(text: str) -> str:
    return " ".join(swap_reserved(text).split())


def safe_page(page: Page) -> Page:
    title, text = one_line(page.title), swap_reserved(page.text)
    if (title, text) == (page.title, page.text):
        return page
    return page.model_copy(update={"title": title, "text": text})
