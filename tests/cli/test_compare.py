"""`webgpt compare`."""

import json
import shutil

import pytest

from webgpt.data import Episode, Question, read_records, write_records

NAME = "<img src=x onerror=alert(1)> $a_$"


@pytest.fixture(scope="module")
def other(tiny_run, tmp_path_factory):
    """The same run with another setting, and a PPO policy that is always right."""
    run = shutil.copytree(tiny_run, tmp_path_factory.mktemp("sweep") / NAME)
    stored = json.loads((run / "run.json").read_text())
    stored["recipe"]["ppo"]["learning_rate"] = 0.125
    (run / "run.json").write_text(json.dumps(stored))
    questions = read_records(run / "questions" / "test.jsonl", Question)
    gold = {each.question: each.gold_answers[0] for each in questions}
    path = run / "evaluation" / "scored" / "ppo.jsonl"
    episodes = read_records(path, Episode)
    write_records(path, [e.model_copy(update={"answer": gold[e.question]}) for e in episodes[::-1]])
    return run


def test_settings_and_paired_differences(webgpt, tiny_run, other, tmp_path):
    page = tmp_path / "page.html"
    found = json.loads(webgpt("compare", tiny_run, other, "--out", page, "--json").stdout)
    assert list(found["settings"]) == ["ppo.learning_rate"]
    assert found["settings"]["ppo.learning_rate"][1] == 0.125
    (first, second), own = found["runs"], json.loads((tiny_run / "metrics.json").read_text())
    ppo, correct = found["systems"]["ppo"], own["systems"]["ppo"]["correct"]
    assert ppo[first]["figures"]["correct"] == correct and ppo[second]["shared"] == 8
    assert ppo[second]["lead"]["correct"]["value"] == pytest.approx(1 - correct["value"])
    same = found["systems"]["bc"][second]["lead"]["words"]
    assert (same["value"], same["low"], same["high"]) == (0, 0, 0)
    assert "<svg" in page.read_text() and "<img" not in page.read_text()


def test_single_stages_have_settings_and_curves(webgpt, tiny_run, tmp_path):
    stages = [shutil.copytree(tiny_run / "ppo", tmp_path / name) for name in "ab"]
    manifest = json.loads((stages[1] / "stage.json").read_text())
    manifest["config"]["ppo"]["clip"] = 0.5
    (stages[1] / "stage.json").write_text(json.dumps(manifest))
    said = webgpt("compare", *stages, "--out", tmp_path / "page.html").stdout
    assert said.splitlines()[1].split() == ["ppo.clip", "0.2", "0.5"]
    assert "<svg" in (tmp_path / "page.html").read_text()


def test_mistakes(webgpt, tiny_run, tmp_path):
    out = "--out", tmp_path / "page.html"
    assert "two or more" in webgpt("compare", tiny_run, tiny_run, *out, ok=False).stderr
    assert "neither a run" in webgpt("compare", tiny_run, tmp_path / "none", *out, ok=False).stderr
    inside = "--out", tiny_run / "report.html"
    assert "inside" in webgpt("compare", tiny_run, tiny_run / "bc", *inside, ok=False).stderr


def test_a_copy_that_failed_under_new_settings_shows_no_old_results(
    webgpt, tiny_run, tiny_settings, tmp_path
):
    copy = shutil.copytree(tiny_run, tmp_path / "copy")
    (tmp_path / "bad.py").write_text("def reward(*_):\n    return 'high'\n")
    bad = "--set", f"reward_function={tmp_path / 'bad.py'}:reward"
    webgpt("run", "--out", copy, *tiny_settings, *bad, ok=False)
    result = webgpt("compare", tiny_run, copy, "--out", tmp_path / "page.html", "--json")
    assert "has not finished" in result.stderr
    assert all(len(each) == 1 for each in json.loads(result.stdout)["systems"].values())
    export = webgpt("hub", "export", copy, "--out", tmp_path / "shared", ok=False)
    assert "has not finished" in export.stderr
