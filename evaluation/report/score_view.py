"""Scores as one HTML file, with each sentence coloured by its support."""

from pathlib import Path

from ...data.files import write_text
from ..scoring import METRICS, Scored, Scores, figure, remarks
from ..support import JudgedSentence
from .page import load_template

VERDICTS = {
    "supported": "supported",
    "unsupported": "not supported",
    "uncited": "cites nothing",
    "out_of_range": "cites a missing reference",
    "unjudged": "the judge failed",
}


def write_score_view(path: Path, scores: Scores) -> None:
    """The page needs no network and runs no script."""
    page = load_template("scores.html").render(
        scores=scores,
        metrics=METRICS,
        verdicts=VERDICTS,
        pieces=_pieces,
        figure=figure,
        remarks=remarks,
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
