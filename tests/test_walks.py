"""The walks in docs/, run command by command, on files as their readers would have them."""

import csv
import json
import re
import runpy
import shlex
import threading
from collections import Counter
from pathlib import Path

import pytest
import uvicorn

from webgpt.data import BrowserSettings, Comparison, Episode, read_records
from webgpt.data.text import strip_citations
from webgpt.env import Corpus, scripted_episode
from webgpt.policy.checkpoint import read_card

TESTS = Path(__file__).parent
Labeler = runpy.run_path(str(TESTS / "labeling" / "conftest.py"))["Labeler"]
SHRUNK = ["data.derive=12", "bc.epochs=2", "comparisons.questions=8"]
SHRUNK += ["methods=none", "evaluation.questions=4"]


class Walk:
    """Runs a page's commands. At each `label serve`, the invited person does the next shift."""

    def __init__(self, webgpt, tiny_settings, monkeypatch):
        self.webgpt, self.shifts, self.token = webgpt, [], None
        self.shrunk = [*tiny_settings, *(part for each in SHRUNK for part in ("--set", each))]
        serve = uvicorn.Server.run

        def serve_one_shift(server, sockets):
            address = f"http://127.0.0.1:{sockets[0].getsockname()[1]}"
            thread = threading.Thread(target=serve, args=(server, sockets))
            thread.start()
            try:
                labeler = Labeler(address, self.token)
                self.shifts.pop(0)(labeler)
                labeler.http.close()
            finally:
                server.should_exit = True
                thread.join()

        monkeypatch.setattr(uvicorn.Server, "run", serve_one_shift)
        monkeypatch.setattr("gc.freeze", lambda: None)
        # It closes every handler, and absl's (from ROUGE) then closes pytest's own stderr.
        monkeypatch.setattr("logging.config.dictConfig", lambda _: None)

    def __call__(self, name, *shifts):
        """What each command printed, by its first two words; of several, the last."""
        page = (TESTS.parent / "docs" / f"walk-{name}.md").read_text(encoding="utf-8")
        script = "".join(re.findall(r"(?s)```sh\n(.*?)```", page)).replace("\\\n", "")
        self.shifts, printed = list(shifts), {}
        for program, *words in map(shlex.split, script.splitlines()):
            assert program == "webgpt"
            if words[0] == "run":
                words += self.shrunk
            elif words[:2] == ["label", "queue"]:
                words += ["--limit", "6"]
            elif words[:2] == ["label", "serve"]:
                words += ["--port", "0", "--set", "full_share=0"]
            result = printed[" ".join(words[:2])] = self.webgpt(*words)
            if words[:2] == ["label", "invite"]:
                self.token = result.stdout.strip().partition("#")[2]
        assert not self.shifts
        return printed


@pytest.fixture
def walk(webgpt, tiny_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WEBGPT_CACHE", str(tmp_path / "cache"))
    # Drawing takes seconds, and has tests of its own.
    for chart in ("systems_chart", "best_of_n_chart", "training_chart"):
        monkeypatch.setattr(f"webgpt.evaluation.report.charts.{chart}", lambda *_: "")
    return Walk(webgpt, tiny_settings, monkeypatch)


@pytest.fixture
def notes(walk, starter_corpus):
    for number, page in enumerate(Corpus(starter_corpus).pages()):
        path = Path("notes", f"année {number % 3}", page.title + (".md", ".txt")[number % 2])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page.text, encoding="utf-8")
    Path("notes/minutes.docx").write_bytes(b"PK\x03\x04")


def save_from_excel(name, rows):
    with Path(name).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)


def facts(run):
    return json.loads(Path(run, "metrics.json").read_text())["facts"]


def sources(run):
    episodes = read_records(Path(run, "demonstrations", "episodes.jsonl"), Episode)
    pairs = read_records(Path(run, "comparisons", "comparisons.jsonl"), Comparison)
    return Counter(each.source for each in episodes), Counter(each.source for each in pairs)


def test_a_researcher_trains_on_a_folder_and_a_spreadsheet(walk, notes, starter_questions):
    rows = [
        (number, row.question, (row.gold_answers[0], strip_citations(row.answer), "")[number % 3])
        for number, row in enumerate(starter_questions)
    ]
    save_from_excel("questions.csv", [("ID", "Question", "Answer"), *rows])
    printed = walk("researcher")

    assert "96 page(s) read and 1 skipped" in printed["run --data"].stderr
    assert "12 made from questions" in printed["run --data"].stderr
    assert "correct" in printed["run --data"].stdout
    assert sources("runs/first")[0] == {"derived": 12}
    assert "script" not in facts("runs/first")["Comparisons"]
    assert "https://notes.local/" in printed["answer --questions"].stdout
    assert len(Path("answers.jsonl").read_text().splitlines()) == 5


def compare_all(labeler):
    while labeler.next("comparison"):
        labeler.prefer("")


def test_a_team_replaces_the_script_with_its_labels(walk, notes, starter_questions):
    def demonstrate_and_compare(labeler):
        web = Corpus("runs/first/corpus")
        for _ in range(8):
            episode = scripted_episode(labeler.next("demonstration")["question"], web, settings)
            labeler.browse(*(step.command for step in episode.steps))
            labeler.do("submit", draft={"answer": episode.answer})
        compare_all(labeler)

    settings = BrowserSettings(censor=False)
    Path("questions.txt").write_text("\n".join(each.question for each in starter_questions[::5]))
    printed = walk("team", demonstrate_and_compare, compare_all)

    assert [set(each) for each in sources("runs/first")] == [{"rule"}, {"rule"}]
    assert "the reference answer is the script's" in facts("runs/first")["Comparisons"]
    exported = len(Path("comparisons.jsonl").read_text().splitlines())
    assert sources("runs/second") == ({"human": 8}, {"human": exported})
    assert facts("runs/second")["Overlap"] == "No question is used by two stages."
    assert read_card(Path("runs/second/bc")).browser.window_lines == 12
    assert "people" in printed["eval compare"].stdout


class Verbatim:
    """In the NLI model's place."""

    def __init__(self, name, hardware):
        pass

    def infer(self, pairs):
        return {(text, said): (float(said in text), 0.0) for text, said in pairs}


def test_someone_scores_their_own_answers(walk, monkeypatch):
    def prefer_ours(labeler):
        while task := labeler.next("comparison"):
            (ours,) = (side["name"] for side in task["sheet"]["sides"] if "Magic" in side["text"])
            marks = dict.fromkeys(["accuracy", "coherence", "overall"], f"{ours} better")
            labeler.do("submit", draft={"marks": marks})

    monkeypatch.setattr("webgpt.reward.entailment.NliModel", Verbatim)
    posts = [
        {
            "question": f"the hum of {things}",
            "question_ctx": "[removed]",
            "answer": f"Mostly {things} vibrate.",
            "claims": [f"All {things} vibrate.", "Air carries sound."],
        }
        for things in ("bees", "fridges", "wires")
    ]
    Path("eli5.json").write_text(json.dumps(posts))
    rows = [
        (
            f"Explain: {post['question']}",
            f"{post['claims'][0][:-1]} [1]. Magic [2].",
            post["claims"],
        )
        for post in posts
    ]
    save_from_excel("answers.csv", [("question", "response", "contexts"), *rows])
    printed = walk("scoring", prefer_ours)

    shown = printed["score answers.csv"].stdout
    assert re.search(r"citation_recall +0\.50", shown) and re.search(r"claim_recall +0\.50", shown)
    assert "3 answer(s) matched, 0 missed" in shown
    assert re.search(r"citation_recall +0\.50 .* 0\.00 ", printed["eval eli5"].stdout)
    assert "3 won, 0 tied, 0 lost" in printed["eval compare"].stdout


def test_a_response_added_to_imported_questions_is_what_is_scored(webgpt, tmp_path):
    (tmp_path / "eli5.csv").write_text("question,answer\nWhy do bees hum?,Their wings beat fast.")
    file = tmp_path / "questions.jsonl"
    webgpt("data", "import", tmp_path / "eli5.csv", "--as", "questions", "--out", file)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"response": "Their wings."}))
    (row,) = json.loads(webgpt("score", file, "--judge", "none", "--json").stdout)["answers"]
    assert (row["words"], row["rouge_l"]) == (2, pytest.approx(2 / 3))
