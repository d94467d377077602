"""`webgpt score`, with a judge on a loopback server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

DOCS = ["Cats purr.", "Dogs bark."]
ROWS = [
    {"question": "Who purrs?", "answer": "Cats purr. [1, 2]", "contexts": DOCS, "system": "a"},
    {"question": "Who sings?", "answer": "Fish sing [^2].", "contexts": DOCS, "system": "b"},
]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Says yes if the statement is also in the passages, unless its `status` is an error."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            passages, statement = request["messages"][-1]["content"].split("<statement>\n")
            served.requests += 1
            reply = "Yes." if statement.split("\n")[0] in passages else "No."
            self.send_response(served.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("WEBGPT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WEBGPT_REMOTE_RETRIES", "0")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.status = 0, 200
        served.flags = [
            "--judge",
            "openai:m",
            "--base-url",
            f"http://127.0.0.1:{served.server_port}",
        ]
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def test_another_systems_file_is_scored_once(webgpt, server, tmp_path):
    answers = write(tmp_path / "answers.jsonl", ROWS)
    known = {"question": "who purrs", "answer": "Cats do purr.", "claims": ["Cats purr.", "Hm."]}
    arguments = ["score", answers, "--gold", write(tmp_path / "gold.jsonl", [known]), *server.flags]
    found = json.loads(webgpt(*arguments, "--json").stdout)
    metrics = ("citation_recall", "citation_precision", "claim_recall", "rouge_l")
    assert [[row[name] for name in metrics] for row in found["answers"]] == [
        [1, 0.5, 0.5, pytest.approx(0.8)],
        [0, 0, None, None],
    ]
    assert found["summary"]["gold"] == {"matched": 1, "missed": 1}
    assert found["summary"]["systems"]["a"]["citation_recall"]["value"] == 1

    requests = server.requests
    shown = webgpt(*arguments, "--html", tmp_path / "view.html").stdout
    assert server.requests == requests
    assert "a: 1 answer" in shown and "b: 1 answer" in shown and "Judge: openai:m" in shown
    assert "Fish sing" in (tmp_path / "view.html").read_text(encoding="utf-8")


def test_a_dead_judge_is_given_up_and_its_failures_are_not_kept(webgpt, server, tmp_path):
    rows = [ROWS[0] | {"question": f"Q{n}?", "answer": f"Cat {n} purrs [1]."} for n in range(20)]
    arguments = ["score", write(tmp_path / "answers.jsonl", rows), *server.flags, "--json"]
    server.status = 500
    result = webgpt(*arguments)
    summary = json.loads(result.stdout)["summary"]
    assert summary["left_out"]["citation_recall"] == "the judge failed"
    assert summary["judge_failures"] == 20 > server.requests
    assert "500" in result.stderr
    server.status = 200
    assert json.loads(webgpt(*arguments).stdout)["summary"]["citation_recall"]["n"] == 20


def test_mistakes_get_one_line(webgpt, tmp_path):
    answers = write(tmp_path / "answers.jsonl", ROWS)
    for arguments, cause in [
        ([tmp_path / "absent.jsonl"], "no such file"),
        ([answers, "--html", answers], "--html"),
        ([answers, "--base-url", "http://127.0.0.1:1"], "--judge openai:"),
    ]:
        [line] = webgpt("score", *arguments, ok=False).stderr.splitlines()
        assert cause in line
    assert "no judge" in webgpt("score", answers, "--judge", "none").stdout


def test_several_files_are_paired_question_by_question(webgpt, tiny_encoder, tmp_path):
    asked = [f"Who is {n}?" for n in range(12)]
    old = [{"question": q, "answer": "Bo.", "gold_answers": ["Al"]} for q in asked]
    new = [{"question": q.lower()[:-1], "answer": "Al."} for q in asked[:1:-1]]
    files = write(tmp_path / "old.jsonl", old), write(tmp_path / "new.jsonl", new)

    def summary(*options):
        return json.loads(webgpt("score", *options, "--judge", "none", "--json").stdout)["summary"]

    found = summary(*files, "--relevance", tiny_encoder)
    assert list(found["systems"]) == ["old", "new"] and found["relevance"]["n"] == 12
    gap = found["differences"]["new - old"]["correct"]
    assert (gap["value"], gap["n"]) == (1, 10) and 0 < gap["low"] < 1
    assert found["headline"].startswith("“new” is best on correctness")
    turned = summary(*files, "--system", "new", "--system", "old", "--limit", 4)
    assert turned["answers"] == 8 and turned["differences"]["old - new"]["correct"]["value"] == -1
    assert summary(*files, "--system", "old")["answers"] == 12
    assert "there are old, new" in webgpt("score", *files, "--system", "x", ok=False).stderr
    assert "new - old, question by" in webgpt("score", *files, "--judge", "none").stdout

    twins = [write(tmp_path / f"{name}.jsonl", ROWS) for name in "xy"]
    assert list(summary(*twins)["systems"]) == ["x: a", "x: b", "y: a", "y: b"]
