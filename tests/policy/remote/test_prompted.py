"""A remote model as a baseline, a teacher and a comparer."""

import json
import re
import subprocess
import sys

import pytest

from webgpt.data import Answer, Comparison, Episode, Reference, read_records, write_records
from webgpt.env import Browser, Corpus, build_corpus
from webgpt.policy.remote.replies import find_answer, find_command

KEY = "sk-test-0123456789"
FACT = "Sea otters hold hands while they sleep in kelp."
HTML = (
    '<p>Sea otters hold hands while they sleep in <a href="https://b.test/kelp">kelp</a>. '
    "Their fur is the densest of any animal.</p>"
)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("otters")
    pages = [
        {"url": "https://a.test/otters", "title": "Otters", "html": HTML},
        {"url": "https://b.test/kelp", "title": "Kelp", "text": "A tall seaweed."},
    ]
    (folder / "pages.jsonl").write_text("\n".join(map(json.dumps, pages)))
    build_corpus([folder / "pages.jsonl"], folder / "corpus")
    return folder / "corpus"


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        ('Sure! Let me look.\n\n**Command:** `Search "sea otters"`', "Search sea otters"),
        ("Search results look good.\nI pick one:\n```\nClick on link 2\n```", "Clicked on link 2"),
        ("Search is done, so:\nAction:\n\n> end: answer.", "End: Answer"),
        ("1. Search for otters\n2. Clicked on link 0", "Search otters"),
        ("I will now run `Scroll down`, to see more.", "Scrolled down 1"),
        ("Clicked on link 【3†Otters†a.test】", "Clicked on link 3"),
        ("Find in page: <fur>", "Find in page: fur"),
        ("Back in 1990, otters were rare.\nTop marks!", None),
        ("Command: Search <query>\nBack", "Search query"),
        ("", None),
        ('Quote: "Sea otters hold hands" (it helps)', "Quote: Sea otters hold hands"),
        ("Quote: they sleep\nin 【0†kelp†b.test】.\nThat helps!", "Quote: they sleep in kelp."),
        ("Quote: Sea otters ... any animal.", "Quote: Sea otters━any animal"),
        ("Quote: Otters can fly.", "Quote: Otters can fly."),
    ],
)
def test_a_command_is_found_in_a_chatty_reply(corpus, reply, command):
    browser = Browser("Why?", Corpus(corpus))
    browser.step("Search otters")
    browser.step("Clicked on link 0")
    assert find_command(reply, browser.view.document) == command


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("**Answer:** Yes [1, 2, 7]. No [0].", "Yes [1][2]. No."),
        ("Yes [Quote 2](https://x.test).\n\n### References\n[1] Made up", "Yes [2]."),
        ("Yes [[9]7] [9][1] [2", "Yes [1]"),
        ("[1]", ""),
    ],
)
def test_an_answer_cites_only_real_quotes(reply, answer):
    assert find_answer(reply, 2) == answer


def researcher(prompt):
    """Rambles once and makes up a quote once, and mends each when it is told."""
    if "♦Next action" not in prompt:
        return f"They hold hands [1][4]. {KEY}\n\nSources:\n[4] My memory"
    if "♦Past actions\n\n" in prompt:
        return "Command: Search otters" if "not a command" in prompt else "What a fine question!"
    if "Search results for" in prompt:
        return "The first looks right.\nCommand: click link 0"
    if "From Otters" in prompt:
        return "End: Answer"
    return f"Quote: {FACT}" if "not on this page" in prompt else "Quote: Otters can fly."


def test_a_teacher_outlasts_an_outage(server, webgpt, corpus, tmp_path, monkeypatch, tiny_model):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("WEBGPT_REMOTE_CONCURRENCY", "1")
    questions, taught = tmp_path / "questions.txt", tmp_path / "taught.jsonl"
    questions.write_text("Do otters sleep?\nDo otters drift?\n")
    (recipe := tmp_path / "recipe.toml").write_text("[browser]\nmax_quotes = 1\n")
    command = ["answer", "--questions", questions, "--model", "openai:m", "--corpus", corpus]
    command += ["--demonstrations", taught, "--recipe", recipe, "--set", "browser.max_actions=5"]
    command += ["--no-check"]

    def is_late(prompt):
        return "drift" in prompt and "♦Next action" not in prompt

    server.reply = lambda prompt: (503, {}) if is_late(prompt) else researcher(prompt)
    assert "1 finished" in webgpt(*command, ok=False).stderr
    assert not taught.exists()
    with (tmp_path / "taught.jsonl.progress").open("a") as file:
        file.write('{"version": 1, "set')  # as a kill would leave it
    server.reply, server.requests[:] = researcher, []
    assert f'"{FACT}"' in webgpt(*command).stdout
    assert not any("Do otters sleep?" in str(each) for each in server.requests)
    server.requests.clear()
    webgpt(*command)
    assert not server.requests

    episodes = read_records(taught, Episode)
    assert len(episodes) == 2
    for episode in episodes:
        commands = [step.command for step in episode.steps]
        assert commands == ["Search otters", "Clicked on link 0", f"Quote: {FACT}"]
        assert episode.answer == "They hold hands [1]. ***"
        assert (episode.source, episode.system) == ("model", "openai:m")
        assert episode.settings.max_quotes == 1  # the recipe's
    assert not any(KEY in path.read_text() for path in tmp_path.iterdir())
    webgpt("train", "bc", taught, "--model", tiny_model, "--out", tmp_path / "bc")


def test_a_baseline_needs_no_torch(server, corpus):
    server.reply = researcher
    program = "import sys\nfrom webgpt.cli.main import main\ntry: main()\n"
    program += "finally: assert 'torch' not in sys.modules"
    command = ["answer", "Do otters sleep?", "--model", "openai:m", "--corpus", corpus, "--json"]
    command += ["--no-check"]
    done = subprocess.run([sys.executable, "-c", program, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["references"][0]["extract"] == FACT


def test_a_refused_question_is_not_the_models_failure(server, webgpt, corpus, tiny_judge, tmp_path):
    rows = [
        {"question": f"What do otters {verb}?", "answers": ["hands"]} for verb in ("hold", "eat")
    ]
    (file := tmp_path / "trivia.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = ["eval", "triviaqa", file, "--model", "openai:m", "--corpus", corpus, "--json"]
    command += ["--out", tmp_path / "out", "--set", f"judge={tiny_judge}"]

    server.reply = lambda _: (400, {"detail": "Too long"})
    assert "answered 400: Too long" in webgpt(*command, ok=False).stderr
    server.reply = lambda prompt: (400, {}) if "otters eat" in prompt else researcher(prompt)
    metrics = json.loads(webgpt(*command).stdout)
    assert (metrics["questions"], metrics["missing"]) == (1, 1)
    assert metrics["systems"]["openai:m"]["correct"]["value"] == 1
    assert "correct" in metrics["systems"]["scripted"]

    server.reply = lambda _: "End: Nonsense"  # other settings, so nothing saved is used
    metrics = json.loads(webgpt(*command, "--set", "temperature=0").stdout)
    assert metrics["systems"]["openai:m"]["answered"]["value"] == 0


def test_a_comparer_is_asked_in_both_orders(server, webgpt, tmp_path):
    for name, text in [("ours", "Good [1]."), ("theirs", "Poor [1].")]:
        references = [Reference(extract=f"Quoted in {text[:4]}")]
        asked = ["Fair?", "Biased?", "Mute?"]
        answers = [Answer(question=each, answer=text, references=references) for each in asked]
        write_records(tmp_path / f"{name}.jsonl", answers)

    def judge(prompt):
        good = re.search(r"♦Answer (.)\nGood", prompt)[1]
        if "Mute?" in prompt:
            return "A hard choice."
        return f"Verdict: B would be rash.\n**Verdict:** {'A' if 'Biased?' in prompt else good}"

    server.reply = judge
    command = ["eval", "compare", tmp_path / "ours.jsonl", tmp_path / "theirs.jsonl", "--json"]
    command += ["--judge", "openai:m", "--out", tmp_path / "out"]
    metrics = json.loads(webgpt(*command).stdout)
    assert (metrics["win_rate"]["value"], metrics["unjudged"]) == (0.75, 1)
    assert metrics["order_agreement"]["value"] == 0.5
    written = read_records(tmp_path / "out" / "comparisons.jsonl", Comparison)
    assert [(each.score, each.source) for each in written] == [(1, "model"), (0, "model")]
    assert all("Quoted in Poor" in str(each) for each in server.requests)
    assert not any("theirs" in str(each) for each in server.requests)

    server.requests.clear()
    webgpt(*command)
    assert len(server.requests) == 1  # only the pair without a verdict
    server.requests.clear()
    webgpt(*command, "--blind")
    assert server.requests and not re.search(r"Quoted|\[1\]", str(server.requests))
