"""A local model that writes a cited answer from quotes, and that can be told to browse too.

A stock model is prompted through its own chat template. It writes one sentence from each quote,
seeing only that quote: given them all at once, a small model mixes them up and cites the wrong
one. A checkpoint that webgpt trained gets the prompts that it was trained on.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from ..data.records import Reference
from ..data.text import cite_inside, strip_citations, words
from ..env.browser import Browser
from ..env.reserved import one_line
from .grammar import closing_grammar, sentence_grammar
from .model import Policy
from .prompted import browsing_message, guessing_message
from .prompts import Prompt, next_prompt
from .rollouts import Watcher, tidy_answer
from .sampler import PromptMemory, sample_turns
from .settings import HardwareSettings, SamplerSettings

GREEDY = 1e-4  # the sampler divides by the temperature
MAX_SENTENCE_TOKENS = 80
MAX_GUESS_TOKENS = 32
GUESS_GRAMMAR = r"start: /[^\n.]+\./"
MAX_QUESTION_CHARS = 600  # it is read again with every quote

RULES = (
    "You explain things simply. Say in one short, plain sentence what the passage tells about the "
    "question. Use only facts from the passage, and end with its number."
)
# Model-written: a question, a page's title, a passage and the sentence to write from it.
EXAMPLES = (
    (
        "Why do camels have humps?",
        "Camel",
        "The hump, long believed by travellers to hold water, is in fact a reservoir of fatty "
        "tissue. When food is scarce this tissue is metabolised, and so serves the animal as a "
        "source of energy.",
        "The hump is a reservoir of fat, which gives the camel energy when food is scarce [1].",
    ),
    (
        "How come old newspapers turn yellow?",
        "Newsprint",
        "Newsprint is made cheaply from mechanical pulp. Owing to this process it retains most of "
        "the lignin of the wood, a substance that darkens upon exposure to air and sunlight. Rolls "
        "are shipped by rail.",
        "Newsprint retains most of the wood's lignin, which darkens in air and sunlight [1].",
    ),
    (
        "Who designed the Sydney Opera House?",
        "Sydney Opera House",
        "The competition drew 233 entries. It was won in 1957 by Jørn Utzon, a Danish architect, "
        "whose design was reportedly rescued from a pile of rejects.",
        "The design competition was won in 1957 by Jørn Utzon, a Danish architect [1].",
    ),
)

Chat = list[dict[str, str]]


class LocalWriter:
    def __init__(self, name: str | Path, hardware: HardwareSettings | None = None) -> None:
        self.policy = Policy(name, hardware)
        self.is_trained = self.policy.card.browser is not None
        self._memory = PromptMemory()  # every prompt opens with the same examples

    def write(self, browsers: Sequence[Browser], temperature: float, seed: str) -> list[str]:
        """An answer for each browser, which has ended with quotes."""
        sampler = self._sampler(temperature)
        if self.is_trained:
            prompts = [next_prompt(each, self.policy.codec, sampler) for each in browsers]
            texts = zip(self._sample(prompts, sampler, seed), browsers, strict=True)
            return [tidy_answer(text, len(each.references)) for text, each in texts]
        prompts = [
            self._sentence_prompt(each.question, quote)
            for each in browsers
            for quote in each.references
        ]
        written = iter(self._sample(prompts, sampler, seed))
        return [_joined([next(written) for _ in each.references]) for each in browsers]

    def guess(self, questions: Sequence[str]) -> list[str]:
        """An answer from memory to each. A checkpoint that webgpt trained has none."""
        if self.is_trained:
            return [""] * len(questions)
        prompt = Prompt("", GUESS_GRAMMAR, MAX_GUESS_TOKENS)
        asked = (guessing_message(each[:MAX_QUESTION_CHARS]) for each in questions)
        prompts = [self._as_chat(prompt, [{"role": "user", "content": each}]) for each in asked]
        return self._sample(prompts, self._sampler(0), "")

    def browse(
        self, browsers: Sequence[Browser], temperature: float, seed: str, watch: Watcher
    ) -> None:
        """Steps the browsers to their ends, with commands of the model's own."""
        sampler = self._sampler(temperature)
        while going := {at: each for at, each in enumerate(browsers) if not each.done}:
            prompts = [self._command_prompt(each, sampler) for each in going.values()]
            for at, command in zip(going, self._sample(prompts, sampler, seed), strict=True):
                going[at].step(command)
                watch(at, going[at])

    def _sampler(self, temperature: float) -> SamplerSettings:
        trained = self.policy.card.sampler or SamplerSettings(max_command_tokens=24)
        changes = {"temperature": max(temperature, GREEDY), "text_temperature": None}
        return trained.model_copy(update=changes | {"grammar": True, "guided": True})

    def _sample(self, prompts: list[Prompt], sampler: SamplerSettings, seed: str) -> list[str]:
        """Seeded by its prompt and its place among equal ones, not by the rest of the batch."""
        randoms = [
            Random(f"{seed} {prompts[:at].count(each)} {each.text!a}")
            for at, each in enumerate(prompts)
        ]
        turns = (
            sample_turns(self.policy, prompts, randoms, sampler, self._memory) if prompts else []
        )
        return [self.policy.codec.decode(turn.action) for turn in turns]

    def _command_prompt(self, browser: Browser, sampler: SamplerSettings) -> Prompt:
        prompt = next_prompt(browser, self.policy.codec, sampler)
        if self.is_trained:
            return prompt
        return self._as_chat(prompt, [{"role": "user", "content": browsing_message(browser)}])

    def _sentence_prompt(self, question: str, quote: Reference) -> Prompt:
        chat: Chat = []
        for asked, title, passage, sentence in EXAMPLES:
            chat.append({"role": "user", "content": _request(asked, title, passage)})
            chat.append({"role": "assistant", "content": sentence})
        chat[0]["content"] = f"{RULES}\n\n{chat[0]['content']}"  # some templates have no system
        chat.append({"role": "user", "content": _request(question, quote.title, quote.extract)})
        prompt = Prompt("", sentence_grammar(), MAX_SENTENCE_TOKENS, closing_grammar(1))
        return self._as_chat(prompt, chat)

    def _as_chat(self, prompt: Prompt, chat: Chat) -> Prompt:
        """Without a template, or without room for the chat, the model reads it as plain text."""
        tokenizer, defuse = self.policy.tokenizer, self.policy.codec.defuse
        plain = replace(prompt, text="".join(f"{each['content']}\n\n" for each in chat))
        if not tokenizer.chat_template:
            return plain
        # With the messages defused, each control token in the text is the template's.
        chat = [each | {"content": defuse(each["content"])} for each in chat]
        text = tokenizer.apply_chat_template(
            chat, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        tokens = tuple(tokenizer.encode(text, add_special_tokens=False, verbose=False))
        fits = len(tokens) + 2 * prompt.max_choices <= self.policy.context
        return replace(plain, tokens=tokens) if fits else plain


def _request(question: str, title: str, passage: str) -> str:
    asked, source = one_line(question)[:MAX_QUESTION_CHARS], f" ({title})" if title else ""
    return f"Question: {asked}\n\nPassage [1]{source}: {one_line(passage)}"


def _joined(written: list[str]) -> str:
    """Each sentence was written as if its quote were the first."""
    claims = (strip_citations(tidy_answer(each, 1)) for each in written)
    numbered = enumerate(claims, start=1)
    return " ".join(cite_inside(claim, number) for number, claim in numbered if words(claim))
