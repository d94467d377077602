"""Scores as one HTML file, with each sentence coloured by its support."""

from pathlib import Path

from ...data.files import write_text
from ..scoring import METRICS, UNNAMED, Scored, Scores, figure, remarks
from ..support import JudgedSentence
from .page import load_template

PAGE_SIZE = 20  # answers
VERDICTS = {
    "supported": "supported",
    "unsupported": "not supported",
    "uncited": "cites nothing",
    "out_of_range": "cites a missing reference",
    "unjudged": "the judge failed",
}


def write_score_view(path: Path, scores: Scores) -> None:
    """The page needs no network."""
    said: dict[str, list[str]] = {}
    for name, summary in scores.systems.items():
        for line in remarks(summary):
            said.setdefault(line, []).append(name)
    page = load_template("scores.html").render(
        scores=scores,
        metrics=METRICS,
        verdicts=VERDICTS,
        pieces=_pieces,
        figure=figure,
        remarks=said,
        unnamed=UNNAMED,
        page_size=PAGE_SIZE,
    )
    write_text(path, page)


def _pieces(scored: Scored) -> list[tuple[str, JudgedSentence | None]]:
    """The whole answer, cut into its sentences and what lies between them."""
    text, position = scored.answer.answer, 0
    pieces: list[tuple[str, JudgedSentence | None]] = []
    for sentence in scored.sentences:
        start, end = sentence.statement.start, sentence.statement.end
        pieces += [(text[position:start], None), (text[start:end], sentence)]
        position = end
    return [*pieces, (text[position:], None)]
