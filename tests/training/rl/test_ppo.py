from dataclasses import replace
from functools import partial
from random import Random

import pytest
import torch

from webgpt.data import UserError
from webgpt.policy.turns import Decision, Turn
from webgpt.training import GRPOSettings, PPOSettings, WinnersSettings
from webgpt.training.rl.advantages import centred, clipped_loss, gae, token_rewards

QUESTIONS = ["Why is the sky blue?", "How do bees make honey?"]


def assess(loop, rollouts):
    return loop.learner.assess(rollouts, [float(len(each.episode.steps)) for each in rollouts])


def shared(**settings):
    return PPOSettings(value_model="shared", **settings)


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


def test_grpo_scales_scores_within_their_group_and_a_tie_teaches_nothing():
    scores = centred([1.0, 3.0, 50.0, 50.0, None, 2.0], "aabbcc", scale="group")
    assert scores == pytest.approx([-1, 1, 0, 0, -1, 1], abs=1e-3)


def test_scaled_by_the_batch_a_near_tie_teaches_little(make_loop):
    scores = centred([0.0, 10.0, 50.0, 50.1], "aabb", scale="batch")
    assert scores == pytest.approx([-1.414, 1.414, -0.014, 0.014], abs=1e-3)
    assert centred([2.0, 2.0], "aa", scale="batch") == [0, 0]

    loop = make_loop(GRPOSettings(scale="batch"))
    rollouts = list(loop.actor.roll_out(QUESTIONS, 2, seed=0))
    experience, _ = loop.learner.assess(rollouts, [0.0, 10.0, 50.0, 50.1])
    firsts = [each[0].item() for each in experience.batch.by_episode(experience.advantages)]
    assert firsts == pytest.approx(scores)


@pytest.mark.parametrize("kind", [partial(PPOSettings, gae_lambda=1), GRPOSettings])
def test_the_branch_baseline_credits_only_where_episodes_parted(make_loop, kind):
    loop = make_loop(kind(branch_baseline=True, kl_coefficient=0))
    (rollout,) = loop.actor.roll_out(QUESTIONS[:1], 1, seed=0)
    anything = b"\xff" * len(rollout.turns[0].decisions[0].allowed)

    def episode(quote, word, page=2):
        """A quote, and then an answer of three words on a prompt that shows the quote."""
        command = [Decision(0, b"\xff".ljust(len(anything), b"\0"), 1.0, -1.0)]
        words = [Decision(index, anything, 1.0, -1.0) for index in range(3)]
        turns = [Turn((1, page), [quote], command), Turn((page, quote), [9, word, 9], words)]
        return replace(rollout, turns=turns)

    rollouts = [episode(5, 7), episode(5, 8), episode(6, 7), episode(5, 7, page=3)]
    experience, _ = loop.learner.assess(rollouts, [8.0, 6.0, 1.0, 13.0])
    expected = torch.tensor([[3.0, 1, 1, 0], [1, -1, -1, 0], [-4, 0, 0, 0], [6, 0, 0, 0]])
    advantages = experience.advantages.view(4, 4)
    assert torch.allclose(advantages / advantages.std(), expected / expected.std(), atol=1e-4)

    # An answer-only episode faces the same words as its origin, but is scored among its own kind.
    rollouts += [replace(episode(5, word), origin=0) for word in (7, 8)]
    experience, _ = loop.learner.assess(rollouts, [8.0, 6.0, 1.0, 13.0, 40.0, 40.0])
    advantages = experience.advantages.view(6, 4)
    assert advantages[0, 1] > 0 and not advantages[4:].any()


def test_under_the_branch_baseline_an_only_sample_still_learns_its_words(make_loop):
    loop = make_loop(PPOSettings(branch_baseline=True, samples=1, gae_lambda=1, kl_coefficient=0))
    rollouts = list(loop.actor.roll_out(QUESTIONS, 1, seed=0))
    experience, _ = loop.learner.assess(rollouts, [1.0, 3.0])
    worse, better = experience.batch.by_episode(experience.advantages)
    assert worse.max() < 0 < better.min()


@pytest.mark.parametrize("branches", [False, True])
@pytest.mark.parametrize("kind", [PPOSettings, GRPOSettings])
def test_longer_pages_and_forced_tokens_change_no_advantage(make_loop, kind, branches):
    loop = make_loop(kind(kl_coefficient=0, branch_baseline=branches))
    rollouts = list(loop.actor.roll_out(QUESTIONS, 8, seed=0))

    def padded(turn):
        decisions = [replace(each, index=each.index + 40) for each in turn.decisions]
        return Turn((9,) * 100 + turn.prompt, [9] * 40 + turn.action, decisions)

    longer = [replace(each, turns=[padded(turn) for turn in each.turns]) for each in rollouts]
    advantages = assess(loop, rollouts)[0].advantages
    assert advantages.std() > 0.2
    assert torch.equal(advantages, assess(loop, longer)[0].advantages)


def test_the_first_turn_of_an_episode_gets_its_final_reward(make_loop):
    loop = make_loop(PPOSettings(kl_coefficient=0, gae_lambda=1))
    rollouts = list(loop.actor.roll_out(QUESTIONS[:1], 16, seed=0))
    experience, _ = assess(loop, rollouts)
    scores = torch.tensor(experience.scores)
    assert scores.max() == 3 and scores.min() == 1
    firsts = [each[0] for each in experience.batch.by_episode(experience.returns)]
    assert torch.allclose(torch.stack(firsts), scores - scores.mean(), atol=1e-5)


@pytest.mark.parametrize("value_model", ["separate", "shared"])
def test_a_value_comes_from_the_position_that_predicts_the_token(make_loop, value_model):
    loop = make_loop(PPOSettings(value_model=value_model))
    value = loop.learner.value
    for weight in value.model.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    (rollout,) = loop.actor.roll_out(QUESTIONS[:1], 1, seed=0)
    decisions = [Decision(0, None, 1.0, -1.0), Decision(2, None, 1.0, -1.0)]
    actions = ([5, 6, 7], [5, 6, 8], [4, 6, 7])
    rollouts = [replace(rollout, turns=[Turn((1, 2), each, decisions)]) for each in actions]
    experience, _ = assess(loop, rollouts)
    (pack,) = experience.batch.packs
    values = value(pack, experience.reference.features)[torch.tensor(pack.rows).argsort()]
    same, other_token, other_past = values.split(2)
    assert torch.allclose(same, other_token, atol=1e-6)
    assert torch.allclose(same[0], other_past[0]) and not torch.allclose(same[1], other_past[1])


def test_the_separate_value_model_learns_and_leaves_the_policy_alone(make_loop):
    loop = make_loop(PPOSettings(learning_rate=1e-9, value_learning_rate=5e-3, samples=8))
    before = [each.clone() for each in loop.learner.policy.model.parameters()]
    log = [loop.iterate(loop.task.sources[0][0], step) for step in range(1, 6)]
    assert log[0]["explained_variance"] == pytest.approx(0, abs=1e-6)
    assert log[-1]["explained_variance"] > 0.1
    after = loop.learner.policy.model.parameters()
    assert all(torch.allclose(a, b, atol=1e-6) for a, b in zip(before, after, strict=True))


def test_what_the_model_makes_of_other_positions_cannot_leak_in(make_loop):
    loop = make_loop(shared())
    rollouts = list(loop.actor.roll_out(QUESTIONS, 4, seed=0))
    clean = assess(loop, rollouts)[0]
    first = loop.learner.reference.model.model.norm.register_forward_hook(
        lambda _, __, hidden: hidden.index_fill(1, torch.arange(5), torch.nan)
    )
    with first:
        poisoned = assess(loop, rollouts)[0]
    assert torch.equal(clean.advantages, poisoned.advantages)


@pytest.mark.parametrize(("precision", "gap"), [("fp32", 1e-4), ("bf16", 0.5)])
def test_the_first_ratio_is_one_despite_temperature_and_dropout(
    make_loop, make_model, precision, gap
):
    model = make_model("gpt2", resid_pdrop=0.5, attn_pdrop=0.5, initializer_range=0.2)
    loop = make_loop(
        PPOSettings(minibatches=1, learning_rate=1e-2), model=model, precision=precision
    )
    first, second = (loop.iterate(loop.task.sources[0][0], step) for step in (1, 2))
    assert first["clip_share"] == second["clip_share"] == 0
    assert max(first["sampler_gap"], second["sampler_gap"]) < gap  # it samples with new weights
    assert abs(first["kl"]) < 1e-3 and abs(first["kl_k3"]) < 1e-3 < second["kl_k3"]
    assert first["entropy"] > 0


def test_the_logged_kl_is_the_one_that_is_penalised(make_loop):
    loop = make_loop(shared(kl_coefficient=0.5, gae_lambda=1))
    with torch.no_grad():
        loop.learner.reference.model.lm_head.weight.mul_(0.2)
    rollouts = list(loop.actor.roll_out(QUESTIONS[:1], 32, seed=0))
    experience, log = loop.learner.assess(rollouts, [0.0] * 32)
    by_episode = experience.batch.by_episode
    log_ratios = by_episode(experience.old_log_probs - experience.reference.log_probs)
    kls = torch.stack([each.sum() for each in log_ratios])
    firsts = torch.stack([each[0] for each in by_episode(experience.returns)])
    assert log["kl"] == pytest.approx(kls.mean().item(), abs=1e-4)
    assert torch.allclose(firsts, -0.5 * (kls - log["kl"]), atol=1e-4)
    assert log["kl_k3"] > 0


def test_a_gradient_that_is_not_finite_is_never_applied_and_stops_the_run(make_loop):
    loop = make_loop(shared())
    loop.task.reward = lambda episodes, _: [torch.nan] * len(episodes)
    model = loop.learner.policy.model
    before = {name: each.clone() for name, each in model.state_dict().items()}
    with pytest.raises(UserError, match="non-finite"):
        for step in (1, 2):
            loop.iterate(loop.task.sources[0][0], step)
    assert all(torch.equal(before[name], each) for name, each in model.state_dict().items())


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("extra", [{}, {"lora_rank": 2}, {"gradient_checkpointing": True}])
def test_sharing_the_frozen_layers_changes_no_update(make_loop, make_model, family, extra):
    model = make_model(family, num_hidden_layers=3, initializer_range=0.2)
    settings = PPOSettings(trainable_layers=1, learning_rate=1e-2, **extra)
    plain_settings = settings.model_copy(update={"gradient_checkpointing": False})
    fast, plain = make_loop(settings, model=model), make_loop(plain_settings, model=model)
    plain.learner.settings = settings.model_copy(update={"trainable_layers": None})
    passes = {}
    for name, loop in {"fast": fast, "plain": plain}.items():
        rollouts, learner = list(loop.actor.roll_out(QUESTIONS, 4, seed=0)), loop.learner
        calls = passes[name] = []
        for each in (learner.policy, learner.reference, learner.value.network):
            first = next(m for n, m in each.model.named_modules() if n.endswith(".0.mlp"))
            first.register_forward_hook(lambda *_, calls=calls: calls.append(1))
        learner.learn(assess(loop, rollouts)[0], seed=0)
    assert 5 * len(passes["fast"]) == len(passes["plain"])
    torch.testing.assert_close(fast.learner.tensors(), plain.learner.tensors())


def test_only_each_questions_best_answer_is_cloned(make_loop):
    loop = make_loop(WinnersSettings())
    rollouts = list(loop.actor.roll_out([*QUESTIONS, "Why?"], 3, seed=0))
    experience, _ = loop.learner.assess(
        rollouts, [-1.0, 4.0, None, -7.0, None, -9.0, 2.0, 2.0, 2.0]
    )
    assert experience.batch.rollouts == [rollouts[1], rollouts[3]]
    assert loop.learner.learn(loop.learner.assess(rollouts, [None] * 9)[0], seed=0) == {}
