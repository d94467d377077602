"""A bare checkpoint is a system, with or without a reward model; and runs are compared."""

import json
import shutil

import pytest

from webgpt.data import Answer, read_records
from webgpt.policy import SamplerSettings
from webgpt.policy.checkpoint import CARD, read_card
from webgpt.policy.settings import GRAMMAR
from webgpt.training import Checkpoint, Run
from webgpt.training.pipeline.run_file import read_recipe, trained_card

QUESTION = "Why is ice slippery?"


@pytest.fixture(scope="module")
def bare(tiny_run, tmp_path_factory):
    return shutil.copytree(tiny_run / "ppo", tmp_path_factory.mktemp("alone") / "mine")


@pytest.fixture
def own(bare, tiny_run, tiny_judge):
    # The run's precision: alone, a checkpoint takes bf16 where the processor has it.
    settings = "--set", f"judge={tiny_judge}", "--set", "hardware.precision=fp32"
    return ["--model", bare, "--corpus", tiny_run / "corpus", *settings]


def test_a_cloned_policy_records_the_recipes_sampler(tiny_run, tmp_path):
    sampler = read_recipe(tiny_run).sampler
    assert read_card(tiny_run / "bc").sampler == sampler != SamplerSettings()

    # A stored run's card may hold the defaults, and its recipe then speaks for it.
    run = tmp_path / "run"
    shutil.copytree(tiny_run / "bc", run / "bc")
    shutil.copy(tiny_run / "run.json", run)
    card = json.loads((run / "bc" / CARD).read_text())
    card["sampler"] = {name: each for name, each in card["sampler"].items() if name in GRAMMAR}
    (run / "bc" / CARD).write_text(json.dumps(card))
    assert trained_card(run / "bc").sampler == sampler


def test_with_its_reward_model_it_answers_as_its_run_does(webgpt, own, bare, tiny_run):
    def answer(*options):
        record = json.loads(webgpt("answer", QUESTION, "-n", 3, "--json", *options).stdout)
        return record["answer"], record["references"], record.get("reward")

    expected = answer("--run", tiny_run, "--policy", "ppo")
    reward = "--reward", tiny_run / "reward"
    assert expected[1] and answer(*own, *reward) == expected
    assert answer("--run", *own[1:], *reward) == expected
    assert answer(*own)[2] is None


def test_from_python(bare, tiny_run):
    parts = bare, tiny_run / "corpus", tiny_run / "reward"
    alone = Checkpoint(*parts, judge=None, hardware=read_recipe(tiny_run).hardware)
    (ours,) = alone.answer([QUESTION], n=2)
    (theirs,) = Run(tiny_run, policy="ppo", check=False).answer([QUESTION], n=2)
    assert (ours.steps, ours.reward) == (theirs.steps, theirs.reward)


def test_a_runs_browser_can_be_changed(webgpt, tiny_run):
    def quoted(*options):
        record = json.loads(
            webgpt("answer", QUESTION, "--run", tiny_run, "--json", *options).stdout
        )
        return sum(len(each["extract"]) for each in record["references"])

    assert 0 < quoted("--set", "browser.max_quote_chars=20") <= 20 < quoted()


def test_eval_and_label_queue_take_it(webgpt, own, tiny_run, tmp_path):
    questions = tmp_path / "questions.jsonl"
    rows = (tiny_run / "questions" / "test.jsonl").read_text().splitlines(keepends=True)
    questions.write_text("".join(rows[:3]))
    webgpt("eval", "eli5", questions, *own, "--judge", "none", "--out", tmp_path / "eval")
    answers = read_records(tmp_path / "eval" / "answers.jsonl", Answer)
    assert [each.system for each in answers] == ["mine best-of-1"] * 3
    queue = "label", "queue", "--questions", questions, *own[:4], "--project"
    assert "3" in webgpt(*queue, tmp_path / "plain").stdout
    assert "3" in webgpt(*queue, tmp_path / "unsure", "--reward", tiny_run / "reward").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "has no corpus"),
        (["--corpus", ".", "--policy", "grpo"], "single checkpoint"),
        (["--corpus", ".", "--sentences", 2], "--browse expert"),
    ],
)
def test_a_mistake_is_one_line(webgpt, bare, options, message):
    (line,) = webgpt("answer", QUESTION, "--model", bare, *options, ok=False).stderr.splitlines()
    assert message in line


def test_eval_answers_again_when_a_layout_is_edited(webgpt, own, tmp_path):
    (tmp_path / "questions.txt").write_text(QUESTION)
    command = ["eval", "eli5", tmp_path / "questions.txt", *own, "--judge", "none"]
    command += ["--out", tmp_path / "eval", "--load", tmp_path / "lay.py"]
    for word, is_kept in (("A", False), ("A", True), ("B", False)):
        (tmp_path / "lay.py").write_text(
            "from webgpt.env import register_observation\n"
            f"@register_observation\ndef mine(state):\n    return state.text + '{word}'\n"
        )
        said = webgpt(*command, "--set", "browser.observation=mine").stderr
        assert ("already done" in said) == is_kept
