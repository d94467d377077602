"""What a policy is asked at each turn. Cloning, rollouts and inference all ask through here."""

from dataclasses import dataclass, replace

from ..env.browser import Browser
from ..env.commands.base import Guide
from ..env.observation import answer_prompt
from .grammar import ActionCodec, answer_grammar, closing_grammar, command_grammar
from .settings import SamplerSettings


@dataclass(frozen=True)
class Prompt:
    text: str
    grammar: str | None
    max_choices: int
    closing: str | None = None  # takes over if the choices run out before the grammar is satisfied
    tokens: tuple[int, ...] | None = None  # in place of `text`, for a chat template's own tokens


def next_prompt(browser: Browser, codec: ActionCodec, settings: SamplerSettings) -> Prompt:
    """For the next command or, once browsing is over, for the answer."""
    if browser.done:
        prompt = Prompt(
            answer_prompt(browser.question, browser.references),
            answer_grammar(len(browser.references)),
            settings.max_answer_tokens,
            closing_grammar(len(browser.references)),
        )
    else:
        choices = browser.choices()
        added = {k: v and tuple(map(codec.defuse, v)) for k, v in choices.added.items()}
        choices = replace(choices, quotable=tuple(map(codec.defuse, choices.quotable)), added=added)
        guide = _guide(browser, codec) if settings.guided else None
        prompt = Prompt(
            browser.observation(),
            command_grammar(choices, settings.quote_chunk, guide),
            settings.max_command_tokens,
        )
    return prompt if settings.grammar else replace(prompt, grammar=None, closing=None)


def _guide(browser: Browser, codec: ActionCodec) -> Guide:
    actions = browser.past_actions
    searched = [each.removeprefix("Search ") for each in actions if each.startswith("Search ")]
    quoted = [codec.defuse(" ".join(each.extract.split())) for each in browser.references]
    return Guide(tuple(searched), tuple(quoted), browser.actions_left)
