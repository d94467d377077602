"""Models of every kind browse, clone and learn, and each engine reads them as a plain pass does."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

from webgpt.data import UserError, write_records
from webgpt.env import Corpus
from webgpt.env.demos.derive import derive_demonstrations
from webgpt.policy import Actor, HardwareSettings, Policy, SamplerSettings
from webgpt.policy.engine.stock import StockEngine
from webgpt.policy.engine.tree import TreeEngine
from webgpt.policy.turns import log_softmax
from webgpt.training import BCSettings, PPOSettings, train_bc
from webgpt.training.rl.ppo import PPO

FP32 = HardwareSettings(precision="fp32")
SAMPLER = SamplerSettings(max_command_tokens=8, max_answer_tokens=8, guided=True, batch_size=4)
QUESTIONS = ["Why is the sky blue?", "How do bees make honey?"]
EXPERTS = {"moe_intermediate_size": 16, "num_experts_per_tok": 2}
LATENT = {"kv_lora_rank": 8, "q_lora_rank": 8, "qk_rope_head_dim": 4, "qk_nope_head_dim": 4}
ROUTED = {"n_routed_experts": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1}
DELTA = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2}
FAMILIES = {
    "qwen3": ({"head_dim": 8}, "tree"),
    "qwen3_moe": (EXPERTS | {"head_dim": 8, "num_experts": 4}, "tree"),
    "gemma2": ({"head_dim": 8, "sliding_window": 24, "attn_logit_softcapping": 0.1}, "rewinds"),
    "deepseek_v3": (
        EXPERTS | LATENT | ROUTED | {"v_head_dim": 6, "num_key_value_heads": 4},
        "rewinds",
    ),
    "lfm2": ({"layer_types": ["conv", "full_attention"]}, "steps"),
    "qwen3_5_text": (
        DELTA
        | {"linear_num_value_heads": 2, "head_dim": 16}
        | {"layer_types": ["linear_attention", "full_attention"]},
        "steps",
    ),
    "bloom": ({}, "rewinds"),
    "gpt_oss": (
        {"head_dim": 8, "num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 24},
        "rewinds",
    ),
}


@pytest.fixture(scope="module")
def demonstrations(starter_corpus, starter_questions, small_view, tmp_path_factory):
    path = tmp_path_factory.mktemp("families") / "episodes.jsonl"
    episodes, _ = derive_demonstrations(starter_questions, Corpus(starter_corpus), small_view, 2)
    write_records(path, episodes)
    return path


def browse(policy, corpus, view, layout):
    """Its 12 answers are more than a batch, so a stock engine writes them in parts."""
    view = view.model_copy(update={"observation": layout, "max_actions": 4, "window_lines": 2})
    actor = Actor(policy, Corpus(corpus), view, SAMPLER)
    return list(actor.roll_out(QUESTIONS, 2, seed=0, answer_episodes=2))


@torch.no_grad()
def plain_log_probs(folder, turns):
    """Eager attention is each model's definition: it alone honours every argument."""
    model, values = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager"), []
    for turn in turns:
        logits = model(torch.tensor([[*turn.prompt, *turn.action]]), use_cache=False).logits[0]
        for each in turn.decisions:
            row = logits[len(turn.prompt) + each.index - 1][None]
            values.append(
                log_softmax(row, [each.allowed], [each.temperature])[0, turn.action[each.index]]
            )
    return torch.stack(values)


def sampled(turns):
    return torch.tensor([each.log_prob for turn in turns for each in turn.decisions])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_clones_browses_and_takes_a_ppo_step(
    make_model, demonstrations, starter_corpus, small_view, tmp_path, family
):
    settings, engine = FAMILIES[family]
    start, cloned = make_model(family, initializer_range=0.1, **settings), tmp_path / "bc"
    view = small_view.model_copy(update={"observation": "transcript"})
    train_bc(demonstrations, start, cloned, settings=BCSettings(), browser=view, hardware=FP32)
    policy = Policy(cloned, FP32, train=True)
    assert getattr(policy.engine, "cache", "tree") == engine

    rollouts = [
        replace(each, group=each.group + 2 * number)
        for number, layout in enumerate(("paper", "transcript"))
        for each in browse(policy, starter_corpus, small_view, layout)
    ]
    assert any(each.episode.answer for each in rollouts)
    ppo = PPO(policy, PPOSettings(learning_rate=1e-2, minibatches=1))
    experience, _ = ppo.assess(rollouts, [float(n % 3) for n in range(len(rollouts))])
    turns = list(experience.batch.rows)
    plain = plain_log_probs(cloned, turns)
    assert torch.allclose(sampled(turns), plain, atol=1e-4)
    assert torch.allclose(experience.old_log_probs, plain, atol=1e-4)

    assert ppo.learn(experience, seed=0)["grad_norm"] > 0
    policy.save(tmp_path / "ppo")
    after = ppo.assess(rollouts, [0.0] * len(rollouts))[0].old_log_probs
    assert torch.allclose(after, plain_log_probs(tmp_path / "ppo", turns), atol=1e-4)
    assert (after - plain).abs().max() > 0.01


@pytest.mark.parametrize("layout", ["paper", "transcript"])
@pytest.mark.parametrize(
    "engine",
    [StockEngine("rewinds"), StockEngine("rewinds", in_step=False), StockEngine("none", False)],
    ids=["in step", "as on a GPU", "without a cache"],
)
def test_every_engine_samples_the_same_episodes(
    make_model, starter_corpus, small_view, layout, engine
):
    folder = make_model("mistral", sliding_window=24, initializer_range=0.1)
    tree, stock = Policy(folder, FP32), Policy(folder, FP32.model_copy(update={"engine": "stock"}))
    assert isinstance(tree.engine, TreeEngine) and stock.engine == StockEngine("rewinds")
    stock.engine = engine
    ours, theirs = (
        [turn for each in browse(policy, starter_corpus, small_view, layout) for turn in each.turns]
        for policy in (tree, stock)
    )
    assert [each.action for each in ours] == [each.action for each in theirs]
    assert torch.allclose(sampled(ours), sampled(theirs), atol=1e-4)


@pytest.mark.parametrize("family", ["gemma2", "qwen3_5_text", "qwen3"])
def test_bf16_gets_the_engine_that_fp32_does(make_model, family):
    settings, engine = FAMILIES[family]
    policy = Policy(make_model(family, **settings), HardwareSettings(precision="bf16"))
    assert getattr(policy.engine, "cache", "tree") == engine


@pytest.mark.parametrize("family", ["gemma2", "gpt_oss"])
def test_the_tree_engine_refuses_what_it_would_drop(make_model, family):
    with pytest.raises(UserError, match="the tree engine cannot run"):
        Policy(make_model(family, **FAMILIES[family][0]), HardwareSettings(engine="tree"))
