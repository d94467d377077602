"""ALCE's metrics (Gao et al. 2023): which sentences, citations and claims a judge upholds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..data.citations import Statement, statements
from ..data.records import Answer
from ..data.text import strip_citations
from .judges.checks import Check, Judge, Passage, premise_of

Verdict = Literal["supported", "unsupported", "uncited", "out_of_range", "unjudged"]


@dataclass(frozen=True)
class JudgedSentence:
    statement: Statement
    verdict: Verdict
    relevant: tuple[bool | None, ...] = ()  # for each citation that counts towards precision
    judged_on: str = ""  # if it is unsupported, what the judge read of the references


def judge_sentences(
    judge: Judge, answers: Sequence[Answer], marked: Sequence[bool]
) -> list[list[JudgedSentence]]:
    """Each sentence against what it cites; in an answer without markers, against all passages.

    `marked[i]` is false if the brackets in `answers[i]` are not markers.
    """
    sentences = [
        [_Sentence(each, answer, has_markers) for each in statements(answer.answer)]
        for answer, has_markers in zip(answers, marked, strict=True)
    ]
    flat = [sentence for group in sentences for sentence in group]
    known: dict[Check, bool | None] = {}

    def ask(checks: Iterable[Check]) -> None:
        if new := [check for check in dict.fromkeys(checks) if check not in known]:
            known.update(zip(new, judge.supports(new), strict=True))

    # Three rounds, since each one's verdicts spare most of the next.
    ask(each.joined() for each in flat if each.judgeable)
    cited = [
        (each, n) for each in flat if known.get(each.joined()) for n in each.statement.citations
    ]
    ask(each.alone(n) for each, n in cited)
    ask(each.without(n) for each, n in cited if known[each.alone(n)] is False)
    return [[sentence.judged(known, judge) for sentence in group] for group in sentences]


class _Sentence:
    def __init__(self, statement: Statement, answer: Answer, marked: bool) -> None:
        self.statement = statement if marked else replace(statement, citations=())
        self.references = answer.references
        every = range(1, len(self.references) + 1)
        self.numbers = sorted(statement.citations) if marked else list(every)
        self.judgeable = bool(self.numbers) and all(n in every for n in self.numbers)

    def joined(self) -> Check:
        return self._check(self.numbers if self.judgeable else [])

    def alone(self, number: int) -> Check:
        return self._check([number])

    def without(self, number: int) -> Check:
        return self._check([n for n in self.numbers if n != number])

    def _check(self, numbers: list[int]) -> Check:
        cited = (self.references[n - 1] for n in numbers)
        return Check(self.statement.text, tuple(Passage(e.extract, e.title) for e in cited))

    def judged(self, known: dict[Check, bool | None], judge: Judge) -> JudgedSentence:
        cited = self.statement.citations
        if not self.judgeable:
            return JudgedSentence(self.statement, "out_of_range" if cited else "uncited")
        if (supported := known[self.joined()]) is None:
            return JudgedSentence(self.statement, "unjudged", (None,) * len(cited))
        if not supported:
            read = premise_of(judge, self.joined())
            return JudgedSentence(self.statement, "unsupported", (False,) * len(cited), read)
        return JudgedSentence(
            self.statement, "supported", tuple(self._relevant(n, known) for n in cited)
        )

    def _relevant(self, number: int, known: dict[Check, bool | None]) -> bool | None:
        """Irrelevant is a citation that does not suffice alone, while the others do without it."""
        if (alone := known[self.alone(number)]) is not False:
            return alone
        others = known[self.without(number)]
        return None if others is None else not others


def judge_claims(
    judge: Judge, answers: Sequence[Answer], claims: Sequence[Sequence[str]]
) -> list[list[bool | None]]:
    """Whether each answer, without its citations, entails each of its reference's claims."""
    texts = [strip_citations(answer.answer).strip() for answer in answers]
    checks = [
        Check(claim, (Passage(text),))
        for text, group in zip(texts, claims, strict=True)
        for claim in group
        if text
    ]
    verdicts = iter(judge.supports(checks) if checks else [])
    return [
        [next(verdicts) if text else False for _ in group]
        for text, group in zip(texts, claims, strict=True)
    ]


def recall(sentences: Sequence[JudgedSentence]) -> float | None:
    return share(
        [None if each.verdict == "unjudged" else each.verdict == "supported" for each in sentences]
    )


def precision(sentences: Sequence[JudgedSentence]) -> float | None:
    relevant = [each for sentence in sentences for each in sentence.relevant]
    return 0.0 if sentences and not relevant else share(relevant)


def share(verdicts: Sequence[bool | None]) -> float | None:
    """One failure voids it: what needs no judge scores 0, so the rest would average too low."""
    return None if not verdicts or None in verdicts else verdicts.count(True) / len(verdicts)
