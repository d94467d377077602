"""The client: retries, limits, one-line errors, and keys that stay secret."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import traceback

import httpx
import pytest

from webgpt.data import UserError
from webgpt.env import Corpus, check_replay
from webgpt.evaluation import Rag, RagSettings
from webgpt.policy import RemoteError, RemoteModel
from webgpt.policy.remote.client import Limits

KEY = "sk-test-0123456789"
HELLO = [{"role": "user", "content": "Hello"}]


def in_turn(*replies):
    replies = iter(replies)
    return lambda _: next(replies)


def test_it_waits_as_told_and_tries_again(server):
    server.reply = in_turn((429, {}), (500, {}), "<think>Hm.</think>\nHi")
    server.retry_after = "0.1"
    assert RemoteModel("openai:org/m:7b").chat(HELLO) == "Hi"
    first, second, _ = server.requests
    assert second["at"] - first["at"] >= 0.1
    assert first["model"] == "org/m:7b"


def test_reasoning_is_no_part_of_a_reply(server):
    model = RemoteModel("m")
    for reply, text in {
        "Hm.</think>Hi": "Hi",
        "Hi <think>Hm.</think>there<think>Ah.</think>": "Hi there",
        "<think>Hm.</think>Hi\n<think>Or, on second": "Hi",
        "Quote: The <think> tag opens it.": "Quote: The <think> tag opens it.",
    }.items():
        server.reply = in_turn(reply)
        assert model.chat(HELLO) == text


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, {"error": {"message": f"Wrong key {KEY[:12]}***"}}), "check OPENAI_API_KEY"),
        ((404, {}), "has no model 'm'"),
        ((429, {"error": {"message": "Slow\ndown"}}), "429: Slow down; set WEBGPT_REMOTE_RPM"),
        ((500, {"detail": f"Bearer {KEY} and url-secret broke"}), "Bearer \\*\\*\\* and"),
        ((200, {"choices": []}), "no chat completion"),
        ((200, "<html>"), "no chat completion"),
    ],
)
def test_a_failure_is_one_line_without_secrets(server, monkeypatch, reply, message):
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    server.reply = lambda _: reply
    model = RemoteModel("m", f"{server.url}?token=url-secret", Limits(retries=1))
    with pytest.raises(RemoteError, match=message) as caught:
        model.chat(HELLO)
    shown = "".join(traceback.format_exception(caught.value))
    assert KEY[:12] not in shown and "url-secret" not in shown
    assert "\n" not in str(caught.value)
    assert server.requests[0]["key"] == f"Bearer {KEY}"
    assert server.requests[0]["path"] == "/v1/chat/completions?token=url-secret"


def test_a_reply_cannot_repeat_the_key_but_keeps_a_placeholder(server, monkeypatch):
    server.reply = lambda _: f"none of {KEY}"
    for key, expected in [(KEY, "none of ***"), ("none", f"none of {KEY}")]:
        monkeypatch.setenv("OPENAI_API_KEY", key)
        assert RemoteModel("m").chat(HELLO) == expected


def test_a_slow_or_absent_server(server):
    server.reply = lambda _: time.sleep(0.5) or "Late"
    with pytest.raises(RemoteError, match=r"no reply in 0\.05 s"):
        RemoteModel("m", limits=Limits(timeout=0.05, retries=0)).chat(HELLO)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(RemoteError, match=f"^cannot reach {address};"):
            RemoteModel("m", f"http://me:password@{address}/v1", Limits(retries=0)).chat(HELLO)


def test_mistakes_in_the_setup(no_account, monkeypatch):
    with pytest.raises(UserError, match="set OPENAI_API_KEY"):
        RemoteModel("m")
    with pytest.raises(UserError, match="must look like"):
        RemoteModel("m", "localhost:8000")
    monkeypatch.setenv("WEBGPT_REMOTE_RPM", "fast")
    with pytest.raises(UserError, match="rpm"):
        RemoteModel("m")


def test_it_drops_what_a_reasoning_model_refuses(server):
    def refusal(name):
        return 400, {"error": {"param": name, "code": "unsupported_parameter"}}

    server.reply = in_turn(refusal("max_tokens"), refusal("temperature"), "Hi")
    assert RemoteModel("m").chat(HELLO, max_tokens=9) == "Hi"
    assert server.requests[-1]["max_completion_tokens"] == 9
    assert not {"max_tokens", "temperature"} & set(server.requests[-1])


def test_the_rate_limit_counts_retries(server, monkeypatch):
    monkeypatch.setenv("WEBGPT_REMOTE_RPM", "400")
    server.reply = in_turn("Hi", (500, {}), (500, {}), "Hi")
    model = RemoteModel("m")
    model.chat(HELLO)
    start = time.monotonic()
    model.chat(HELLO)
    assert time.monotonic() - start >= 0.3


def test_requests_run_side_by_side_up_to_the_limit(server):
    pair, active, peaks = threading.Barrier(2, timeout=10), [], []

    def reply(prompt):
        active.append(prompt)
        pair.wait()
        time.sleep(0.03)
        peaks.append(len(active))
        active.remove(prompt)
        return prompt

    server.reply = reply
    model = RemoteModel("m", limits=Limits(concurrency=2, retries=0))
    found = model.map(lambda text: model.chat([{"role": "user", "content": text}]), "abcd")
    assert dict(found) == {each: each for each in "abcd"}
    assert max(peaks) == 2


@pytest.mark.skipif(not os.environ.get("WEBGPT_TEST_SERVE"), reason="slow: set WEBGPT_TEST_SERVE=1")
def test_against_transformers_serve(
    no_account, monkeypatch, tiny_model, starter_corpus, small_view, tmp_path
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    folder = shutil.copytree(tiny_model, tmp_path / "chat")
    (folder / "chat_template.jinja").write_text("{{ messages[-1].content }}")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    serve = [sys.executable, "-m", "transformers.cli.transformers", "serve", str(folder)]
    serve += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    log = tmp_path / "serve.log"
    with log.open("w") as output, subprocess.Popen(serve, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_up(port):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            url, limits = f"http://127.0.0.1:{port}/v1", Limits(retries=0)
            model = RemoteModel(str(folder), url, limits)
            assert model.chat(HELLO, max_tokens=8)
            settings = RagSettings(model=model.system, browser=small_view, max_tokens=8)
            rag = Rag(Corpus(starter_corpus), settings, model_browses=True, base_url=url)
            (episode,) = rag.answer(["Why ice?"])
            assert (episode.stop_reason, episode.answer) == ("action_limit", "")  # it is random
            check_replay(episode)
            with pytest.raises(RemoteError, match="nonesuch"):
                RemoteModel("nonesuch", url, limits).chat(HELLO)
        finally:
            process.kill()


def is_up(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", verify=False).is_success
    except httpx.TransportError:
        return False
