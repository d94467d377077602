"""An agent's model on this machine, sampled under a grammar."""

from random import Random

from ...policy.engine.sampler import PromptMemory, sample_turns
from ...policy.model import Policy
from ...policy.prompts import Prompt
from ...policy.settings import SamplerSettings
from ..markup import control_pattern, defused
from . import functions, react
from .grammar import Grammars
from .models import Request, unless_cut
from .template import add_tool_calling, render
from .trace import Form, Step

GREEDY = 1e-4  # the sampler divides by the temperature
MIN_ROOM = 32  # tokens, for a reply


class LocalAgentModel:
    def __init__(self, policy: Policy, name: str) -> None:
        self.policy, self.name = policy, name
        added: dict[str, int] = policy.tokenizer.get_added_vocab()
        self.controls = control_pattern(added)
        self.syntax = add_tool_calling(policy.tokenizer)
        is_control = policy.codec.tokenizer.is_special_token
        self.grammars = Grammars(self.syntax, {k: v for k, v in added.items() if is_control(v)})
        self.memory = PromptMemory()  # each prompt begins with the one before it

    def next_steps(self, request: Request) -> list[Step | None]:
        settings = request.settings
        prompts = self._prompts(request)
        fitting = [each for each in prompts if each]
        # Seeded by its prompt, a sample does not depend on what else is in the batch.
        randoms = [Random(f"{settings.seed} {each.text}") for each in fitting]
        sampler = SamplerSettings(temperature=max(settings.temperature, GREEDY))
        turns = iter(sample_turns(self.policy, fitting, randoms, sampler, memory=self.memory))
        return [self._read(next(turns).action, settings.form) if each else None for each in prompts]

    def _prompts(self, request: Request) -> list[Prompt | None]:
        tokenizer = self.policy.tokenizer
        callable_now = [] if request.must_answer else request.tools
        if request.settings.form == "react":
            grammar, schemas = self.grammars.react(callable_now), []
        else:
            grammar = self.grammars.functions(callable_now)
            schemas = defused(functions.schemas(request.tools), self.controls)
        prompts = []
        for chat in request.chats:
            # The loop has defused the messages, so each control token here is the template's.
            text = render(tokenizer, chat, schemas)
            tokens = tuple(tokenizer.encode(text, add_special_tokens=False, verbose=False))
            prompt = Prompt(text, grammar, request.settings.max_tokens, tokens=tokens)
            prompts.append(prompt if len(tokens) + MIN_ROOM <= self.policy.context else None)
        return prompts

    def _read(self, action: list[int], form: Form) -> Step:
        codec = self.policy.codec
        spelled = {token: text.encode() for text, token in self.grammars.control_ids.items()}
        parts = [
            spelled.get(token) or codec.tokenizer.decode_bytes([token])
            for token in action
            if token != codec.end
        ]
        reply = b"".join(parts).decode(errors="ignore")
        step = react.parse(self.syntax.text(reply)) if form == "react" else self.syntax.parse(reply)
        return unless_cut(step, is_cut=action[-1:] != [codec.end])
