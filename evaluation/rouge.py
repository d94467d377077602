"""ROUGE-L, with the `rouge-score` package's words and a faster longest common subsequence."""

from functools import cache
from typing import Any

from rapidfuzz.distance import LCSseq

from ..data.errors import UserError

MAX_WORDS = 50_000


def rouge_l(reference: str, answer: str) -> float:
    """The F-measure, with stemming."""
    if (longest := max(len(reference.split()), len(answer.split()))) > MAX_WORDS:
        raise UserError(f"ROUGE-L takes texts of up to {MAX_WORDS:,} words; one has {longest:,}")
    first, second = map(_tokenizer().tokenize, (reference, answer))
    return 2 * LCSseq.similarity(first, second) / (len(first) + len(second) or 1)


@cache
def _tokenizer() -> Any:
    from rouge_score.tokenizers import DefaultTokenizer  # it imports nltk, which is slow

    return DefaultTokenizer(use_stemmer=True)
