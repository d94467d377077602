"""Demonstrations of recovering: a teacher takes over from a cloned policy's own mistakes."""

from collections import Counter
from collections.abc import Sequence

from ..data.records import Episode, Question
from ..data.runtime.checkpoints import Checkpoints
from ..data.runtime.progress import note, progress
from ..data.runtime.ranks import on_main
from ..env.demos.derive import Unreached
from ..env.demos.teacher import Teacher
from ..policy.rollouts import Actor
from .sampling import sample_pools


def corrected_episodes(
    actor: Actor, questions: Sequence[Question], seed: int, checkpoints: Checkpoints
) -> list[Episode]:
    """One for each question whose evidence can still be reached. All ranks must call this."""
    texts = [each.question for each in questions]
    pools = sample_pools(actor, texts, 1, seed, "making mistakes", checkpoints)

    def correct() -> list[Episode]:
        episodes, unreached = [], Counter[str]()
        for row, (episode,) in progress("correcting", list(zip(questions, pools, strict=True))):
            try:
                teacher = Teacher(row, actor.sampler.short_answers)
                episodes.append(teacher.correct(episode, actor.web))
            except Unreached as reason:
                unreached[str(reason)] += 1
        mistaken = sum(any(step.is_mistake for step in each.steps) for each in episodes)
        reasons = ", ".join(f"{count} {reason}" for reason, count in unreached.items())
        note(
            f"Corrections: {len(episodes)}, of which {mistaken} recover from a mistake. "
            f"Rows not reached: {reasons or 'none'}."
        )
        return episodes

    return on_main(correct)
