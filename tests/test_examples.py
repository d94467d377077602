"""A new command, observation and RL method, each in a file of its own, train a tiny model."""

import ast
import json
from importlib import import_module
from pathlib import Path
from statistics import fmean

import pytest
from safetensors.torch import load_file

from webgpt.data import Episode, TrainingEpisode, read_records, write_records
from webgpt.data.runtime.registry import load_files
from webgpt.env import Browser, RecordedWeb, check_replay
from webgpt.policy.checkpoint import read_card

EXAMPLES = Path(__file__).parent.parent / "examples"


def setting(*values):
    return [part for each in values for part in ("--set", each)]


def has_moved(trained, start):
    new, old = (load_file(each / "model.safetensors") for each in (trained, start))
    return any(not new[name].equal(old[name]) for name in old)


@pytest.fixture
def grpo(webgpt, tiny_run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def long(episode, question):\n    return sum(len(s.command) for s in episode.steps)\n"
    )

    def train(model, *options, ok=True):
        result = webgpt(
            *("train", "grpo", tiny_run / "questions" / "rl.jsonl", "--model", model),
            *("--corpus", tiny_run / "corpus", "--out", tmp_path / "grpo"),
            *("--reward", f"{tmp_path / 'mine.py'}:long", *options),
            *setting("grpo.iterations=1", "grpo.questions=3", "grpo.samples=4"),
            ok=ok,
        )
        if not ok:
            return result.stderr
        return read_records(tmp_path / "grpo/episodes/iteration-000001.jsonl", TrainingEpisode)

    return train


@pytest.mark.parametrize("name", ["drop_quote", "compact_observation", "rloo"])
def test_each_is_short_and_uses_only_public_names(name):
    text = (EXAMPLES / f"{name}.py").read_text()
    imports = [each for each in ast.walk(ast.parse(text)) if isinstance(each, ast.ImportFrom)]
    assert len(text.splitlines()) < 60 and "import webgpt" not in text and imports
    for each in imports:
        assert {alias.name for alias in each.names} <= set(import_module(each.module).__all__)


def test_a_new_command_is_cloned_and_sampled(webgpt, grpo, tiny_run, tiny_model, tmp_path):
    load = ["--load", EXAMPLES / "drop_quote.py"]
    load_files(load[1:])

    def with_a_change_of_mind(episode):
        settings = episode.settings.model_copy(update={"commands": ("drop_quote",)})
        browser = Browser(episode.question, RecordedWeb(episode), settings)
        commands = [each.command for each in episode.steps]
        quote = next(at for at, each in enumerate(commands) if each.startswith("Quote:"))
        for command in [*commands[: quote + 1], "Drop quote 1", commands[quote], "End: Answer"]:
            if not browser.done:
                browser.step(command)
        return browser.episode("It is so [1].", "rule")

    taught = read_records(tiny_run / "demonstrations" / "episodes.jsonl", Episode)
    write_records(tmp_path / "demos.jsonl", map(with_a_change_of_mind, taught))
    webgpt(
        *("train", "bc", tmp_path / "demos.jsonl", "--model", tiny_model, *load),
        *("--out", tmp_path / "bc", *setting("bc.epochs=3", "bc.learning_rate=1e-2")),
    )
    assert read_card(tmp_path / "bc").browser.commands == ("drop_quote",)
    short = setting("sampler.guided=true", "sampler.max_command_tokens=8")
    episodes = grpo(tmp_path / "bc", *load, *short, *setting("sampler.max_answer_tokens=8"))
    assert any(step.command == "Drop quote 1" for each in episodes for step in each.steps)
    for episode in episodes:
        check_replay(episode)
    assert has_moved(tmp_path / "grpo", tmp_path / "bc")


def test_a_recipe_loads_a_new_observation_for_every_stage(
    webgpt, tiny_settings, tiny_model, tmp_path, monkeypatch
):
    layout, run = EXAMPLES / "compact_observation.py", tmp_path / "run"
    (tmp_path / "recipe.toml").write_text(
        f'base = "starter"\nload = [{json.dumps(str(layout))}]\n[browser]\nobservation = "compact"'
    )
    smaller = setting("ppo.iterations=1", "evaluation.questions=2", "evaluation.n=2")
    webgpt("run", tmp_path / "recipe.toml", "--out", run, *tiny_settings, *smaller)
    episodes = read_records(run / "ppo/episodes/iteration-000001.jsonl", TrainingEpisode)
    assert all(step.observation.startswith("♦Page:") for each in episodes for step in each.steps)
    check_replay(episodes[0])
    assert has_moved(run / "bc", tiny_model)

    # A stored run names its parts, and never runs their file by itself.
    monkeypatch.setattr("webgpt.data.runtime.registry._USERS", {})
    command = ["answer", "Why is ice slippery?", "--run", run, "-n", 1]
    (line,) = webgpt(*command, ok=False).stderr.splitlines()
    assert "'compact'" in line and "--load FILE.py" in line
    webgpt(*command, "--load", layout)


def test_demonstrations_in_the_papers_layout_are_cloned_in_another(
    webgpt, tiny_run, tiny_model, tmp_path, monkeypatch
):
    from webgpt.training import bc

    seen, make_row = [], bc.training_row
    monkeypatch.setattr(bc, "training_row", lambda *a: seen.append(a[1].text) or make_row(*a))
    taught = read_records(tiny_run / "demonstrations" / "episodes.jsonl", Episode)
    write_records(tmp_path / "demos.jsonl", taught[:2])
    webgpt(
        *("train", "bc", tmp_path / "demos.jsonl", "--model", tiny_model, "--out", tmp_path / "bc"),
        *("--load", EXAMPLES / "compact_observation.py", *setting("browser.observation=compact")),
    )
    assert seen[0].startswith("♦Page:") and taught[0].steps[0].observation.startswith("♦Question")


def test_rloo_takes_the_others_mean_for_its_baseline(grpo, tiny_run, tmp_path):
    method = setting("grpo.advantage=rloo", "grpo.loss=reinforce", "grpo.minibatches=1")
    assert "no advantage estimator named 'rloo'" in grpo(tiny_run / "bc", *method, ok=False)
    episodes = grpo(tiny_run / "bc", "--load", EXAMPLES / "rloo.py", *method)
    for each in episodes:
        others = [e.reward for e in episodes if e.group == each.group and e is not each]
        assert each.advantage == pytest.approx(each.reward - fmean(others), abs=1e-3)
    assert any(each.advantage for each in episodes)
    assert has_moved(tmp_path / "grpo", tiny_run / "bc")
