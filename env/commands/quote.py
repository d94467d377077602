"""Quoting: the one command that makes a reference, and the grammar that keeps it verbatim."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...data.records import Reference
from ..document import whole_words
from .base import Command, Outcome, Rule, Scope, literal

if TYPE_CHECKING:
    from ..browser import Browser


class Quote(Command):
    name, words, takes = "quote", "Quote:", "text"
    help = "whole sentences, copied exactly from an opened page, never from search results"

    def grammar(self, scope: Scope) -> Rule | None:
        quoted = scope.guide.quoted if scope.guide else ()
        chunks = _chunks(scope.choices.quotable, scope.quote_chunk, quoted)
        return Rule('"Quote:" SPAN', _runs(chunks)) if any(chunks) else None

    def run(self, browser: "Browser", argument: str) -> Outcome:
        document, references = browser.view.document, browser.references
        if document.kind != "page":
            return Outcome("Quote (not found)", "Only an opened page can be quoted.")
        span = document.locate(argument, prefer=browser.view.span)
        if span is None:
            return Outcome("Quote (not found)", "That text is not on this page.")
        whole, room = document.text[span[0] : span[1]], browser.quote_chars_left
        extract = whole_words(whole, room)
        if not extract and not references:  # text without spaces can still be answered from
            extract = whole[:room]
        if extract:
            references.append(Reference(title=document.title, url=document.url, extract=extract))
        if len(whole) >= room or len(references) == browser.settings.max_quotes:
            browser.stop_reason = "quote_limit"
        was_cut = extract != whole
        return Outcome("Quote", "The quote was cut to fit the limit on quotes." if was_cut else "")


def _chunks(sentences: Sequence[str], quote_chunk: str, quoted: Sequence[str]) -> list[str]:
    """What quotes are made of. Those that are already quoted are left empty."""
    fresh = ["" if any(each in quote for quote in quoted) else each for each in sentences]
    if quote_chunk == "sentence":  # a token limit can end a quote inside its sentence
        return ["" if any(quote in each for quote in quoted) else each for each in fresh]
    text = f" {' '.join(word for each in fresh for word in each.split() or [''])} "
    for quote in quoted:
        text = text.replace(f" {quote} ", "  ")
    return text[1:-1].split(" ")


def _runs(chunks: Sequence[str]) -> str:
    """SPAN: any run of one or more chunks. An empty chunk parts two runs.

    llguidance's `substring_chunks` admits the empty run, and excluding that by intersection makes
    long sentences too complex for its lexer.
    """
    present = [n for n, chunk in enumerate(chunks) if chunk]
    rules = [
        f"RUN{n}: {literal(' ' + chunks[n])}" + (f" RUN{n + 1}?" * any(chunks[n + 1 : n + 2]))
        for n in present
    ]
    # Last first, so that compiling one run never recurses through all the later ones.
    return "\n".join([*rules, "SPAN: " + " | ".join(f"RUN{n}" for n in reversed(present))])
