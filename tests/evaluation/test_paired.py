"""Joining answers by question, and saved verdicts."""

import sys
from unittest.mock import Mock

import pytest

from webgpt.data import Answer, Comparison, Question
from webgpt.evaluation import paired
from webgpt.evaluation.gold import find_golds
from webgpt.policy.remote.client import RemoteModel


@pytest.mark.parametrize(
    ("asked", "known", "same"),
    [
        ("What is C++?", "What is C#?", False),
        ("What is 6*2?", "What is 6/2?", False),
        ("Is -1 odd?", "Is 1 odd?", False),
        ("what is 2 + 2", "What is 2+2?", True),
        ("Who is well known?", "Who is well-known?", True),
    ],
)
def test_symbols_keep_questions_apart(asked, known, same):
    [found] = find_golds([Answer(question=asked, answer="")], [Question(question=known)])
    assert bool(found) == same


def test_verdicts_are_reused_only_from_the_same_server(tmp_path, monkeypatch):
    asked = []

    def compare(model, *pair):
        asked.append(model.address)
        return Comparison(question="Why?", answers=pair, score=1, source="model")

    monkeypatch.setattr(paired, "compare_remotely", compare)
    monkeypatch.setitem(sys.modules, "openai", Mock())  # slow to import, and nothing is sent
    pair = Answer(question="Why?", answer="So."), Answer(question="Why?", answer="No.")
    urls = ["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1", "http://127.0.0.1:1/b/v1"]
    for url in [*urls, "http://me:secret@127.0.0.1:1/v1/?key=secret"]:
        paired.by_judge([pair], RemoteModel("m", url), tmp_path / "progress.jsonl")
    assert asked == urls
