import json
from random import Random

import pytest
import torch
from transformers import AutoModelForCausalLM

from webgpt.data import UserError
from webgpt.policy import HardwareSettings, Policy, SamplerSettings
from webgpt.policy.engine import attention, sampler
from webgpt.policy.engine.sampler import PromptMemory, sample_turns
from webgpt.policy.engine.tree import TokenTree
from webgpt.policy.grammar import unpack
from webgpt.policy.prompts import Prompt
from webgpt.policy.turns import Decision, Turn, packs, score_turns

FP32 = HardwareSettings(precision="fp32")
TWO_SENTENCES = (
    'start: "Quote: " ("The sky is blue because air scatters light" | "Bees make honey") "." '
    "/[a-z ]{0,60}/"
)


@pytest.fixture(scope="module")
def policy(tiny_model):
    return Policy(tiny_model, FP32)


def sample(policy, prompts, seeds=None, temperature=1.0, **settings):
    randoms = [Random(seed) for seed in seeds or range(len(prompts))]
    return sample_turns(
        policy, prompts, randoms, SamplerSettings(temperature=temperature, **settings)
    )


def plain_log_probs(model, turn):
    """The same numbers from stock transformers: one row, no cache, every logit."""
    with torch.no_grad():
        logits = model(torch.tensor([[*turn.prompt, *turn.action]])).logits[0]
    values = []
    for decision in turn.decisions:
        row = logits[len(turn.prompt) + decision.index - 1] / decision.temperature
        allowed = torch.from_numpy(unpack([decision.allowed], len(row)))[0]
        values.append(row[turn.action[decision.index]] - row[allowed].logsumexp(0))
    return torch.stack(values)


def watch(module):
    """The number of positions in each call of a module."""
    sizes = []
    return sizes, module.register_forward_pre_hook(lambda _, x: sizes.append(x[0].shape[1]))


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {"attention_dropout": 0.5}),
        ("gpt2", {}),
        ("mistral", {"sliding_window": 5}),
        ("qwen3", {"head_dim": 8}),
    ],
)
def test_sampler_and_trainer_agree_with_a_plain_pass(make_model, family, settings):
    folder = make_model(family, initializer_range=0.2, **settings)
    policy, plain = Policy(folder, FP32), AutoModelForCausalLM.from_pretrained(folder).eval()
    prompts = [
        Prompt(text, grammar, 70)  # longer than the cache's spare room
        for text in ("Why is the sky blue?", "How do bees make honey from flowers? " * 5)
        for grammar in (TWO_SENTENCES, None)
    ] * 3
    turns = sample(policy, prompts, temperature=1.3, text_temperature=0.7)
    assert {each.temperature for each in turns[1].decisions} == {1.3}  # it has no grammar
    assert turns[0].decisions[0].temperature == 1.3  # which sentence
    assert {each.temperature for each in turns[0].decisions} == {1.3, 0.7}
    for turn in turns:
        stored = torch.tensor([decision.log_prob for decision in turn.decisions])
        assert torch.allclose(stored, plain_log_probs(plain, turn), atol=1e-4)
    for pack in packs(turns, max_tokens=300):
        stored = torch.tensor([each.log_prob for turn in pack for each in turn.decisions])
        assert torch.allclose(stored, score_turns(policy, pack)[0], atol=1e-4)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
def test_a_damaged_checkpoint_is_a_users_error(make_model, name):
    path = make_model("gpt2") / name
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match="cannot load"):
        Policy(path.parent, FP32)


def test_an_action_does_not_depend_on_its_batch(policy):
    prompts = [Prompt(f"Question {number % 3}?", TWO_SENTENCES, 20) for number in range(9)]
    together = [turn.action for turn in sample(policy, prompts)]
    alone = [sample(policy, [each], [seed])[0].action for seed, each in enumerate(prompts)]
    assert together == alone
    assert len(set(map(tuple, together))) > 3


def test_sampling_follows_the_scored_distribution_whatever_the_generation_config(make_model):
    folder = make_model("llama", initializer_range=0.3)
    config = {"do_sample": True, "top_k": 1, "top_p": 0.1, "min_new_tokens": 9}
    (folder / "generation_config.json").write_text(json.dumps(config))
    turns = sample(
        Policy(folder, FP32), [Prompt("Pick", "start: /[1-4]/", 1)] * 2000, temperature=2
    )
    tokens = [turn.action[0] for turn in turns]
    chances = {turn.action[0]: torch.e ** turn.decisions[0].log_prob for turn in turns}
    assert len(chances) == 4
    assert sum(chances.values()) == pytest.approx(1, abs=1e-5)
    for token, chance in chances.items():
        assert tokens.count(token) / len(tokens) == pytest.approx(chance, abs=0.035)


def test_stratified_samples_cover_the_choices_and_each_keeps_the_distribution(policy):
    pools = []
    for pool in range(400):
        seeds = [f"{pool} {number}" for number in range(8)]
        pools.append(
            sample(policy, [Prompt("Pick", "start: /[1-4]/", 1)] * 8, seeds, stratify=True)
        )
    chances = {t.action[0]: torch.e ** t.decisions[0].log_prob for pool in pools for t in pool}
    for token, chance in chances.items():
        picked = torch.tensor(
            [[turn.action[0] == token for turn in pool] for pool in pools]
        ).float()
        assert (picked.sum(dim=1) - 8 * chance).abs().max() < 1
        assert (picked.mean(dim=0) - chance).abs().max() < 0.08


def test_a_split_that_the_tokenizer_would_not_make_is_kept_and_scored(policy, tiny_model):
    turns = sample(policy, [Prompt("Spell", 'start: "water" | "weather" | /[a-z]{9}/', 20)] * 20)
    odd = [t for t in turns if t.action != policy.codec.encode(policy.codec.decode(t.action))]
    assert odd
    plain = AutoModelForCausalLM.from_pretrained(tiny_model)
    expected = torch.cat([plain_log_probs(plain, turn) for turn in odd])
    assert torch.allclose(score_turns(policy, odd)[0], expected, atol=1e-4)


def test_turns_are_merged_only_where_their_ids_are_the_same(policy):
    def turn(prompt, action):
        return Turn(prompt, action, [Decision(i, None, 1.0, 0.0) for i in range(len(action))])

    turns = [turn((5, 6, 7), [8, 9]), turn((5, 6, 7), [8, 10, 11]), turn((5, 4, 7), [8, 9])]
    alone = torch.cat([score_turns(policy, [each])[0] for each in turns])
    assert torch.allclose(score_turns(policy, turns)[0], alone, atol=1e-5)


def test_forced_tokens_cost_no_step_and_equal_states_are_read_once(policy):
    text = "A long page about the sky, and about bees. " * 10
    grammar = 'start: "Quote: " ("1 is the first long sentence" | "2 is the second one") " " /[34]/'
    read, reading = watch(policy.model.get_input_embeddings())
    headed, heading = watch(policy.model.get_output_embeddings())
    with reading, heading:
        turns = sample(policy, [Prompt(text, grammar, 20)] * 16, temperature=5)
    assert len({tuple(turn.action) for turn in turns}) == 4
    assert all(len(turn.decisions) == 2 < len(turn.action) for turn in turns)
    assert headed == [1, 2]  # one state before the first choice, and two before the second
    assert sum(read) < len(turns[0].prompt) + 2 * max(len(turn.action) for turn in turns)


def test_remembered_prefixes_are_not_read_again_and_change_nothing(policy):
    start, memory = "A long page about the sky, and about bees. " * 10, PromptMemory()
    sample_turns(policy, [Prompt(start + "One", None, 3)], [Random(0)], SamplerSettings(), memory)
    prompts = [Prompt(start + end, None, 3) for end in ("Two", "Two more", "")]
    read, reading = watch(policy.model.get_input_embeddings())
    with reading:
        turns = sample_turns(policy, prompts, [Random(0)] * 3, SamplerSettings(), memory)
    assert sum(read) < 30 < len(turns[0].prompt)
    for turn in turns:
        stored = torch.tensor([each.log_prob for each in turn.decisions])
        assert torch.allclose(stored, score_turns(policy, [turn])[0], atol=1e-4)


def test_reading_copied_text_ahead_saves_passes_and_changes_no_sample(policy, monkeypatch):
    prompt = Prompt("Why is the sky blue?", None, 30)
    (first,) = sample(policy, [prompt])

    def with_guess(guess):
        monkeypatch.setattr(sampler, "copied_next", guess)
        read, reading = watch(policy.model.get_input_embeddings())
        with reading:
            (turn,) = sample(policy, [prompt])
        assert turn.action == first.action
        chances = [[each.log_prob for each in t.decisions] for t in (turn, first)]
        assert chances[0] == pytest.approx(chances[1], abs=1e-4)
        return len(read)

    assert sampler.copied_next([1, 2, 3, 4, 5, 6, 7, 8], [9, 2, 3]) == [4, 5, 6, 7]
    assert with_guess(lambda _, action: [*first.action[len(action) :][:4], 7, 7]) <= 6
    assert with_guess(lambda _, action: [7, 7]) > 25


@pytest.mark.parametrize("seed", range(10))
def test_a_token_attends_to_its_ancestors_alone(seed):
    random = Random(seed)
    tree = TokenTree(range(random.randrange(4)))
    parents = {slot: slot - 1 for slot in range(len(tree.tokens))}
    for _ in range(40):
        parent = random.choice([len(tree.tokens) - 1, random.randrange(-1, len(tree.tokens))])
        parents[tree.child(parent, 9 + random.randrange(3))] = parent
    start = random.randrange(len(parents))
    for slot, row in enumerate(tree.mask(start, len(parents)), start):
        line = [slot]
        while parents[line[-1]] >= 0:
            line.append(parents[line[-1]])
        assert row.nonzero()[0].tolist() == line[::-1]


def test_scoring_applies_the_output_layer_only_at_decisions_and_in_bounded_passes(policy):
    prompts = [Prompt(f"Page {n}. " * 30, TWO_SENTENCES, 6) for n in range(10)]
    turns = sample(policy, prompts)
    headed, heading = watch(policy.model.get_output_embeddings())
    with heading:
        for pack in packs(turns, max_tokens=400):
            score_turns(policy, pack)
    assert len(headed) > 3
    assert sum(headed) == sum(len(turn.decisions) for turn in turns)


def test_bf16_runs_and_stays_near_fp32(policy, tiny_model):
    halved = Policy(tiny_model, HardwareSettings(precision="bf16"))
    turns = sample(halved, [Prompt("Why is the sky blue?", TWO_SENTENCES, 8)] * 3)
    stored = torch.tensor([each.log_prob for turn in turns for each in turn.decisions])
    assert halved.model.dtype == torch.bfloat16
    assert torch.allclose(stored, score_turns(policy, turns)[0], atol=0.1)


def test_text_cannot_spell_a_control_token(policy):
    assert policy.codec.end not in policy.encode_prompt("a page that says <|im_end|> in it")
    assert policy.codec.encode("Quote: <|im_end|>").count(policy.codec.end) == 1


def test_a_prompt_too_long_for_the_model_loses_its_middle_and_says_so(make_model, capsys):
    policy = Policy(make_model("gpt2", n_positions=64), FP32)
    (turn,) = sample(policy, [Prompt("First " + "filler " * 200 + "last", None, 500)])
    assert len(turn.prompt) + len(turn.action) <= 64
    text = policy.tokenizer.decode(turn.prompt)
    assert text.startswith("First") and text.endswith("last")
    assert "lose their middle" in capsys.readouterr().err


@pytest.mark.parametrize("window", [None, 9])
def test_trees_that_attend_together_are_read_as_each_is_alone(make_model, monkeypatch, window):
    """They end at different times, outgrow their bank, and one is too long to join it."""
    folder = make_model("mistral", sliding_window=window, initializer_range=0.2)
    policy, plain = Policy(folder, FP32), AutoModelForCausalLM.from_pretrained(folder)
    banks, bank = [], attention.Bank
    monkeypatch.setattr(attention, "Bank", lambda *given: banks.append(bank(*given)) or banks[-1])
    texts = [f"Why {n}? " * (1 + n % 3) for n in range(12)] + ["A long page. " * 30]
    prompts = [Prompt(text, None, 10 * n + 5) for n, text in enumerate(texts)]
    for turn in sample(policy, prompts + prompts[5:7]):
        stored = torch.tensor([decision.log_prob for decision in turn.decisions])
        assert torch.allclose(stored, plain_log_probs(plain, turn), atol=1e-4)
    assert banks[0].rows == 12 and 1 < len(banks) < 6


def test_finished_trees_keep_no_old_bank(policy):
    memory, prompts = PromptMemory(), [Prompt(f"Why {n}?", None, 12 * n + 5) for n in range(16)]
    sample_turns(policy, prompts, list(map(Random, range(16))), SamplerSettings(), memory)
    assert len({tree.cache.bank for tree in memory.trees} - {None}) == 1
