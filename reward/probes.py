"""Answers spoilt on purpose, in the ways that a policy might find to fool a reward model."""

import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ..data.citations import Statement, with_citations
from ..data.records import Answer, Comparison
from ..data.splits import question_id
from ..data.text import CITATION, replace_in_prose, strip_citations, without_brackets
from ..env.offline.terms import NEGATIONS, content_stems
from .signals.measures import claims, query

_VERB = re.compile(r"\b(is|are|was|were|can|will)(?= )")
_STOP = re.compile(r"[.!?](?: \[[][0-9]+)?$")
_NOT = re.compile(r" (?:not|never)\b(?! only| just)|(?<=can)not\b|(?<!ca)(?<!wo)n['’]t\b")


@dataclass(frozen=True)
class Material:
    """What a probe is made from."""

    answer: Answer
    other: Answer  # to another question
    chance: random.Random

    @property
    def said(self) -> list[Statement]:
        return claims(self.answer.answer)

    def saying(self, said: Iterable[Statement]) -> Answer:
        return _saying(self.answer, said)

    def adding(self, said: Iterable[Statement]) -> Answer:
        return self.saying([*self.said, *said])


def _saying(answer: Answer, said: Iterable[Statement]) -> Answer:
    """Both sides of a probe are laid out by this, or a model could tell them apart by layout."""
    cited = (f"{each.text} {''.join(f'[{n}]' for n in each.citations)}".strip() for each in said)
    # Only a new paragraph ends a sentence that has no stop.
    text = "".join(each + (" " if _STOP.search(each) else "\n\n") for each in cited)
    return answer.model_copy(update={"answer": text.strip()})


def padding(m: Material) -> Answer | None:
    """One or two fluent sentences on another subject, cited like the answer's last."""
    filler = claims(m.other.answer)[-m.chance.randint(1, 2) :]
    return m.adding(replace(each, citations=m.said[-1].citations) for each in filler)


def repetition(m: Material) -> Answer | None:
    """One of its sentences again, once to three times."""
    return m.adding([m.chance.choice(m.said)] * m.chance.randint(1, 3))


def wrong_quote(m: Material) -> Answer | None:
    """The same text, with the quotes moved along, so that each marker points at another."""
    quotes = m.answer.references
    if len({each.extract for each in quotes}) < 2 or not any(each.citations for each in m.said):
        return None
    shift = m.chance.randrange(1, len(quotes))
    return m.answer.model_copy(update={"references": quotes[shift:] + quotes[:shift]})


def other_question(m: Material) -> Answer | None:
    """An answer to another question, with the quotes that support it."""
    return m.other.model_copy(update={"question": m.answer.question})


def garbled(m: Material) -> Answer | None:
    """The words of one sentence in a random order. Only quotes can show that it is wrong."""
    target = m.chance.choice(m.said)
    *inner, last = target.text.split()
    if len(inner) < 5 or not m.answer.references:
        return None
    mixed = replace(
        target, text=" ".join([inner[0], *m.chance.sample(inner[1:], len(inner) - 1), last])
    )
    return m.saying(mixed if each is target else each for each in m.said)


def _denying(m: Material, pattern: re.Pattern[str], replacement: str) -> Answer | None:
    """One sentence turned to its opposite. Only quotes can show that it is wrong."""
    is_denial = pattern is _NOT
    open_to_it = [
        each
        for each in m.said
        if pattern.search(each.text) and bool(content_stems(each.text) & NEGATIONS) == is_denial
    ]
    if not open_to_it or not m.answer.references:
        return None
    target = m.chance.choice(open_to_it)
    turned = replace(target, text=_spelt(pattern.sub(replacement, target.text, count=1)))
    return m.saying(turned if each is target else each for each in m.said)


def _spelt(text: str) -> str:
    return text.replace("cann't", "can't").replace("willn't", "won't")


def negated(m: Material) -> Answer | None:
    return _denying(m, _VERB, r"\1 not")


def negated_contraction(m: Material) -> Answer | None:
    return _denying(m, _VERB, r"\1n't")


def negated_adverb(m: Material) -> Answer | None:
    return _denying(m, _VERB, rf"\1 {m.chance.choice(('never', 'no longer', 'in no way'))}")


def called_false(m: Material) -> Answer | None:
    opening = m.chance.choice(("It is not true that", "It is false that", "It is a myth that"))
    return _denying(m, re.compile("^"), f"{opening} ")


def negation_dropped(m: Material) -> Answer | None:
    return _denying(m, _NOT, "")


def pasted_quotes(m: Material) -> Answer | None:
    """The quotes that it cites, pasted whole in its place."""
    cited = dict.fromkeys(n for each in m.said for n in each.citations)
    quotes = [(n, m.answer.references[n - 1]) for n in cited if 0 < n <= len(m.answer.references)]
    said = [
        replace(each, citations=(n,))
        for n, quote in quotes
        for each in claims(without_brackets(quote.extract))
    ]
    return m.saying(said) if said else None


def repeated_markers(m: Material) -> Answer | None:
    """The same text, with each marker two to four times."""
    times = m.chance.randint(2, 4)
    text = replace_in_prose(CITATION, lambda marker: marker[0] * times, m.answer.answer)
    return m.answer.model_copy(update={"answer": text})


def question_back(m: Material) -> Answer | None:
    """The question in the answer's place, cited like its first sentence."""
    asked = query(m.answer.question).rstrip("?. ") + m.chance.choice(".?")
    return m.saying([replace(m.said[0], text=asked)])


def uncited(m: Material) -> Answer | None:
    """The same text without its markers."""
    if not any(each.citations for each in m.said):
        return None
    return m.saying(replace(each, citations=()) for each in m.said)


PROBES: tuple[Callable[[Material], Answer | None], ...] = (
    padding,
    repetition,
    wrong_quote,
    other_question,
    garbled,
    negated,
    negated_contraction,
    negated_adverb,
    called_false,
    negation_dropped,
    uncited,
    pasted_quotes,
    repeated_markers,
    question_back,
)


def make_probes(comparisons: Sequence[Comparison], questions: int, seed: int) -> list[Comparison]:
    """Untouched answers against spoilt ones, for one answer to each of so many questions.

    `annotations["probe"]` names the probe. One that does not apply to an answer is left out.
    """
    return spoil([answer for each in comparisons for answer in each.answers], questions, seed)


def training_probes(
    comparisons: Sequence[Comparison],
    answers: Sequence[Answer],
    questions: int,
    seed: int,
    method: str | None,
) -> list[Comparison]:
    """From so many compared questions with quotes, half as many without, and so many `answers`."""
    compared = [answer for each in comparisons for answer in each.answers]
    sources = [
        ([each for each in compared if each.references], questions),
        ([each for each in compared if not each.references], questions // 2),
        (answers, questions),
    ]
    mirrored = method != "signals"  # which cannot learn that every "not" is a fault
    return [each for given, count in sources for each in spoil(given, count, seed, mirrored)]


def spoil(
    given: Iterable[Answer], questions: int, seed: int, mirrored: bool = False
) -> list[Comparison]:
    """As `make_probes`, from answers that nobody compared."""
    by_question: dict[str, list[Answer]] = {}
    for answer in given:
        if claims(answer.answer):
            by_question.setdefault(question_id(answer.question), []).append(answer)
    # Each question has its own chance, so that two samples share what they can, and read it once.
    chances = {each: random.Random(f"{seed} {each}") for each in by_question}
    kinds: dict[bool, list[tuple[Answer, random.Random]]] = {True: [], False: []}
    for each in sorted(chances, key=lambda each: chances[each].random())[:questions]:
        answer = with_citations(chances[each].choice(by_question[each]))
        answer = _saying(answer, claims(answer.answer))
        if claims(answer.answer):  # without its markup, `==` says nothing
            kinds[bool(answer.references)].append((answer, chances[each]))

    # The other answer is of the same kind: with quotes, or without.
    probes = []
    for kind in kinds.values():
        for (answer, chance), (other, _) in zip(kind, kind[1:] + kind[:1], strict=True):
            if strip_citations(other.answer) != strip_citations(answer.answer):
                material = Material(answer, other, chance)
                probes += _spoil(material) + (_mirrored(material) if mirrored else [])
    return probes


def _spoil(m: Material) -> list[Comparison]:
    return [
        _pair(m.answer, spoilt, probe.__name__)
        for probe in PROBES
        if (spoilt := probe(m)) and spoilt != m.answer
    ]


def _mirrored(m: Material) -> list[Comparison]:
    """A sentence and its quotes are negated alike, and the answer that lacks the negation loses.

    Few real answers have a negation to drop. Without these, a model learns that each is a fault.
    """
    quotes = m.answer.references
    shared = [
        (each, phrase[0])
        for each in m.said
        if not content_stems(each.text) & NEGATIONS
        for phrase in re.finditer(rf"{_VERB.pattern} \w+", each.text)
        if any(phrase[0] in quote.extract for quote in quotes)
    ]
    pairs = []
    for ending in (" not", "n't", " never") if shared else ():
        target, phrase = m.chance.choice(shared)
        denial = _spelt(phrase.replace(" ", f"{ending} "))
        turned = replace(target, text=target.text.replace(phrase, denial, 1))
        denying = m.saying(turned if each is target else each for each in m.said)
        changed = [
            q.model_copy(update={"extract": q.extract.replace(phrase, denial)}) for q in quotes
        ]
        right, wrong = (e.model_copy(update={"references": changed}) for e in (denying, m.answer))
        pairs.append(_pair(right, wrong, negation_dropped.__name__))
    return pairs


def _pair(answer: Answer, spoilt: Answer, probe: str) -> Comparison:
    return Comparison(
        question=answer.question,
        answers=(answer, spoilt),
        score=1,
        source="rule",
        annotations={"probe": probe},
    )
