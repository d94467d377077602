"""How the environments for other trainers score an episode."""

from collections.abc import Callable, Sequence

from ..data.errors import UserError
from ..data.records import Episode, Question
from ..data.text import contains_gold

Reward = Callable[[Episode, Question], float]


def gold_reward(episode: Episode, question: Question) -> float:
    """1 if the answer contains a gold answer. A long answer wins this by copying."""
    return float(contains_gold(episode.answer, question.gold_answers))


def as_questions(questions: Sequence[Question | str], reward: Reward) -> list[Question]:
    """Refuses questions on which `reward` would be 0 whatever the policy does."""
    found = [Question(question=each) if isinstance(each, str) else each for each in questions]
    if not found:
        raise UserError("there are no questions")
    if reward is gold_reward and not any(each.gold_answers for each in found):
        raise UserError("no question has gold answers; pass a reward that does without them")
    return found
