"""What a policy is asked at each turn. Cloning, rollouts and inference all ask through here."""

from dataclasses import dataclass, replace

from ..env.browser import Browser
from ..env.observation import answer_prompt
from .grammar import ActionCodec, answer_grammar, command_grammar
from .settings import SamplerSettings


@dataclass(frozen=True)
class Prompt:
    text: str
    grammar: str | None
    max_choices: int
    temperature: float


def next_prompt(browser: Browser, codec: ActionCodec, settings: SamplerSettings) -> Prompt:
    """For the next command or, once browsing is over, for the answer."""
    if browser.done:
        text = answer_prompt(browser.question, browser.references)
        grammar = answer_grammar(len(browser.references))
        limit = settings.max_answer_tokens
        temperature = settings.answer_temperature or settings.temperature
    else:
        text, choices = browser.observation(), browser.choices()
        choices = replace(choices, quotable=tuple(map(codec.defuse, choices.quotable)))
        grammar = command_grammar(choices, settings.quote_chunk)
        limit, temperature = settings.max_command_tokens, settings.temperature
    return Prompt(text, grammar if settings.grammar else None, limit, temperature)
