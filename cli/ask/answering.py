"""Best-of-n for one question, told as events while it happens."""

from collections.abc import Callable
from typing import Any

from ...env.browser import Browser
from ...labeling.browsing import screen
from ...reward.selection import highest_reward, with_rewards
from ...training import Run

Event = dict[str, Any]


def answer(run: Run, question: str, n: int, tell: Callable[[Event], None]) -> None:
    """Samples and chooses as `Run.answer` does. `tell` may raise to stop the work."""

    def watch(sample: int, browser: Browser) -> None:
        shown = screen(browser)
        del shown["model_view"]  # the same again, as a prompt
        command = browser.steps[-1].command
        tell({"event": "step", "sample": sample, "command": command, "screen": shown})

    tell({"event": "start", "samples": n})
    episodes = [each.episode for each in run.actor.roll_out([question], n, seed=0, watch=watch)]
    tell({"event": "scoring"})
    (pool,) = with_rewards(run.reward_model, [episodes])
    answers = [
        each.plain().model_dump(exclude_none=True) | {"stop_reason": each.stop_reason}
        for each in pool
    ]
    tell({"event": "answer", "best": pool.index(highest_reward(pool)), "answers": answers})
