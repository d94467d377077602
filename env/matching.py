"""Where a quote occurs in a page's text.

Matching runs on the text with its case folded and its whitespace squeezed out. The loose form also
leaves out what differs between the browser's text and a copy made from the page itself.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from .reserved import swap_reserved

Span = tuple[int, int]

_LINK_MARKER = re.compile(r"【\d+†([^†【】]*)(?:†[^†【】]*)?】")
_FOLDED = {"ς": "σ", "‘": "'", "’": "'", "“": '"', "”": '"'}
_LOOSELY_FOLDED = str.maketrans("‐‑‒–—―−‚‛′ʼ`´„‟″«»⁄", "-------''''''\"\"\"\"\"/")
_IGNORED = re.compile(
    r"""\[(?: image[^\[\]]* | (?:note\ |nb\ )?\d{1,3} | [a-z] | edit | [a-z\ ]{1,20}needed )\]
    | \]\((?:[^\s()]|\([^\s()]*\))*\)      # where a Markdown link leads
    | ^[ ]*(?:-|\d{1,3}\.)(?=[ ])          # a list item's mark
    | (?<=[^\W\d_])[-‐](?=\s*[^\W\d_])     # a hyphen, which a line may have ended in
    | [\^_{}|;~*`#•¶\[\]\xad\u200b-\u200f\u2060\ufeff]""",
    re.VERBOSE | re.MULTILINE,
)


class Matcher:
    def __init__(self, text: str, loose: bool = False) -> None:
        self._loose = loose
        pieces = list(self._pieces(text))
        self._text = "".join(piece for _, piece in pieces)
        # Where each piece starts, in the squeezed text and in the page.
        self._starts = list(accumulate((len(piece) for _, piece in pieces), initial=0))
        self._offsets = [offset for offset, _ in pieces]

    def needle(self, text: str) -> str:
        """What to look for. Text that was copied with its link markers still matches."""
        text = swap_reserved(_LINK_MARKER.sub(r"\1", text))
        return "".join(piece for _, piece in self._pieces(text))

    def first(self, needle: str, after: int) -> Span | None:
        position = self._text.find(needle, self._to_squeezed(after)) if needle else -1
        return self._span(position, needle) if position >= 0 else None

    def overlapping(self, needle: str, span: Span) -> Iterator[Span]:
        position = max(0, self._to_squeezed(span[0]) - len(needle) + 1)
        stop = self._to_squeezed(span[1]) + len(needle) - 1
        while (position := self._text.find(needle, position, stop)) >= 0:
            yield self._span(position, needle)
            position += 1

    def _pieces(self, text: str) -> Iterator[tuple[int, str]]:
        """Runs of characters that each stand for one of `text`, with where they start in it."""
        text = _fold(text)
        if self._loose:
            text = _IGNORED.sub(lambda found: " " * len(found[0]), text)
        for word in re.finditer(r"\S+", text):
            if not self._loose or word[0].isascii():
                yield word.start(), word[0]
                continue
            for offset, character in enumerate(word[0], word.start()):  # a ligature gives several
                letters = unicodedata.normalize("NFKD", character.translate(_LOOSELY_FOLDED))
                letters = letters.lower().translate(_LOOSELY_FOLDED)
                yield from ((offset, letter) for letter in letters if letter != " ")

    def _to_page(self, position: int) -> int:
        piece = bisect_right(self._starts, position) - 1
        return self._offsets[piece] + position - self._starts[piece]

    def _to_squeezed(self, offset: int) -> int:
        piece = bisect_right(self._offsets, offset) - 1
        if piece < 0:
            return 0
        return min(self._starts[piece] + offset - self._offsets[piece], self._starts[piece + 1])

    def _span(self, position: int, needle: str) -> Span:
        return self._to_page(position), self._to_page(position + len(needle) - 1) + 1


def _fold(text: str) -> str:
    """Lower case and straight quotation marks, one character for one."""
    text = text.replace("İ", "i").lower()  # the one letter that lower() would make two
    for character, folded in _FOLDED.items():
        text = text.replace(character, folded)
    return text
