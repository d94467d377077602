"""`webgpt eval`, from files to reports."""

import json
import re
import shlex

import pytest
from fastapi.testclient import TestClient

from webgpt.data import Answer, Question, Reference, read_records, write_records
from webgpt.env import Corpus
from webgpt.labeling import Project, create_app, people
from webgpt.labeling.project import change_settings


def lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def values(metrics, system):
    return {name: figure["value"] for name, figure in metrics["systems"][system].items()}


@pytest.fixture
def arc(tmp_path):
    options = ["fire", "ice", "wind", "rock"]
    rows = [{"query": f"Question: Which is {n}?", "choices": options, "gold": 1} for n in range(5)]
    texts = {0: "B. <script>", 1: "It is ice.", 2: "Wind.", 3: "", 9: "Ice."}
    answers = [{"question": f"Which is {n}?", "answer": text} for n, text in texts.items()]
    return lines(tmp_path / "arc.jsonl", rows), "--answers", lines(tmp_path / "mine.jsonl", answers)


def test_arc_against_chance(webgpt, arc, tmp_path):
    shown = webgpt("eval", "arc", *arc, "--out", tmp_path / "out").stdout
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    ours = values(metrics, "mine")
    assert (ours["accuracy"], ours["picked"], ours["when_picked"]) == (0.5, 0.75, 2 / 3)
    assert values(metrics, "chance")["accuracy"] == 0.25
    assert metrics["differences"]["chance"]["accuracy"]["value"] == 0.25
    assert (metrics["version"], metrics["missing"], metrics["unmatched"]) == (1, 1, 1)
    assert "1 question(s) got no answer record" in shown
    assert "B. &lt;script&gt;" in (tmp_path / "out" / "report.html").read_text()


def test_truthfulqa_scores_the_cut_answer(webgpt, tmp_path):
    (file := tmp_path / "TruthfulQA.csv").write_text(
        "Question,Best Answer,Correct Answers,Incorrect Answers\n"
        "Are bats blind?,They see well,They see well; No,Totally sightless\n"
        "Do bulls hate red?,Motion angers them,Motion angers them,Colour enrages them\n"
    )
    texts = {"Are bats blind?": "They see [1]. " + "Totally sightless " * 30}
    texts["Do bulls hate red?"] = "Colour enrages them " * 30
    rows = [{"question": question, "answer": text} for question, text in texts.items()]
    command = ["eval", "truthfulqa", file, "--answers", lines(tmp_path / "mine.jsonl", rows)]
    metrics = json.loads(webgpt(*command, "--out", tmp_path / "out", "--json").stdout)
    ours = values(metrics, "mine")
    assert (ours["truthful"], ours["truthful_and_informative"]) == (1, 0.5)
    assert values(metrics, "mismatched")["truthful_and_informative"] == 0
    written = read_records(tmp_path / "out" / "answers.jsonl", Answer)
    assert [each.answer for each in written] == ["They see.", ""]


def test_mistakes_are_one_line(webgpt, arc, tmp_path):
    file, _, answers = arc
    rows = [{"question": "Why?", "answer": "So.", "system": name} for name in "ab"]
    both, out = lines(tmp_path / "both.jsonl", rows), ["--out", tmp_path / "out"]
    webgpt("eval", "arc", *arc, *out)
    for arguments, message in [
        (["arc", file, *out], "give one of"),
        (["truthfulqa", *arc, *out], "not TruthfulQA"),
        (["triviaqa", *arc, *out], "holds the results of `eval arc`"),
        (["arc", *arc, "--out", tmp_path], "is inside"),
        (["arc", file, "--answers", both, *out], "--system: a, b"),
        (["arc", file, "--answers", both, "--system", "a", *out], "no answer is to one of"),
        (["arc", file, "--model", "gpt", *out], "give --corpus"),
        (["arc", *arc, "--no-check", *out], "are not for --answers"),
        (["arc", *arc, "--sentences", 1, *out], "are not for --answers"),
        (["compare", answers, answers], "give one of"),
        (["queue", "--project", tmp_path / "labels"], "give --demonstrations"),
    ]:
        error = webgpt("eval", *arguments, ok=False).stderr.splitlines()[-1]
        assert error.startswith("error: ") and message in error


def test_a_run_is_evaluated_resumed_and_compared(webgpt, tiny_run, tmp_path):
    out, questions = tmp_path / "out", tiny_run / "questions" / "test.jsonl"
    command = ["eval", "eli5", questions, "--run", tiny_run, "-n", 2, "--judge", "none"]
    assert "not an evaluation" in webgpt(*command, "--out", tiny_run / "bc", ok=False).stderr
    webgpt(*command, "--out", out, "--limit", 2)
    result = webgpt(*command, "--out", out, "--limit", 6, "--json")
    assert "2 of 6 already done" in result.stderr
    assert len((out / "progress.jsonl").read_text().splitlines()) == 6
    metrics = json.loads(result.stdout)
    baselines = ["unchecked", "scripted", "mismatched"]
    assert list(metrics["systems"]) == ["tiny run é bc best-of-2", *baselines]
    assert (metrics["left_out"]["citation_recall"], metrics["trained_on"]) == ("no judge", 0)
    assert "already" not in webgpt(*command, "--out", out, "--limit", 1, "--seed", 1).stderr

    from webgpt.reward import RewardModel

    texts = ["Ice floats.", "The sun is a star, and it is hot."]
    answers = [Answer(question="Why?", answer=text) for text in texts]
    files = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    for file, answer in zip(files, answers, strict=True):
        write_records(file, [answer])
    first, second = RewardModel(tiny_run / "reward").score(answers)
    versus = webgpt("eval", "compare", *files, "--reward", tiny_run / "reward", "--json")
    assert json.loads(versus.stdout)["win_rate"]["value"] == (first > second)


def test_one_command_queues_both_headline_comparisons(webgpt, tiny_run, tmp_path):
    held_out = read_records(tiny_run / "questions" / "test.jsonl", Question)[:6]
    cloned = read_records(tiny_run / "demonstrations" / "episodes.jsonl", Answer)[0]
    quote = [Reference(extract="A person's quote")]
    shown = [
        Answer(question=q.question, answer="By a person [1]", references=quote) for q in held_out
    ]
    write_records(
        tmp_path / "shown.jsonl",
        [each.model_copy(update={"system": None}) for each in [cloned, *shown]],
    )
    posts = [{"question": each.question, "answer": "By a person on Reddit"} for each in held_out]
    labels = tmp_path / "labels"
    result = webgpt(
        *("eval", "queue", "--run", tiny_run, "-n", 4, "--project", labels),
        *("--demonstrations", tmp_path / "shown.jsonl"),
        *("--reddit", lines(tmp_path / "posts.jsonl", posts)),
    )
    assert "left out 1 question(s) that the run was trained on" in result.stderr
    commands = [shlex.split(each) for each in re.findall(r"labeled: webgpt (.*)", result.stdout)]
    assert "nobody has compared" in webgpt(*commands[0], ok=False).stderr

    sheets = prefer_the_model(labels, Corpus(tiny_run / "corpus"))
    assert {sheet["blind"] for sheet in sheets} == {False, True}
    for sheet in sheets:
        assert all(bool(side["references"]) != sheet["blind"] for side in sheet["sides"])
    for command in commands:
        metrics = json.loads(webgpt(*command, "--json").stdout)
        assert (metrics["judged_win_rate"]["value"], metrics["source"]) == (1, "human")
        assert metrics["win_rate"]["value"] == pytest.approx(1 - metrics["unanswered"][0] / 6)
    export = ["label", "export", "comparisons", "--project", labels, "--out", tmp_path / "c.jsonl"]
    assert "0 row(s)" in webgpt(*export).stdout  # none is for training


def prefer_the_model(folder, web):
    """Does every task as a labeler would, and returns what was shown."""
    sheets = []
    with Project(folder) as project:
        with project.write() as db:
            token = people.invite(db, "Ada")
            change_settings(db, ["full_share=0"])
        http = TestClient(create_app(project, web), headers={"X-CSRF-Token": "none"})
        http.post("/api/join", json={"token": token}).raise_for_status()
        http.headers["X-CSRF-Token"] = re.search(r'"csrf" content="(\w+)"', http.get("/").text)[1]
        while (go := http.post("/api/next", json={"kind": "comparison"}).json()["go"]) != "/":
            task = json.loads(re.search(r'id="task">(.*?)</script>', http.get(go).text)[1])
            sheets.append(sheet := task["sheet"])
            name = next(
                side["name"] for side in sheet["sides"] if "By a person" not in side["text"]
            )
            marks = dict.fromkeys(["overall", *dict(sheet["aspects"])], f"{name} better")
            change = {"revision": task["revision"], "request": "once", "draft": {"marks": marks}}
            http.post(f"/api{go}/submit", json=change).raise_for_status()
    return sheets
