"""A stage that runs a user's own code is skipped only while that code is the same."""

import json
import sqlite3
import subprocess
import sys
from functools import partial
from importlib import import_module

import pytest

from webgpt.data.runtime.users_code import value_hash
from webgpt.training import GRPOSettings, register_advantage, train_rl
from webgpt.training.rl.rewards import reward_as_input


def make(value):
    def reward(episode, question):
        return value

    return reward


def constant(value, episode, question):
    return value


class Constant:
    def __init__(self, value):
        self.value = value

    def __call__(self, episode, question):
        return self.value

    def score(self, episode, question):
        return self.value


def with_a_connection(value):
    weights, connection = {"all": value}, sqlite3.connect(":memory:")  # which cannot be pickled
    return lambda *_: connection and weights["all"]


@pytest.fixture
def train(tiny_run, tmp_path, capsys):
    """The reward that the folder's log has afterwards, and what was said."""

    def train(reward, force=False, **settings):
        train_rl(
            tiny_run / "questions" / "rl.jsonl",
            tiny_run / "bc",
            reward,
            tiny_run / "corpus",
            tmp_path / "out",
            settings=GRPOSettings(iterations=1, questions=1, samples=2, **settings),
            force=force,
        )
        log = json.loads((tmp_path / "out" / "log.jsonl").read_text())
        return log["reward"], capsys.readouterr().err

    return train


@pytest.mark.parametrize(
    "maker",
    [
        make,
        lambda v: partial(constant, v),
        Constant,
        lambda v: Constant(v).score,
        with_a_connection,
    ],
    ids=["closure", "partial", "object", "method", "unpicklable"],
)
def test_a_reward_that_holds_another_value_runs_again(train, maker):
    assert train(maker(1))[0] == 1
    assert "up to date" in train(maker(1))[1]
    assert train(maker(-100))[0] == -100


def test_the_hash_of_a_closure_is_the_same_in_another_process(tmp_path):
    (tmp_path / "made.py").write_text("def make(v):\n    return lambda *_: len(v)\n")
    program = "import made; from webgpt.data.runtime.users_code import value_hash as h; "
    program += "print(h(made.make({'a', 'b', 'c', 'd'})))"
    command = [sys.executable, "-c", program]
    first, second = (subprocess.check_output(command, cwd=tmp_path) for _ in range(2))
    assert first == second and first.strip() and value_hash(constant) == ""


def test_an_edit_to_a_helper_of_a_helper_runs_again(train, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "mine.py").write_text(
        "def reward(episode, question):\n    import helping\n    return helping.VALUE\n"
    )
    (tmp_path / "helping.py").write_text("from deeper import VALUE\n")
    for value in (1, 2):
        (tmp_path / "deeper.py").write_text(f"VALUE = {value}\n")
        assert train(f"{tmp_path / 'mine.py'}:reward")[0] == value
        del sys.modules["helping"], sys.modules["deeper"]  # as a new process would start


def test_a_change_that_cannot_be_seen_is_spoken_of_and_can_be_forced(train, tmp_path):
    def reward(episode, question):
        return int((tmp_path / "value.txt").read_text())

    (tmp_path / "value.txt").write_text("1")
    train(reward)
    (tmp_path / "value.txt").write_text("2")
    value, said = train(reward)
    assert value == 1 and "cannot be ruled out; --force" in said
    assert train(reward, force=True)[0] == 2
    assert "up to date" in train(reward)[1]


def test_a_changed_estimator_runs_again(train):
    def register(value):
        @register_advantage
        def flat(group):
            return [value] * len(group.episodes)

    for value, is_skipped in ((1, False), (1, True), (2, False)):
        register(value)
        assert ("up to date" in train(make(1), advantage="flat")[1]) == is_skipped


def test_the_file_of_a_wrapped_function_is_an_input(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "inner_reward.py").write_text("def base(*_):\n    return 1\n")
    base = import_module("inner_reward").base
    assert tmp_path / "inner_reward.py" in reward_as_input(lambda *a: 2 * base(*a))[1]
