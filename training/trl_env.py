"""The browser as tools for TRL's `GRPOTrainer`.

TRL keeps the whole conversation in the prompt, where the paper writes a fresh summary at each
step. So a tool returns only what is in view.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from datasets import Dataset
from transformers import PreTrainedTokenizerBase
from trl.chat_template_utils import qwen2_5_chat_template, supports_tool_calling

from ..data.errors import UserError
from ..data.records import BrowserSettings, Episode, Question
from ..env.browser import DEFAULT_SETTINGS, Browser
from ..env.observation import render_text
from ..env.reserved import one_line
from ..env.rewards import Reward, as_questions, gold_reward
from ..env.web import Web
from ..env.webs import open_web
from ..tools.markup import control_pattern, defused

INSTRUCTIONS = (
    "Answer the question from the web. Search, click a result, quote the passages that you need, "
    "and then call answer, citing your quotes as [1], [2]."
)


def grpo_arguments(
    web: Web | Path | str,
    questions: Sequence[Question | str],
    tokenizer: PreTrainedTokenizerBase,
    reward: Reward = gold_reward,
    settings: BrowserSettings = DEFAULT_SETTINGS,
) -> dict[str, Any]:
    """The data set, tokenizer and environment, for `GRPOTrainer(model, args=..., **these)`.

    A ChatML tokenizer whose template has no tool calling is given one that has.
    """
    if not supports_tool_calling(tokenizer):
        if tokenizer.eos_token != "<|im_end|>":
            raise UserError("this model's chat template has no tool calling; give it one that has")
        tokenizer.chat_template = qwen2_5_chat_template  # TRL can parse the replies to this one
    added = tokenizer.get_added_vocab()  # pyright: ignore[reportCallIssue, reportOptionalCall]
    controls = control_pattern(added)
    rows = [
        {
            "prompt": [
                {"role": "system", "content": INSTRUCTIONS},
                {"role": "user", "content": defused(each.question, controls)},
            ],
            "question": each.model_dump_json(),
        }
        for each in as_questions(questions, reward)
    ]
    web = open_web(web) if isinstance(web, Path | str) else web
    return {
        "train_dataset": Dataset.from_list(rows),
        "processing_class": tokenizer,
        "environment_factory": partial(BrowserTools, web, settings, reward, controls),
    }


class BrowserTools:
    """One rollout. TRL offers each public method as a tool, described by its docstring."""

    def __init__(
        self, web: Web, settings: BrowserSettings, reward: Reward, controls: re.Pattern[str]
    ) -> None:
        self._web, self._settings, self._reward, self._controls = web, settings, reward, controls

    def reset(self, question: str, **_: Any) -> None:
        self._question = Question.model_validate_json(question)
        self._browser = Browser(self._question.question, self._web, self._settings)
        self._answer: str | None = None
        self._outage: Exception | None = None

    def get_reward(self) -> float:
        # TRL shows a tool's exception to the model and goes on, which would blame the policy.
        if self._outage:
            raise self._outage
        return float(self._reward(self.episode, self._question))

    @property
    def episode(self) -> Episode:
        """The rollout so far, as if it ended here."""
        browser = self._browser.fork()
        if not browser.done:
            browser.step("End: Answer")
        return browser.episode(self._answer or "", "model")

    def search(self, query: str) -> str:
        """Search the web.

        Args:
            query: Plain words.
        """
        return self._show(f"Search {query}")

    def click(self, link: int) -> str:
        """Open a link.

        Args:
            link: The number in its marker: 3 for 【3†words】.
        """
        return self._show(f"Clicked on link {link}")

    def find(self, text: str) -> str:
        """Scroll to the next place on this page that has a text.

        Args:
            text: What to look for.
        """
        return self._show(f"Find in page: {text}")

    def scroll(self, direction: Literal["down", "up"]) -> str:
        """Scroll by one window.

        Args:
            direction: Which way.
        """
        return self._show(f"Scrolled {direction} 1")

    def back(self) -> str:
        """Go back to the previous page."""
        return self._show("Back")

    def quote(self, text: str) -> str:
        """Save a passage of this page, to cite in the answer.

        Args:
            text: The passage, word for word.
        """
        saved = len(self._browser.references)
        feedback = self._step(f"Quote: {text}")
        if len(self._browser.references) > saved:
            feedback = f"Saved as [{saved + 1}]. {feedback}".strip()
        return self._reply(feedback)

    def answer(self, text: str) -> str:
        """Give the final answer. It needs at least one quote.

        Args:
            text: The answer, citing quotes as [1], [2].
        """
        if self._answer is None and self._browser.references:
            self._step("End: Answer")
            self._answer = str(text).strip()
        return self._reply("" if self._browser.done else "Quote a passage first.")

    def _step(self, command: str) -> str:
        if self._browser.done:
            return ""
        try:
            self._browser.step(command)
        except Exception as error:
            self._outage = error
            raise
        return self._browser.feedback

    def _show(self, command: str) -> str:
        if (feedback := self._step(command)) or self._browser.done:
            return self._reply(feedback)
        window = self._browser.window()
        lines = f"lines {window.first_line}-{window.last_line} of {window.total_lines}"
        return self._reply(f"♦{one_line(window.title)}, {lines}\n{render_text(window)}")

    def _reply(self, text: str) -> str:
        if self._browser.done:
            is_due = self._browser.needs_answer and self._answer is None
            text += " Browsing has ended: answer now." if is_due else " The episode is over."
        return defused(text.strip(), self._controls)
