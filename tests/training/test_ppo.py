from dataclasses import replace
from random import Random

import pytest
import torch

from webgpt.data import BrowserSettings, UserError
from webgpt.env import Corpus
from webgpt.policy import Actor, HardwareSettings, Policy, SamplerSettings
from webgpt.policy.turns import Decision, Turn
from webgpt.training.advantages import clipped_loss, gae, token_rewards
from webgpt.training.ppo import PPO, PPOSettings

QUESTIONS = ["Why is the sky blue?", "How do bees make honey?"]


def by_length(episodes):
    return [float(len(episode.steps)) for episode in episodes]


@pytest.fixture
def make_ppo(tiny_model, starter_corpus):
    def make(scorer=by_length, model=tiny_model, precision="fp32", max_actions=3, **settings):
        hardware = HardwareSettings(precision=precision)
        policy, reference = (Policy(model, hardware, train=True) for _ in range(2))
        sampler = SamplerSettings(temperature=0.7, max_command_tokens=8, max_answer_tokens=8)
        browser = BrowserSettings(max_actions=max_actions, results=2, snippet_chars=40)
        torch.manual_seed(0)
        actor = Actor(policy, Corpus(starter_corpus), browser, sampler)
        return PPO(actor, reference, scorer, PPOSettings(**settings))

    return make


def test_gae_matches_values_worked_by_hand():
    rewards, values = torch.tensor([0.0, -0.5, 2.0]), torch.tensor([1.0, 0.5, 1.5])
    # The errors are -0.5, 0.5 and 0.5.
    assert gae(rewards, values, gamma=1, lam=0.5).tolist() == [-0.125, 0.75, 0.5]
    assert gae(rewards, values, gamma=1, lam=1).tolist() == [0.5, 1.0, 0.5]


def test_the_score_lands_on_the_last_decision_and_the_penalty_on_each():
    log_ratios = [torch.tensor([1.0, 2.0, -3.0]), torch.tensor([0.0, 0.0])]
    first, second = token_rewards([5.0, 1.0], log_ratios, [0, 0], kl_coefficient=0.1)
    assert first.tolist() == pytest.approx([-0.1, -0.2, 0.3 + 2])
    assert second.tolist() == pytest.approx([0, -2])


def test_scores_are_centred_within_their_question():
    rewards = token_rewards([10.0, 0.0, 12.0, 4.0], [torch.zeros(1)] * 4, [7, 3, 7, 3], 0.1)
    assert torch.cat(rewards).tolist() == [-1, -2, 1, 2]


@pytest.mark.parametrize("seed", range(20))
def test_giving_up_never_pays_whatever_constant_is_added_to_the_scores(seed):
    random, generator = Random(seed), torch.Generator().manual_seed(seed)
    scores = [random.gauss(0, 5), None, random.gauss(0, 5), None] * 2
    groups = [0] * 4 + [1] * 4 if seed % 2 else list(range(8))
    # Answering runs up a large penalty, and giving up earns a bonus.
    log_ratios = [
        torch.rand(2, generator=generator) * -50 if score is None else torch.full((40,), 3.0)
        for score in scores
    ]
    unshifted = None
    for shift in (0, -1e4, -3, 7, 1e4):
        shifted = [None if score is None else score + shift for score in scores]
        totals = [each.sum().item() for each in token_rewards(shifted, log_ratios, groups, 0.2)]
        for start in (0, 4):
            assert max(totals[start + 1], totals[start + 3]) < min(totals[start], totals[start + 2])
        unshifted = unshifted or totals
        assert totals == pytest.approx(unshifted, abs=1e-3)


def test_the_clip_stops_the_gradient_and_a_huge_ratio_stays_finite():
    log_probs = torch.tensor([0.1, 0.5, -0.5, 0.5, 500.0], requires_grad=True)
    loss = clipped_loss(log_probs, torch.zeros(5), torch.tensor([1.0, 1, -1, -1, -1]), 0.2)
    loss.sum().backward()
    assert loss.isfinite().all()
    assert log_probs.grad.tolist() == pytest.approx([-1.10517, 0, 0, 1.64872, 0], abs=1e-4)


def test_longer_pages_and_forced_tokens_change_no_advantage(make_ppo):
    ppo = make_ppo(kl_coefficient=0)
    rollouts = list(ppo.actor.roll_out(QUESTIONS, 8, seed=0))

    def padded(turn):
        decisions = [replace(each, index=each.index + 40) for each in turn.decisions]
        return Turn((9,) * 100 + turn.prompt, [9] * 40 + turn.action, decisions)

    longer = [replace(each, turns=[padded(turn) for turn in each.turns]) for each in rollouts]
    advantages = ppo.assess(rollouts)[0].advantages
    assert advantages.std() > 0.5
    assert torch.equal(advantages, ppo.assess(longer)[0].advantages)


def test_the_first_turn_of_an_episode_gets_its_final_reward(make_ppo):
    ppo = make_ppo(kl_coefficient=0, gae_lambda=1)
    rollouts = list(ppo.actor.roll_out(QUESTIONS[:1], 16, seed=0))
    experience, _ = ppo.assess(rollouts)
    scores = torch.tensor(by_length([each.episode for each in rollouts]))
    assert scores.max() == 3 and scores.min() == 1
    firsts = [experience.returns[experience.rows[each.turns[0]][0]] for each in rollouts]
    assert torch.allclose(torch.stack(firsts), scores - scores.mean(), atol=1e-5)


def test_a_value_comes_from_the_position_that_predicts_the_token(make_ppo):
    ppo = make_ppo()
    (rollout,) = ppo.actor.roll_out(QUESTIONS[:1], 1, seed=0)
    decisions = [Decision(0, None, 1.0, -1.0), Decision(2, None, 1.0, -1.0)]
    actions = ([5, 6, 7], [5, 6, 8], [4, 6, 7])
    rollouts = [replace(rollout, turns=[Turn((1, 2), each, decisions)]) for each in actions]
    same, other_token, other_past = ppo.assess(rollouts)[0].features.split(2)
    assert torch.allclose(same, other_token, atol=1e-6)
    assert torch.allclose(same[0], other_past[0]) and not torch.allclose(same[1], other_past[1])


def test_what_the_model_makes_of_other_positions_cannot_leak_in(make_ppo):
    ppo = make_ppo()
    rollouts = list(ppo.actor.roll_out(QUESTIONS, 4, seed=0))
    clean = ppo.assess(rollouts)[0]
    first = ppo.reference.model.model.norm.register_forward_hook(
        lambda _, __, hidden: hidden.index_fill(1, torch.arange(5), torch.nan)
    )
    with first:
        poisoned = ppo.assess(rollouts)[0]
    assert torch.equal(clean.advantages, poisoned.advantages)


@pytest.mark.parametrize(("precision", "gap"), [("fp32", 1e-4), ("bf16", 0.5)])
def test_the_first_ratio_is_one_despite_temperature_and_dropout(
    make_ppo, make_model, precision, gap
):
    model = make_model("gpt2", resid_pdrop=0.5, attn_pdrop=0.5, initializer_range=0.2)
    log = make_ppo(model=model, precision=precision, minibatches=1).iterate(QUESTIONS, seed=0)
    assert log["clip_share"] == 0
    assert log["sampler_gap"] < gap
    assert abs(log["kl"]) < 1e-3 and abs(log["kl_k3"]) < 1e-3
    assert log["entropy"] > 0


def test_the_logged_kl_is_the_one_that_is_penalised(make_ppo):
    ppo = make_ppo(lambda episodes: [0.0] * len(episodes), kl_coefficient=0.5, gae_lambda=1)
    with torch.no_grad():
        ppo.reference.model.lm_head.weight.mul_(0.2)
    rollouts = list(ppo.actor.roll_out(QUESTIONS[:1], 32, seed=0))
    experience, log = ppo.assess(rollouts)
    reference, _ = ppo._read(ppo.reference, experience.rows)
    lengths = [sum(len(turn.decisions) for turn in each.turns) for each in rollouts]
    kls = torch.stack(
        [each.sum() for each in (experience.old_log_probs - reference).split(lengths)]
    )
    firsts = torch.stack([each[0] for each in experience.returns.split(lengths)])
    assert log["kl"] == pytest.approx(kls.mean().item(), abs=1e-4)
    assert torch.allclose(firsts, -0.5 * (kls - log["kl"]), atol=1e-4)
    assert log["kl_k3"] > 0


def test_a_gradient_that_is_not_finite_is_never_applied_and_stops_the_run(make_ppo):
    ppo = make_ppo(lambda episodes: [torch.nan] * len(episodes))
    before = {name: each.clone() for name, each in ppo.policy.model.state_dict().items()}
    with pytest.raises(UserError, match="non-finite"):
        ppo.iterate(QUESTIONS, seed=0)
    assert all(
        torch.equal(before[name], each) for name, each in ppo.policy.model.state_dict().items()
    )


def test_ppo_learns_a_two_step_episode_from_its_final_reward(make_ppo):
    def search_then_decline(episodes):
        return [float((len(each.steps), each.stop_reason) == (2, "nonsense")) for each in episodes]

    ppo = make_ppo(search_then_decline, max_actions=2, samples=24, learning_rate=5e-3)
    rewards = [ppo.iterate(QUESTIONS, seed)["reward"] for seed in range(25)]
    assert rewards[0] < 0.3 and sum(rewards[-3:]) / 3 > 0.9
    assert ppo.value[3].weight.abs().sum() > 0
