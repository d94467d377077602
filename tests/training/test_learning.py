"""A task with a known best policy, and proof that learning it depends on the parts being right."""

from dataclasses import replace
from statistics import fmean

import pytest

from webgpt.policy import turns
from webgpt.training import GRPOSettings, PPOSettings, WinnersSettings, batch
from webgpt.training.grpo import GRPO
from webgpt.training.ppo import PPO

STEPS = 20


def search_then_decline(episode, question):
    """The first step is rewarded only through the second, which must do the opposite."""
    return float((len(episode.steps), episode.stop_reason) == (2, "nonsense"))


def learns(make_loop, kind):
    """From chance to over 0.9, with the trainer scoring just what the sampler sampled."""
    settings = kind(
        samples=16, learning_rate=5e-3, **({"epochs": 2} if kind is WinnersSettings else {})
    )
    loop, rewards = make_loop(settings, search_then_decline, max_actions=2), []
    for step in range(1, STEPS + 1):
        row = loop.iterate(loop.task.questions, step)
        rewards.append(row["reward"])
        if row["sampler_gap"] > 1e-4:
            return False
        if step >= 3 and fmean(rewards[-3:]) > 0.9:
            return rewards[0] < 0.3
        if step >= 3 and not any(rewards[-3:]):  # it no longer meets the reward at all
            return False
    return False


@pytest.mark.parametrize("kind", [PPOSettings, GRPOSettings, WinnersSettings])
def test_the_best_policy_is_learned(make_loop, kind):
    assert learns(make_loop, kind)


@pytest.mark.parametrize(("kind", "learner"), [(PPOSettings, PPO), (GRPOSettings, GRPO)])
def test_it_is_not_with_the_advantages_sign_flipped(make_loop, monkeypatch, kind, learner):
    credit = learner.credit

    def flipped(self, experience):
        log = credit(self, experience)
        experience.advantages *= -1
        return log

    monkeypatch.setattr(learner, "credit", flipped)
    assert not learns(make_loop, kind)


@pytest.mark.parametrize("kind", [PPOSettings, GRPOSettings])
@pytest.mark.parametrize("fault", ["no grammar mask", "decisions off by one"])
def test_it_is_not_with_a_broken_mask(make_loop, monkeypatch, kind, fault):
    def broken(decision):
        if fault == "no grammar mask":
            return replace(decision, allowed=None)
        return replace(decision, index=max(decision.index - 1, 0), allowed=None)

    def packs(given, max_tokens):
        for turn in given:
            turn.decisions = [broken(each) for each in turn.decisions]
        return turns.packs(given, max_tokens)

    monkeypatch.setattr(batch, "packs", packs)
    assert not learns(make_loop, kind)
