"""The two texts that a model reads: the browsing observation and the answering prompt."""

from collections.abc import Sequence

from ..data.records import Reference
from .document import full_title
from .reserved import one_line, swap_reserved
from .view import Piece, Window


def render_observation(
    question: str,
    references: Sequence[Reference],
    past_actions: Sequence[str],
    window: Window,
    actions_left: int,
    repeat_question: bool = False,
) -> str:
    """The layout of the paper's Figure 1b."""
    asked = _section("Question", swap_reserved(question).strip())
    # An extract goes on one line: a line break in it could pass for the start of another quote.
    quotes = [
        f"From {full_title(quote.title, quote.url)}\n> {one_line(quote.extract)}"
        for quote in references
    ]
    return "\n".join(
        [
            asked,
            _section("Quotes", "\n".join(quotes)),
            _section("Past actions", "\n".join(past_actions)),
            _section("Title", window.title),
            f"♦Scrollbar: {window.first_line} - {window.last_line}",
            _section("Text", render_text(window)),
            *([asked] if repeat_question else []),
            f"♦Actions left: {actions_left}",
            "♦Next action\n",
        ]
    )


def render_text(window: Window) -> str:
    """The lines in view, with each link as `【id†words†domain】`."""
    return "\n".join("".join(map(_marked, line)) for line in window.lines).strip("\n")


def answer_prompt(question: str, references: Sequence[Reference]) -> str:
    """The question and each numbered quote, all ending in ■ (the paper's Appendix A)."""
    parts = [swap_reserved(question).strip()]
    for number, quote in enumerate(references, start=1):
        heading = f"[{number}] {full_title(quote.title, quote.url)}".rstrip()
        parts.append(f"{heading}\n\n{swap_reserved(quote.extract)}")
    return "■".join(parts) + "■"


def _section(heading: str, body: str) -> str:
    return f"♦{heading}\n{body}\n" if body else f"♦{heading}\n"


def _marked(piece: Piece) -> str:
    if piece.link is None:
        return piece.text
    if piece.domain:
        return f"【{piece.link}†{piece.text}†{piece.domain}】"
    return f"【{piece.link}†{piece.text}】"
