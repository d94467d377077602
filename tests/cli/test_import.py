import json

import pytest

from webgpt.data import Answer, Comparison, Question, read_records


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    row = {"question": "Why?", "output": "Air scatters light.", "docs": ["Air scatters light."]}
    rows = [row | {"model": "a"}, row | {"model": "b", "output": ""}]
    (tmp_path / "answers.json").write_text(json.dumps(rows))
    (tmp_path / "pairs.csv").write_text("prompt,chosen,rejected\nHow?,Thus.,No.\n")
    (tmp_path / "questions.txt").write_text("Who?\nWhen?\nWhere?\n")


@pytest.fixture
def imported(webgpt, tmp_path):
    def imported(arguments, kind):
        said = webgpt("data", "import", *arguments.split(), "--out", "out.jsonl").stdout
        records = read_records(tmp_path / "out.jsonl", kind)
        assert said == f"out.jsonl: {len(records)} {kind.__name__.lower()}s\n"
        return records

    return imported


def test_the_kind_is_detected_or_chosen(imported):
    assert len(imported("questions.txt", Question)) == 3
    assert [each.answer for each in imported("answers.json", Answer)] == ["Air scatters light.", ""]
    assert imported("pairs.csv --source model", Comparison)[0].source == "model"
    assert len(imported("pairs.csv --as answers", Answer)) == 2
    asked = imported("answers.json pairs.csv --as questions", Question)
    assert [each.question for each in asked] == ["Why?", "How?"]


def test_one_systems_answers_with_markers_restored(imported):
    [answer] = imported("answers.json --system a --restore-citations", Answer)
    assert (answer.answer, answer.citations) == ("Air scatters light. [1]", "derived")


def test_the_fact_check_form(imported):
    [question] = imported("answers.json --fact-check", Question)
    assert question.question.endswith(".\n\nQuestion: Why?\n\nAnswer: Air scatters light.")


def test_a_mix(imported):
    mixed = imported("questions.txt pairs.csv --weight 2 --weight 1 --count 3", Question)
    assert len(mixed) == 3 and "How?" in [each.question for each in mixed]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.jsonl", "no such file"),
        ("out.jsonl", "other than the input"),
        ("answers.json --system c", "the systems named are: a, b"),
        ("answers.json pairs.csv", "choose what to take with --as"),
        ("questions.txt --as comparisons", "questions.txt, line 1: expected a comparison"),
        ("questions.txt --restore-citations", "not questions"),
        ("questions.txt pairs.csv --weight 1", "one --weight for each file"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_the_output_alone(webgpt, tmp_path, arguments, message):
    (tmp_path / "out.jsonl").write_text("before")
    result = webgpt("data", "import", *arguments.split(), "--out", "out.jsonl", ok=False)
    assert message in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr
    assert (tmp_path / "out.jsonl").read_text() == "before"
