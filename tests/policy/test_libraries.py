"""Where a library's default would lose weights, end a run or waste a GPU's time."""

import os
import weakref
from random import Random

import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers import normalizers
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

from webgpt.data import BrowserSettings, UserError
from webgpt.data.runtime import linear
from webgpt.data.runtime.stage import run_stage
from webgpt.env import Browser, Corpus, build_corpus
from webgpt.env.offline.embedding import Embedder
from webgpt.policy import HardwareSettings, Policy, SamplerSettings
from webgpt.policy.engine.sampler import sample_turns
from webgpt.policy.hardware import choose_device
from webgpt.policy.prompts import Prompt, next_prompt
from webgpt.reward import RewardModel
from webgpt.training.rl import optimizer

FP32 = HardwareSettings(precision="fp32")


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_a_tokenizer_that_normalises_can_quote_any_text(make_model, tmp_path, form):
    sentence = "The \ufb01ne cafe\u0301 has a resistor of 5 \u2126 in its lamp."
    (tmp_path / "lamp.txt").write_text(sentence)
    build_corpus([tmp_path / "lamp.txt"], tmp_path / "corpus")
    policy = Policy(make_model("llama", normalizer=getattr(normalizers, form)()), FP32)
    browser = Browser("Which resistor?", Corpus(tmp_path / "corpus"), BrowserSettings(censor=False))
    browser.step("Search resistor")
    browser.step("Clicked on link 0")
    prompt = next_prompt(browser, policy.codec, SamplerSettings())
    turns = sample_turns(policy, [prompt] * 40, list(map(Random, range(40))), SamplerSettings())
    commands = (policy.codec.decode(each.action) for each in turns)
    browser.step(next(each for each in commands if each.startswith("Quote") and "lamp." in each))
    assert "resistor of 5" in browser.references[0].extract


def test_a_grammar_that_fails_ends_its_own_action_alone(make_model, capsys):
    policy = Policy(make_model("llama", normalizer=normalizers.NFC()), FP32)
    prompts = [Prompt("Say", f'start: "5 {unit} in all"', 8) for unit in ("\u2126", "V")]
    _, other = sample_turns(policy, prompts, [Random(0)] * 2, SamplerSettings())
    assert policy.codec.decode(other.action) == "5 V in all"
    assert "an action was cut short" in capsys.readouterr().err


def test_layers_under_activation_checkpointing_are_saved_by_their_own_names(tiny_model, tmp_path):
    policy = Policy(tiny_model, FP32, train=True)
    layers = policy.model.model.layers
    layers[0] = checkpoint_wrapper(layers[0])
    policy.save(tmp_path)
    before, after = (load_file(each / "model.safetensors") for each in (tiny_model, tmp_path))
    assert before.keys() == after.keys()


@pytest.mark.parametrize("load", [Policy, lambda name: RewardModel(name, train=True), Embedder])
def test_missing_weights_are_an_error(make_model, load):
    path = make_model("llama") / "model.safetensors"
    kept = {name: each for name, each in load_file(path).items() if "1.mlp.up" not in name}
    save_file(kept, path)
    with pytest.raises(UserError, match=r"lacks 1 of its weights, such as .*1\.mlp\.up_proj"):
        load(path.parent)


def test_every_rank_loads_weights_and_deepspeed_is_refused(tiny_model, monkeypatch):
    from transformers.distributed.fsdp import is_fsdp_enabled  # if so, others load onto meta

    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    monkeypatch.setenv("FSDP_CPU_RAM_EFFICIENT_LOADING", "true")
    with monkeypatch.context() as launched:
        launched.setattr(torch.distributed, "is_initialized", lambda: True)
        assert is_fsdp_enabled()
        choose_device(FP32)
        assert not is_fsdp_enabled()
    assert os.environ["ACCELERATE_USE_FSDP"] == "true"
    monkeypatch.setenv("ACCELERATE_USE_DEEPSPEED", "true")
    with pytest.raises(UserError, match="DeepSpeed is not supported"):
        RewardModel(tiny_model, train=True)


def test_attention_on_a_gpu_does_not_go_to_cudnn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert choose_device(HardwareSettings()).type == "cuda"
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_a_finished_stages_model_is_freed(tiny_model, tmp_path):
    models = []

    def work(_):
        policy = Policy(tiny_model, FP32)
        policy.itself = policy  # as a trainer and its callbacks refer to each other
        models.append(weakref.ref(policy.model))

    run_stage(tmp_path / "stage", {}, [], work)
    assert models[0]() is None


def test_gradients_are_summed_in_few_exchanges(tiny_model, monkeypatch):
    model, sizes = Policy(tiny_model, FP32, train=True).model, []
    monkeypatch.setattr(optimizer, "BUCKET_BYTES", 2**18)
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda t: sizes.append(t.mul_(2).nbytes))
    for weight in model.parameters():
        weight.grad = weight.detach().clone()
    optimizer.Optimizer(model, 1e-3)._sum_gradients()
    assert len(sizes) == 2 and max(sizes) <= 2**18
    assert all(torch.equal(each.grad, 2 * each) for each in model.parameters())


@pytest.mark.parametrize("on_x86", [False, linear.HAS_ONEDNN])
def test_sampling_casts_trained_weights_once_for_each_update(monkeypatch, on_x86):
    monkeypatch.setattr(linear, "HAS_ONEDNN", on_x86)
    layer, given = torch.nn.Linear(8, 8), torch.ones(2, 8)
    linear.use_packed_weights(layer)
    adam = torch.optim.Adam(layer.parameters(), lr=1, fused=True)

    @torch.inference_mode()
    def copy_used():
        with torch.autocast("cpu", torch.bfloat16):
            assert torch.allclose(layer(given).float(), layer.weight.sum(1) + layer.bias, atol=0.1)
        return linear.PACKED[layer.weight][1]

    first = copy_used()
    assert copy_used() is first
    layer(given).sum().backward()
    adam.step()
    assert copy_used() is not first
