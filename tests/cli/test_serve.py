"""The ask page, on a real server with the tiny run's models."""

import json
import shutil
import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import httpx
import pytest

from webgpt.cli.ask.desk import MAX_WAITING, Desk
from webgpt.cli.ask.server import Server
from webgpt.data.records import Page, SearchResult
from webgpt.env.web import WebUnavailable
from webgpt.labeling.server import listen
from webgpt.policy import Actor
from webgpt.training import Run

MARKUP = "<img src=x onerror=alert(1)>"
URLS = ["https://sea.test/otters", "javascript:alert(1)"]


class Sea:
    """Its searches wait at a gate, and some fail."""

    def __init__(self):
        self.gate, self.asked = threading.Event(), []
        self.gate.set()

    def search(self, query, count):
        assert self.gate.wait(30)
        if query == "outage":
            raise WebUnavailable("the service is down")
        if query == "bug":
            raise KeyError("a secret")
        return [SearchResult(url=url, title=MARKUP, snippet="Otters.") for url in URLS]

    def fetch(self, url):
        return Page(url=url, title=MARKUP, text=f"Otters hold hands. {MARKUP}")


@pytest.fixture(scope="module")
def run(tiny_run):
    return Run(tiny_run, interactive=True)


@pytest.fixture
def sea(run, monkeypatch):
    """A script stands in for the policy. Only the last sample finds an answer."""
    web = Sea()

    def act(_, agents, memory=None):
        web.asked += [agent.browser.question for agent in agents]
        return [reply(agent.browser, agent is agents[-1]) for agent in agents]

    def reply(browser, is_last):
        if browser.done:
            return f"They hold hands [1]. {MARKUP} [2]"
        if browser.steps and (not is_last or browser.question == "nonsense"):
            return "End: Nonsense"
        first = [f"Search {browser.question}", "Clicked on link 0", "Quote: Otters hold hands."]
        return [*first, "Back", "Clicked on link 1", f"Quote: {MARKUP}"][len(browser.steps)]

    view = run.actor.browser.model_copy(update={"max_actions": 9, "max_quotes": 2})
    monkeypatch.setattr(run, "actor", replace(run.actor, web=web, browser=view))
    monkeypatch.setattr(Actor, "_act", act)
    yield web
    web.gate.set()


@pytest.fixture
def server(run):
    listener = listen("127.0.0.1", 0)
    served = Server(Desk(run, 3), MARKUP, "127.0.0.1")
    served.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=served.serve_on, args=(listener,))
    thread.start()
    with httpx.Client(base_url=served.url, trust_env=False, verify=False, timeout=30) as client:
        served.http = client
        yield served
    served.should_exit = True
    thread.join()


@contextmanager
def asking(server, question):
    with server.http.stream("POST", "/api/ask", json={"question": question}) as response:
        yield map(json.loads, response.raise_for_status().iter_lines())


def ask(server, question):
    with asking(server, question) as events:
        return list(events)


def test_the_steps_and_the_answer_are_those_of_an_unwatched_run(server, run, monkeypatch):
    two_batches = run.actor.sampler.model_copy(update={"batch_size": 2})
    monkeypatch.setattr(run, "actor", replace(run.actor, sampler=two_batches))
    *events, last = ask(server, " Why is the sky blue? ")

    (pool,) = run.actor.sample(["Why is the sky blue?"], 3, seed=0)
    for number, episode in enumerate(pool):
        commands = [each["command"] for each in events if each.get("sample") == number]
        assert commands == [step.command for step in episode.steps]
        assert last["answers"][number]["answer"] == episode.answer
    rewards = [each["reward"] for each in last["answers"]]
    assert rewards[last["best"]] == max(rewards)


def test_bad_questions_and_other_sites_are_refused(server, sea):
    def status(**request):
        return server.http.post("/api/ask", **request).status_code

    for body in ({"question": " \n"}, {"question": "é" * 1001}, {"question": 5}, []):
        assert status(json=body) == 422
    for kind in ({}, {"Content-Type": "text/plain; application/json"}):
        assert status(content='{"question": "Why?"}', headers=kind) == 415
    for host in ("other.test", "127.0.0.1.other.test:80", "[::1"):
        assert status(json={"question": "Why?"}, headers={"Host": host}) == 403
    assert "access-control-allow-origin" not in server.http.options("/api/ask").headers
    assert sea.asked == []

    page = server.http.get("/", headers={"Host": "localhost:1"}).raise_for_status()
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert MARKUP not in page.text
    assert ask(server, "é" * 1000)[-1]["best"] == 2


def test_a_failure_ends_one_question_only(server, sea):
    assert "the service is down" in ask(server, "outage")[-1]["error"]
    assert "secret" not in ask(server, "bug")[-1]["error"]
    assert ask(server, "otters")[-1]["event"] == "answer"


def test_questions_wait_in_a_bounded_line_and_leave_it_with_their_visitors(server, sea):
    sea.gate.clear()
    with ExitStack() as last_visitor:
        with ExitStack() as others:
            first = others.enter_context(asking(server, "first"))
            assert [next(first)["event"] for _ in range(2)] == ["queued", "start"]
            waiting = [others.enter_context(asking(server, "gone")) for _ in range(MAX_WAITING - 1)]
            last = last_visitor.enter_context(asking(server, "last"))
            assert [next(each)["ahead"] for each in (*waiting, last)] == [1, 2, 3, 4]
            assert server.http.post("/api/ask", json={"question": "more"}).status_code == 429
        assert [next(last)["ahead"] for _ in range(3)] == [3, 2, 1]
        deadline = time.monotonic() + 30
        while len(server.desk._line) > 1 and time.monotonic() < deadline:
            time.sleep(0.01)  # no event tells of the first one's leaving
        sea.gate.set()
        assert list(last)[-1]["event"] == "answer"
    assert [each for each in sea.asked if each != "last"] == ["first"] * 3  # one step a sample


def test_stopping_the_server_does_not_wait_for_the_answer(server, sea):
    sea.gate.clear()
    with asking(server, "otters") as events:
        server.should_exit = True
        assert list(events)[-1] == {"event": "error", "error": "The server was stopped."}


def test_a_wrong_folder_or_a_busy_port_is_reported_before_models_load(
    webgpt, tmp_path, monkeypatch
):
    monkeypatch.setattr("webgpt.cli.serve.prepare_for_models", lambda: pytest.fail("loaded"))
    assert "not a run" in webgpt("serve", "--run", tmp_path, ok=False).stderr
    (tmp_path / "run.json").write_text("{}")
    for stage in ("bc", "reward"):
        (tmp_path / stage).mkdir()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = webgpt("serve", "--run", tmp_path, "--port", taken.getsockname()[1], ok=False)
    assert "cannot listen" in busy.stderr


def test_the_page_shows_the_browsing_and_the_cited_answer_as_text(server, sea):
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=program).new_page(), []
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.goto(server.url)

        def type_in(question):
            page.fill("#question", question)
            page.keyboard.press("Enter")

        type_in(MARKUP)
        expect(page.locator("#answer")).to_have_text(f"They hold hands [1]. {MARKUP} [2]")
        expect(page.get_by_text("shows the source of a claim, not its truth")).to_be_visible()
        expect(page.locator("#trail-title")).to_contain_text("sample 3, which the reward model")
        for part in ("#asked", "#trail", "#page-title", "#lines", "#quote-2 blockquote"):
            assert MARKUP in page.text_content(part)
        assert page.locator("img").count() == 0
        assert page.locator("#references a").all_text_contents() == URLS[:1]
        page.get_by_role("link", name="[2]").press("Enter")
        assert URLS[1] in page.text_content("#references :target")
        page.locator("#trail :checked").press("ArrowUp")
        assert page.text_content("#quote-count") == "1 of at most 2"

        sea.gate.clear()
        type_in("otters")
        page.click("#stop")
        assert page.text_content("#status") == "Stopped." and page.is_hidden("#sources")
        sea.gate.set()
        type_in("nonsense")
        expect(page.locator("#status")).to_contain_text("judged the question to be nonsense")
        type_in("outage")
        expect(page.locator("#status")).to_contain_text("cannot be reached")
    assert problems == []
