"""Words as the search index sees them: lower case, without accents, stemmed."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from ...data.text import STOP_WORDS, words
from ..reserved import swap_reserved

_UNSPACED = re.compile("[\u3041-\u30fa\u30fc\u3400-\u9fff]+")  # kana and Chinese characters
UNSPACED_SHARE = 0.1


def english_analyzer(stop_words: frozenset[str] = frozenset()) -> TextAnalyzer:
    return (
        TextAnalyzerBuilder(Tokenizer.simple())
        .filter(Filter.remove_long(64))
        .filter(Filter.lowercase())
        .filter(Filter.custom_stopword(sorted(stop_words)))
        .filter(Filter.ascii_fold())
        .filter(Filter.stemmer("english"))
        .build()
    )


_ALL_WORDS = english_analyzer()
_CONTENT_WORDS = english_analyzer(STOP_WORDS)
_CONTRACTED = re.compile(r"(?i)\b(?:cannot|(?:ca|wo|sha|ai|(\w+))n['’]t)\b")
NEGATIONS = frozenset(_ALL_WORDS.analyze("not no never none nor neither nothing nobody"))


def stems(text: str) -> list[str]:
    return _ALL_WORDS.analyze(swap_reserved(text))


def content_stems(text: str) -> set[str]:
    """Those of words that carry meaning. "Can't" and "cannot" both leave "not"."""
    return set(_CONTENT_WORDS.analyze(swap_reserved(_CONTRACTED.sub(r"\1 not", text))))


def keywords(text: str) -> list[str]:
    """The distinct words that are not stop words, in order."""
    return [word for word in dict.fromkeys(words(text)) if word not in STOP_WORDS]


def query_terms(query: str) -> list[str]:
    """Stop words count only in a query that has nothing else, such as "The Who"."""
    query = as_indexed(query)
    terms = _CONTENT_WORDS.analyze(swap_reserved(query)) or stems(query)
    return list(dict.fromkeys(terms))


def as_indexed(text: str) -> str:
    """Chinese or Japanese text is followed by each of its characters and each pair as a word.

    A text that only mentions a name in those scripts gains nothing.
    """
    text = unicodedata.normalize("NFC", text)  # the tokenizer parts words at a separate accent
    runs = [] if text.isascii() else _UNSPACED.findall(text)
    if sum(map(len, runs)) <= UNSPACED_SHARE * len(text):
        return text
    return f"{text} {_UNSPACED.sub(lambda run: _pairs(run.group()), text)}"


def _pairs(run: str) -> str:
    pairs = (run[start : start + 2] for start in range(len(run) - 1))
    return f" {' '.join([*run, *pairs])} "
