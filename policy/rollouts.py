"""Whole episodes: a policy browses, then answers from its quotes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from ..data.progress import progress
from ..data.records import BrowserSettings, Episode
from ..data.text import CITATION, strip_citations, words
from ..env.browser import Browser
from ..env.live.pacing import Pacer
from ..env.web import Web
from .model import Policy
from .prompts import next_prompt
from .sampler import sample_turns
from .settings import SamplerSettings
from .turns import Turn


@dataclass
class Rollout:
    episode: Episode
    turns: list[Turn]
    group: int  # its question's place in the list; samples of one question share it
    failed_actions: int  # commands that were invalid, or did not do what they asked


@dataclass
class Agent:
    """An episode under way."""

    browser: Browser
    random: Random
    turns: list[Turn] = field(default_factory=list)
    failed_actions: int = 0
    answer: str = ""


def tidy_answer(text: str, references: int) -> str:
    """Drops a marker that the token limit cut short or, with no grammar, one that cites nothing."""
    text = re.sub(r"\[\d*(?=…|$)", "", text)
    while strays := [m for m in CITATION.finditer(text) if not 1 <= int(m[1]) <= references]:
        text = text.replace(strays[0][0], "")
    return text.strip() if words(strip_citations(text)) else ""


@dataclass(frozen=True)
class Actor:
    """A policy, the web that it browses, and how."""

    policy: Policy
    web: Web
    browser: BrowserSettings
    sampler: SamplerSettings

    def roll_out(
        self, questions: Sequence[str], samples: int, seed: int | str, label: str = "browsing"
    ) -> Iterator[Rollout]:
        """`samples` episodes for each question, in order. The policy is given no gold answer."""
        jobs = [(group, sample) for group in range(len(questions)) for sample in range(samples)]
        size = self.sampler.batch_size
        with progress(label, total=len(jobs)) as bar:
            for start in range(0, len(jobs), size):
                batch = jobs[start : start + size]
                crowd = [
                    Agent(
                        Browser(questions[group], self.web, self.browser),
                        Random(f"{seed} {sample} {questions[group]!a}"),
                    )
                    for group, sample in batch
                ]
                for share in self._step_together(crowd):
                    bar.update(start + int(share * len(batch)) - bar.n)
                for agent, (group, _) in zip(crowd, batch, strict=True):
                    episode = agent.browser.episode(agent.answer, "model")
                    yield Rollout(episode, agent.turns, group, agent.failed_actions)

    def sample(
        self, questions: Sequence[str], samples: int, seed: int | str, label: str = "browsing"
    ) -> list[list[Episode]]:
        """Each question's episodes, without their tokens."""
        pools: list[list[Episode]] = [[] for _ in questions]
        for rollout in self.roll_out(questions, samples, seed, label):
            pools[rollout.group].append(rollout.episode)
        return pools

    def _step_together(self, crowd: list[Agent]) -> Iterator[float]:
        """Runs the episodes to their ends, yielding roughly how much of the work is done."""
        pacer, steps = Pacer([agent.browser for agent in crowd], self.web), 0
        while not pacer.done:
            ready = pacer.ready()  # all that are browsing, less those that wait for a live site
            commands = self._act([crowd[at] for at in ready])
            for at in pacer.step(dict(zip(ready, commands, strict=True))):
                crowd[at].failed_actions += bool(crowd[at].browser.feedback)
            steps += 1
            yield steps / (steps + 2)
        # Answers are long and wait for one another, so that they are written in one batch.
        answering = [agent for agent in crowd if agent.browser.needs_answer]
        for agent, text in zip(answering, self._act(answering), strict=True):
            agent.answer = tidy_answer(text, len(agent.browser.references))
        yield 1

    def _act(self, agents: list[Agent]) -> list[str]:
        codec = self.policy.codec
        prompts = [next_prompt(agent.browser, codec, self.sampler) for agent in agents]
        randoms = [agent.random for agent in agents]
        turns = sample_turns(self.policy, prompts, randoms, self.sampler)
        for agent, turn in zip(agents, turns, strict=True):
            agent.turns.append(turn)
        return [codec.decode(turn.action) for turn in turns]
