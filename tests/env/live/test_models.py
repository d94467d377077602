"""Trained models on a live web: the starter corpus, served on loopback."""

import json

import pytest

from webgpt.env import Corpus
from webgpt.env.live import pacing


@pytest.fixture
def served(site, starter_corpus, monkeypatch):
    """Each page of the corpus is /page?url=URL, and has no links."""
    corpus = Corpus(starter_corpus)

    def search(handler):
        found = corpus.search(handler.asked.query["q"], 3) or corpus.search("sky", 3)
        rows = [
            {"url": f"{site.url}/page?url={each.url}", "title": each.title, "content": each.snippet}
            for each in found
        ]
        return {"results": rows}

    def page(handler):
        found = corpus.fetch(handler.asked.query["url"])
        return f"<title>{found.title}</title><p>{found.text}</p>"

    site.routes = {"/search": search, "/page": page}
    monkeypatch.setattr(pacing, "GRACE_SECONDS", 60)  # so that a busy machine changes no batch
    return site


@pytest.fixture
def questions(starter_questions, tmp_path):
    path = tmp_path / "questions.txt"
    path.write_text("\n".join(each.question for each in starter_questions[:4]))
    return path


def test_a_run_answers_from_a_site_and_again_offline(served, live, webgpt, tiny_run, questions):
    asked = ["answer", "--questions", questions, "--run", tiny_run, "--json", "--corpus"]
    first = webgpt(*asked, live().path).stdout
    urls = [each["url"] for line in first.splitlines() for each in json.loads(line)["references"]]
    assert urls and all(url.startswith(served.url) for url in urls)
    connections = served.connections
    assert webgpt(*asked, live("offline=true").path).stdout == first
    assert served.connections == connections


def test_ppo_goes_on_from_where_the_web_stopped_it(
    served, live, webgpt, tiny_run, questions, tmp_path, monkeypatch
):
    from webgpt.training.rl.loop import Loop

    def train(out, ok=True):
        models = ["--model", tiny_run / "bc", "--reward", tiny_run / "reward"]
        sizes = ["ppo.iterations=2", "ppo.questions=2", "ppo.samples=2", "ppo.learning_rate=1e-3"]
        sizes += ["sampler.max_command_tokens=8", "sampler.max_answer_tokens=8"]
        options = [part for each in sizes for part in ("--set", each)]
        options += ["--corpus", web.path, "--out", tmp_path / out]
        return webgpt("train", "ppo", questions, *models, *options, ok=ok).stderr

    web, iterate, steps = live(), Loop.iterate, []

    def spend_the_budget_in_the_first(self, batch, step, episodes):
        steps.append(step)
        log = iterate(self, batch, step, episodes)
        if len(steps) == 1:
            live("budget=0")
        return log

    monkeypatch.setattr(Loop, "iterate", spend_the_budget_in_the_first)
    assert "1 iteration(s) are saved" in train("resumed", ok=False).splitlines()[-1]
    live("budget=none")
    train("resumed")
    assert steps == [1, 2, 2] and not list(tmp_path.glob(".*.partial"))
    assert "up to date" in train("resumed")

    live("offline=true")
    train("unbroken")
    resumed, unbroken = (tmp_path / out / "model.safetensors" for out in ("resumed", "unbroken"))
    assert resumed.read_bytes() == unbroken.read_bytes()


def test_a_recipe_names_the_web_of_rl_and_the_evaluation(site, tmp_path):
    from webgpt.training import load_recipe

    (tmp_path / "r.toml").write_text(f'web = "live"\nsearch = "searxng={site.url}"')
    assert load_recipe(tmp_path / "r.toml").browsed(tmp_path / "run") == tmp_path / "live"
    assert (tmp_path / "live/web.json").is_file()
    assert load_recipe().browsed(tmp_path / "run") == tmp_path / "run/corpus"
