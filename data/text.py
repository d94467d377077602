"""Sentences, words and citation markers."""

import re
from collections.abc import Iterator

import sentencex

CITATION = re.compile(r"\[(\d{1,9})\]")


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence starts and ends. A line break always ends one."""
    for line in re.finditer(r"[^\n]+", text):
        position = line.start()
        for segment in sentencex.segment("en", line.group()):
            if sentence := segment.strip():
                start = text.index(sentence, position)
                position = start + len(sentence)
                yield start, position


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def words(text: str) -> list[str]:
    """Lower-case words, without punctuation."""
    return re.findall(r"\w+", text.casefold())


def citations(answer: str) -> list[int]:
    return [int(number) for number in CITATION.findall(answer)]


def strip_citations(answer: str) -> str:
    return re.sub(rf" ?{CITATION.pattern}", "", answer)


def cite(sentence: str, number: int) -> str:
    """A sentence from a page as a cited claim. Its own brackets must not read as citations."""
    claim = " ".join(sentence.replace("[", "(").replace("]", ")").split())
    return f"{claim} [{number}]"
