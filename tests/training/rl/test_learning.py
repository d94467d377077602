"""A task with a known best policy, and proof that learning it depends on the parts being right."""

from dataclasses import replace
from statistics import fmean

import pytest
import torch

from webgpt.policy import turns
from webgpt.training import GRPOSettings, PPOSettings, WinnersSettings
from webgpt.training.rl import batch
from webgpt.training.rl.grpo import GRPO
from webgpt.training.rl.ppo import PPO

STEPS = 20


def search_then_decline(episode, question):
    """The first step is rewarded only through the second, which must do the opposite."""
    return float((len(episode.steps), episode.stop_reason) == (2, "nonsense"))


def outcome(make_loop, kind, **more):
    more |= {"epochs": 2} if kind is WinnersSettings else {}
    settings = kind(samples=16, learning_rate=5e-3, **more)
    loop, rewards = make_loop(settings, search_then_decline, max_actions=2), []
    for step in range(1, STEPS + 1):
        row = loop.iterate(loop.task.sources[0][0], step)
        rewards.append(row["reward"])
        assert rewards[0] < 0.3
        if row["sampler_gap"] > 1e-4:
            return "trained on other probabilities than were sampled"
        if step >= 3 and fmean(rewards[-3:]) > 0.9:
            return "learned"
        if step >= 3 and not any(rewards[-3:]):  # it no longer meets the reward at all
            break
    return "not learned"


@pytest.mark.parametrize("kind", [PPOSettings, GRPOSettings, WinnersSettings])
def test_the_best_policy_is_learned(make_loop, kind):
    assert outcome(make_loop, kind) == "learned"


@pytest.mark.parametrize("kind", [PPOSettings, GRPOSettings])
def test_it_is_with_the_branch_baseline(make_loop, kind):
    assert outcome(make_loop, kind, branch_baseline=True) == "learned"


@pytest.mark.parametrize(("kind", "learner"), [(PPOSettings, PPO), (GRPOSettings, GRPO)])
@pytest.mark.parametrize("fault", [torch.neg, torch.flipud], ids=["sign", "wrong tokens"])
def test_it_is_not_with_wrong_advantages(make_loop, monkeypatch, kind, learner, fault):
    credit = learner.credit

    def wrong(self, experience):
        log = credit(self, experience)
        experience.advantages = fault(experience.advantages)
        return log

    monkeypatch.setattr(learner, "credit", wrong)
    assert outcome(make_loop, kind) == "not learned"


@pytest.mark.parametrize("kind", [PPOSettings, GRPOSettings])
def test_it_is_not_without_the_grammars_mask(make_loop, monkeypatch, kind):
    def packs(given, max_tokens, padded):
        for turn in given:
            turn.decisions = [replace(each, allowed=None) for each in turn.decisions]
        return turns.packs(given, max_tokens, padded)

    monkeypatch.setattr(batch, "packs", packs)
    assert outcome(make_loop, kind) == "trained on other probabilities than were sampled"
