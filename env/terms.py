"""Words as the search index sees them: lower case, without accents, stemmed."""

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from ..data.text import STOP_WORDS, words
from .reserved import swap_reserved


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


def stems(text: str) -> list[str]:
    return _ALL_WORDS.analyze(swap_reserved(text))


def keywords(text: str) -> list[str]:
    """The distinct words that are not stop words, in order."""
    return [word for word in dict.fromkeys(words(text)) if word not in STOP_WORDS]


def query_terms(query: str) -> list[str]:
    """Stop words count only in a query that has nothing else, such as "The Who"."""
    terms = _CONTENT_WORDS.analyze(swap_reserved(query)) or stems(query)
    return list(dict.fromkeys(terms))
