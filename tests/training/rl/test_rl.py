import json
from collections import Counter
from itertools import islice

import pytest
import torch
from safetensors.torch import load_file

from webgpt.data import Question, UserError
from webgpt.data.runtime.stage import MANIFEST
from webgpt.policy import HardwareSettings, Policy
from webgpt.policy.engine.tree import TokenTree
from webgpt.policy.fitting.tuning import trainable, tune
from webgpt.policy.settings import TuningSettings
from webgpt.training import GRPOSettings
from webgpt.training.rl.rewards import load_reward

SHORT = ["sampler.max_command_tokens=8", "sampler.max_answer_tokens=8", "grpo.samples=3"]
SHORT += ["grpo.questions=2", "grpo.learning_rate=1e-2"]


@pytest.fixture
def train(webgpt, tiny_run, tmp_path):
    """GRPO by the command line, against the functions of a user's file."""
    (tmp_path / "mine.py").write_text(
        "def long(episode, question):\n"
        "    return sum(len(step.command) for step in episode.steps)\n"
        "def short(episode, question):\n"
        "    return -long(episode, question)\n"
    )

    def train(*settings, reward="long", options=(), ok=True):
        result = webgpt(
            *("train", "grpo", tiny_run / "questions" / "rl.jsonl", "--model", tiny_run / "bc"),
            *("--corpus", tiny_run / "corpus", "--out", tmp_path / "grpo", *options),
            *("--reward", f"{tmp_path / 'mine.py'}:{reward}"),
            *(part for each in (*SHORT, *settings) for part in ("--set", each)),
            ok=ok,
        )
        lines = (tmp_path / "grpo" / "log.jsonl").read_text().splitlines() if ok else []
        return result.stderr, [json.loads(line) for line in lines]

    return train


def test_own_rewards_are_logged_side_by_side_and_sent_to_a_tracker(train, tmp_path):
    second = ["--validation-reward", f"{tmp_path / 'mine.py'}:short"]
    _, log = train("grpo.iterations=2", "runtime.report_to=tensorboard", options=second)
    assert len(log) == 2 and all(row["validation_reward"] == -row["reward"] < 0 for row in log)
    assert sum(value for name, value in log[0].items() if "stop_" in name) == pytest.approx(1)
    (events,) = (tmp_path / "trackers" / "grpo").iterdir()
    assert events.read_bytes().count(b"validation_reward") == 2


def test_a_changed_reward_function_runs_the_stage_again(train, tmp_path):
    train("grpo.iterations=1")
    assert "up to date" in train("grpo.iterations=1", "runtime.checkpoint_minutes=1")[0]
    with (tmp_path / "mine.py").open("a") as file:
        file.write("def long(episode, question):\n    return 7\n")
    assert train("grpo.iterations=1")[1][0]["reward"] == 7


def test_a_stage_stored_without_the_optional_settings_is_up_to_date(train, tmp_path):
    train("grpo.iterations=1")
    path = tmp_path / "grpo" / MANIFEST
    manifest = json.loads(path.read_text())
    for name in ("branch_baseline", "scale"):
        manifest["config"]["grpo"].pop(name, None)
    path.write_text(json.dumps(manifest))
    assert "up to date" in train("grpo.iterations=1")[0]
    assert "config changed" in train("grpo.iterations=1", "grpo.scale=batch")[0]


def test_training_stops_at_the_kl_budget(train):
    stderr, log = train("grpo.iterations=30", "grpo.kl_budget=0.5")
    assert all(row["kl"] < 0.5 for row in log[:-1]) and log[-1]["kl"] >= 0.5
    assert "grad_norm" not in log[-1] and "KL budget" in stderr


@pytest.mark.parametrize(
    ("settings", "reward", "message"),
    [
        ([], "missing", "has no function missing"),
        (["grpo.min_actions=99"], "long", "over browser.max_actions"),
        (["grpo.answer_episodes=1"], "long", "2 or more"),
        (["runtime.report_to=tensorbord"], "long", "no tracker tensorbord"),
    ],
)
def test_a_mistake_is_one_line(train, settings, reward, message):
    (line,) = train(*settings, reward=reward, ok=False)[0].splitlines()
    assert message in line


def test_a_reward_that_is_no_number_is_refused():
    with pytest.raises(UserError, match="finite number or None, not nan"):
        load_reward(lambda *_: float("nan"), HardwareSettings(), [])([None], [None])


def test_sources_are_mixed_by_weight_and_a_small_one_does_not_cut_a_large_one(make_loop):
    loop = make_loop(GRPOSettings(questions=4))
    pools = [
        [Question(question=f"{kind}{n}") for n in range(size)]
        for kind, size in (("a", 800), ("b", 20))
    ]
    loop.task.sources = list(zip(pools, (9, 1), strict=True))
    drawn = [each.question for batch in islice(loop._batches(), 250) for each in batch]
    assert len(set(drawn)) == 820
    assert Counter(text[0] for text in drawn)["b"] / len(drawn) == pytest.approx(0.1, abs=0.03)


def test_answer_only_episodes_share_their_references_and_limits_vary(
    make_loop, tiny_run, starter_questions
):
    actor = make_loop(GRPOSettings(), model=tiny_run / "bc", max_actions=6).actor
    texts = [each.question for each in starter_questions[:12]]
    rollouts = list(actor.roll_out(texts, 2, seed=0, min_actions=3, answer_episodes=3))
    browsed = [each for each in rollouts if each.origin is None]
    limits = [each.episode.settings.max_actions for each in browsed]
    assert limits[::2] == limits[1::2] and set(limits) == {3, 4, 5, 6}
    quoted = [each for each in browsed if len(each.turns) > len(each.episode.steps)]
    assert len(rollouts) - len(browsed) == 3 * len(quoted) > 0
    for first in quoted:
        others = rollouts[rollouts.index(first) + 1 :][:3]
        assert [[turn.prompt for turn in each.turns] for each in others] == [
            [first.turns[-1].prompt]
        ] * 3
    assert len({each.episode.answer for each in rollouts}) > len(quoted) + 1


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_model_with_adapters_is_saved_as_an_ordinary_one(make_model, tmp_path, family):
    folder, hardware = make_model(family), HardwareSettings(precision="fp32")
    policy = Policy(folder, hardware, train=True)
    tune(policy.model, TuningSettings(lora_rank=2, trainable_layers=1), bf16=False)
    for weight in trainable(policy.model).values():
        torch.nn.init.normal_(weight, std=0.3)
    policy.save(tmp_path)
    assert (
        load_file(tmp_path / "model.safetensors").keys()
        == load_file(folder / "model.safetensors").keys()
    )
    models = policy, Policy(tmp_path, hardware), Policy(folder, hardware)
    tuned, saved, start = (each.logits([(TokenTree([5, 6, 7]), 2)]) for each in models)
    assert torch.allclose(tuned, saved, atol=1e-5) and not torch.allclose(tuned, start, atol=1e-2)
