"""Comparisons without labelers: a policy's own samples, ranked by a rule against gold answers."""

from collections.abc import Sequence
from itertools import combinations
from random import Random

from ..data.records import Answer, Comparison, Question
from ..data.runtime.checkpoints import Checkpoints
from ..data.runtime.progress import note
from ..data.text import contains_gold, word_f1
from ..env.demos.script import with_scripted_evidence
from ..policy.rollouts import Actor
from .sampling import sample_pools
from .settings import ComparisonSettings

F1_MARGIN = 0.25
RULE = (
    "An answer that contains a gold answer beats one that does not. Otherwise the one whose word "
    f"F1 with the reference answer is higher by {F1_MARGIN} or more wins. The rest are ties."
)
SCRIPTED = "The questions have no answers, so the reference answer is the script's, right or wrong."
NO_PAIRS = (
    "the policy never gave two different answers to one question; "
    "clone it for longer, or raise comparisons.samples or sampler.temperature"
)


def can_judge(question: Question) -> bool:
    return bool(question.gold_answers or question.answer or question.evidence)


def judge(question: Question, first: str, second: str) -> float:
    """`RULE`. F1 falls when an answer is padded, so that quoting everything does not win."""
    gold = question.gold_answers
    if correct := contains_gold(first, gold) - contains_gold(second, gold):
        return correct
    reference = question.answer or " ".join([each.extract for each in question.evidence] or gold)
    closer = word_f1(first, reference) - word_f1(second, reference)
    return (closer >= F1_MARGIN) - (closer <= -F1_MARGIN)


def distinct_answers(pool: Sequence[Answer]) -> list[Answer]:
    """Plain answer records, without repeats and without episodes that gave none."""
    answers = {
        (each.answer, *(quote.extract for quote in each.references)): each
        for each in pool
        if each.answer
    }
    return [each.plain() for each in answers.values()]


def compare(question: Question, pool: Sequence[Answer], limit: int, seed: int) -> list[Comparison]:
    pairs = list(combinations(distinct_answers(pool), 2))
    chosen = Random(f"{seed} {question.question}").sample(pairs, min(limit, len(pairs)))
    return [
        Comparison(
            question=question.question,
            answers=(first, second),
            score=judge(question, first.answer, second.answer),
            source="rule",
        )
        for first, second in chosen
    ]


def sample_comparisons(
    actor: Actor,
    questions: Sequence[Question],
    settings: ComparisonSettings,
    seed: int,
    checkpoints: Checkpoints | None = None,
) -> list[Comparison]:
    """If no question has anything to compare against, the script's answers stand in."""
    if is_scripted := not any(map(can_judge, questions)):
        note(f"warning: {SCRIPTED} For a better reward model, add answers or people's comparisons.")
        questions = [
            with_scripted_evidence(each, actor.web, actor.browser)
            for each in questions[: settings.questions]
        ]
    judged = [each for each in questions if can_judge(each)]
    if len(judged) < len(questions):
        note(
            f"Left out {len(questions) - len(judged)} question(s) with nothing to compare against."
        )
    judged = judged[: settings.questions]
    job = [each.question for each in judged], settings.samples, seed, "comparisons"
    pools = sample_pools(actor, *job, checkpoints) if checkpoints else actor.sample(*job)
    annotations = {"reference": "scripted"} if is_scripted else {}
    return [
        comparison.model_copy(update={"annotations": annotations})
        for question, pool in zip(judged, pools, strict=True)
        for comparison in compare(question, pool, settings.pairs, seed)
    ]
