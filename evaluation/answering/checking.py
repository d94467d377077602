"""The check that each sentence of an answer passes before it is shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...data.citations import Statement, statements
from ...data.records import CheckedSentence, Episode, Fault, Reference
from ...data.text import citations, cite_inside, strip_citations, words
from ...env.offline.lists import claims, list_spans, states
from ...env.offline.terms import query_terms
from ...env.replay import as_not_found
from ..judges.checks import Check, Judge, Passage

MIN_NEW = 0.25  # of a sentence's words; with fewer it repeats the sentences before it
_OPEN = frozenset(("why", "how", "what", "which", "who", "whom", "whose", "when", "where"))
_LETTER = re.compile(r"\A\s*\(?([A-Z])[.)]?[ \t]*\n\s*")  # an option's, on a line of its own


@dataclass
class _Sentence:
    statement: Statement
    episode: Episode
    cited: tuple[int, ...]
    fault: Fault | None = None

    @property
    def check(self) -> Check:
        quotes = (self.episode.references[number - 1] for number in self.cited)
        return Check(self.statement.text, tuple(Passage(q.extract, q.title) for q in quotes))


def check_answers(episodes: Sequence[Episode], judge: Judge) -> list[Episode]:
    """Copies whose every sentence rests on its quote, with `checked` saying what became of each.

    A sentence that fails is given to another quote that supports it, or is replaced by its quote's
    own words, or is dropped. An answer with no sentence left is not found.
    """
    episodes = [each.model_copy(update={"answer": _as_prose(each.answer)}) for each in episodes]
    answers = [
        [_read(each, episode) for each in statements(episode.answer)] for episode in episodes
    ]
    doubted = _judge([each for answer in answers for each in answer if not each.fault], judge)
    _recite(doubted, judge)
    return [
        _mended(episode, answer) if episode.answer else episode
        for episode, answer in zip(episodes, answers, strict=True)
    ]


def _as_prose(answer: str) -> str:
    """Each entry of a list gets its lead-in, which may reverse it: "You must never:"."""
    answer, parts, done = _LETTER.sub(r"\1. ", answer), [], 0
    for start, (first, end) in list_spans(answer):
        lead_in = answer[start:first].strip()
        if lead_in.endswith(":") and not citations(lead_in):
            entries = (each.split(maxsplit=1)[-1] for each in answer[first:end].splitlines())
            parts += [answer[done:start], *(f"\n{lead_in} {each}" for each in entries)]
            done = end
    return "".join([*parts, answer[done:]])


def _read(statement: Statement, episode: Episode) -> _Sentence:
    """Finds the faults that need no judge."""
    real = tuple(n for n in statement.citations if 0 < n <= len(episode.references))
    cited = real or _nearest_quote(statement.text, episode.references)
    sentence = _Sentence(statement, episode, cited)
    if not cited:
        sentence.fault = "unsupported"
    elif _only_repeats(statement.text, episode.question):
        sentence.fault = "repeats_question"
    elif _asks_why(episode.question) and statement.text.casefold().startswith(("yes,", "no,")):
        sentence.fault = "yes_or_no"
    return sentence


def _judge(found: list[_Sentence], judge: Judge) -> list[_Sentence]:
    """Marks those that their quotes do not support, and returns them."""
    verdicts = judge.supports([each.check for each in found]) if found else []
    for sentence, verdict in zip(found, verdicts, strict=True):
        sentence.fault = None if verdict else "unjudged" if verdict is None else "unsupported"
    return [each for each in found if each.fault == "unsupported"]


def _recite(doubted: list[_Sentence], judge: Judge) -> None:
    """Tries each on the quote that has most of its words, if it did not cite that one."""
    moves = [
        (each, _Sentence(each.statement, each.episode, nearest))
        for each in doubted
        if (nearest := _nearest_quote(each.statement.text, each.episode.references))
        and nearest[0] not in each.cited
    ]
    _judge([moved for _, moved in moves], judge)
    for sentence, moved in moves:
        if not moved.fault:
            sentence.cited, sentence.fault = moved.cited, None


def _mended(episode: Episode, answer: list[_Sentence]) -> Episode:
    checked: list[CheckedSentence] = []
    said: set[str] = set()
    for each in answer:
        text, cited = each.statement.text, each.cited
        written = episode.answer[each.statement.start : each.statement.end].strip()
        fault = each.fault or (None if _adds(text, said) else "repeats_answer")
        if not fault and cited == each.statement.citations:
            is_bare = strip_citations(written).split() == text.split()  # no heading, no bullet
            shown = written if is_bare else cite_inside(text, *cited)
            record = CheckedSentence(written=written, outcome="kept", shown=shown)
        elif not fault:
            shown = cite_inside(text, *cited)
            record = CheckedSentence(written=written, outcome="recited", shown=shown)
        elif own := _own_words(each, said):
            text, shown = own[0], cite_inside(*own)
            record = CheckedSentence(written=written, outcome="quoted", fault=fault, shown=shown)
        else:
            text, record = "", CheckedSentence(written=written, outcome="dropped", fault=fault)
        checked.append(record)
        said.update(query_terms(text))
    shown = " ".join(each.shown for each in checked if each.shown)
    mended = episode if shown else as_not_found(episode)
    return mended.model_copy(update={"answer": shown, "checked": checked})


def _own_words(sentence: _Sentence, said: set[str]) -> tuple[str, int] | None:
    """The sentence of its quotes that is nearest to it and to the question, and that quote."""
    question, references = sentence.episode.question, sentence.episode.references
    wanted = [set(query_terms(text)) for text in (sentence.statement.text, question)]
    options = [
        (claim.is_list or states(claim.text), nearness, claim.text, number)
        for number in sentence.cited
        for claim in claims(references[number - 1].extract)
        if _adds(claim.text, said) and not _only_repeats(claim.text, question)
        if not said or set(query_terms(claim.text)) - said - wanted[1]  # or it adds the question
        if (nearness := sum(len(w.intersection(query_terms(claim.text))) for w in wanted))
    ]
    return max(options, key=lambda option: option[:2])[2:] if options else None


def _nearest_quote(text: str, references: Sequence[Reference]) -> tuple[int, ...]:
    terms = set(query_terms(text))
    shared = [len(terms.intersection(query_terms(each.extract))) for each in references]
    return (shared.index(max(shared)) + 1,) if any(shared) else ()


def _only_repeats(text: str, question: str) -> bool:
    """A yes-or-no question, or a choice, is answered in its own words. Any other is not."""
    stem = question.partition("\nA. ")[0]  # to name one of the listed options is to answer
    if text.endswith("?"):
        return True
    if _OPEN.isdisjoint(words(stem)) or ("or" in words(stem) and not _asks_why(stem)):
        return False
    terms = set(query_terms(text))
    own = terms - set(query_terms(f"{stem} yes"))
    # One word can say who or when. Among the question's own, it does not say why.
    return not own or (_asks_why(stem) and len(own) == 1 and len(terms) > 2)


def _asks_why(question: str) -> bool:
    return "why" in words(question)


def _adds(text: str, said: set[str]) -> bool:
    terms = set(query_terms(text))
    return len(terms - said) > 0 and len(terms - said) >= MIN_NEW * len(terms)
