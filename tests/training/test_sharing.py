"""Runs and checkpoints go to a folder and to a hub on loopback, and answer the same from there."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import ModelCard

ASK = "answer", "Why is ice slippery?", "--json", "--no-check", "-n", 2
TOKEN = "hf_loopback"


class Hub(BaseHTTPRequestHandler):
    """The routes that the hub's own library calls, for one repository."""

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials"}, 401)
        if self.path.endswith("/repos/create"):
            server.created = json.loads(body)
            return self.reply({"url": f"{server.address}/me/mine"})
        if "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply({"files": [each | mode for each in json.loads(body)["files"]]})
        if "/commit/" not in self.path:
            return self.reply({})  # the model card is valid
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                server.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del server.files[line["value"]["path"]]
        self.reply({"commitUrl": f"{server.address}/me/mine/commit/1", "commitOid": self.commit})

    def do_GET(self):
        files, path = self.server.files, unquote(urlsplit(self.path).path)
        if "/me/mine" not in path:
            return self.reply({"error": "Repository not found"}, 404)
        if "/resolve/" in path:
            name = path.split("/", 5)[5]
            return self.reply(files.get(name, b""), 200 if name in files else 404)
        if "/tree/" in path:
            return self.reply(
                [
                    {"type": "file", "path": name, "size": len(data), "oid": digest(data)}
                    for name, data in files.items()
                ]
            )
        siblings = [{"rfilename": name} for name in files]
        self.reply({"id": "me/mine", "sha": self.commit, "siblings": siblings})

    do_HEAD = do_GET

    @property
    def commit(self):
        return digest(b"".join(self.server.files.values()))

    def reply(self, body, status=200):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", digest(body))
        self.send_header("X-Repo-Commit", self.commit)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def log_message(self, *_):
        pass


def digest(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub(tmp_path):
    """`hub.run` is a command in its own process, as the library reads its settings at import."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.address = {}, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def run(*arguments, token=TOKEN, ok=True):
        own = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        own |= {"HF_ENDPOINT": server.address, "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": token}
        command = [sys.executable, "-m", "webgpt.cli", *map(str, arguments)]
        done = subprocess.run(command, env=own, capture_output=True, text=True)
        assert (done.returncode == 0) == ok, done.stderr
        return done

    server.run = run
    yield server
    server.shutdown()
    server.server_close()


def answer(result):
    record = json.loads(result.stdout)
    return record["answer"], record["references"], record.get("reward")


def test_a_run_is_pushed_and_answers_from_the_hub(hub, webgpt, tiny_run, tmp_path):
    hub.run("hub", "push", tiny_run, "me/mine", "--with-corpus")
    assert hub.created.get("private") or hub.created["visibility"] == "private"
    assert b"--run hf:me/mine\n" in hub.files["README.md"]
    hub.files["corpus/web.json"] = hub.files["bc/code.py"] = b"{}"
    assert answer(hub.run(*ASK, "--run", "hf:me/mine")) == answer(webgpt(*ASK, "--run", tiny_run))
    hub.run("hub", "pull", "me/mine", "--out", tmp_path / "pulled")
    assert (tmp_path / "pulled" / "ppo" / "model.safetensors").is_file()
    assert not [*(tmp_path / "pulled").rglob("*.py"), *(tmp_path / "pulled").rglob("web.json")]

    hub.run("hub", "push", tiny_run / "ppo", "me/mine")
    assert "config.json" in hub.files and not any("/" in name for name in hub.files)
    ask = (*ASK, "--corpus", tiny_run / "corpus", "--model")
    assert answer(hub.run(*ask, "me/mine")) == answer(webgpt(*ask, tiny_run / "ppo"))


def test_a_refusal_is_one_line_and_anothers_files_are_left(hub, tiny_run, tmp_path):
    push = "hub", "push", tiny_run / "bc", "me/mine"
    (line,) = hub.run(*push, token="hf_wrong", ok=False).stderr.splitlines()
    assert "hf auth login" in line and "hf_wrong" not in line
    hub.files["thesis.tex"] = b"years of work"
    assert "did not push" in hub.run(*push, ok=False).stderr and list(hub.files) == ["thesis.tex"]
    pull = hub.run("hub", "pull", "me/other", "--out", tmp_path / "pulled", ok=False)
    assert "cannot fetch hf:me/other" in pull.stderr and not (tmp_path / "pulled").exists()


def test_an_export_has_a_model_card_and_no_labels_or_paths(
    webgpt, tiny_run, tmp_path, tmp_path_factory
):
    out, run = tmp_path / "shared", shutil.copytree(tiny_run, tmp_path / "run")
    shutil.copy(run / "questions" / "rl.jsonl", run / "ppo" / "mine.jsonl")
    stored = json.loads((run / "run.json").read_text())
    stored["recipe"] |= {"model": "private/llama", "reward_function": "private/mine.py:short"}
    (run / "run.json").write_text(json.dumps(stored))
    webgpt("hub", "export", run, "--out", out)
    card = ModelCard.load(out / "README.md")
    correct = json.loads((tiny_run / "metrics.json").read_text())["systems"]["ppo"]["correct"]
    assert "webgpt" in card.data.tags
    assert "{value:.2f} ({low:.2f} to {high:.2f})".format(**correct) in card.text
    question = json.loads((tiny_run / "questions/rl.jsonl").read_text().splitlines()[0])["question"]
    for path in filter(lambda each: each.is_file(), out.rglob("*")):
        assert question.encode() not in path.read_bytes() and "episodes" not in path.name
        assert str(tmp_path_factory.getbasetemp()).encode() not in path.read_bytes()
        assert b"private/" not in path.read_bytes()

    ask = (*ASK, "--corpus", tiny_run / "corpus", "--run")
    assert answer(webgpt(*ask, out)) == answer(webgpt(*ask, tiny_run))
    assert "has no corpus" in webgpt(*ASK, "--run", out, ok=False).stderr
    assert "not empty" in webgpt("hub", "export", tiny_run, "--out", out, ok=False).stderr
    assert "neither" in webgpt("hub", "export", tmp_path, "--out", out / "new", ok=False).stderr
