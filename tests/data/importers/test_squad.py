import json

import pytest

from webgpt.data import UserError, read_questions
from webgpt.data.importers.squad import is_squad, squad_pages

CONTEXT = "The mill is old. Zoë bought it[2] in 1990. It burned. Nobody rebuilt it."


def ask(*answers, start=None):
    spans = [
        {"text": text, "answer_start": CONTEXT.find(text) if start is None else start}
        for text in answers
    ]
    return {"question": "What happened? ", "answers": spans}


@pytest.fixture
def write(tmp_path):
    def write(*questions, encoding="utf-8"):
        paragraphs = [{"context": "First.", "qas": []}, {"context": CONTEXT, "qas": questions}]
        again = {"title": "Zo%C3%AB's_mill", "paragraphs": [{"context": "Last."}]}
        data = [{"title": "Zo%C3%AB's_mill", "paragraphs": paragraphs}, again]
        (tmp_path / "squad.json").write_text(json.dumps({"data": data}), encoding=encoding)
        return tmp_path / "squad.json"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_paragraph_is_a_page_with_its_own_url(write, encoding):
    path = write(encoding=encoding)
    assert is_squad(path)
    pages = list(squad_pages(path))
    assert [page.text for page in pages] == ["First.", CONTEXT, "Last."]
    assert {page.title for page in pages} == {"Zoë's mill"}
    assert pages[2].url == "https://en.wikipedia.org/wiki/Zo%C3%AB%27s_mill?paragraph=3"


def test_a_question_is_answered_by_the_sentence_of_its_first_answer(write):
    path = write(ask("1990", "old", "1990"))
    [question] = read_questions(path)
    assert question.question == "What happened?"
    assert question.gold_answers == ["1990", "old"]
    assert question.evidence[0].extract == "Zoë bought it[2] in 1990."
    assert question.evidence[0].url == list(squad_pages(path))[1].url
    assert question.answer == "Zoë bought it(2) in 1990. [1]"
    assert (question.group, question.source) == ("Zoë's mill", "human")


@pytest.mark.parametrize(
    ("item", "extracts"),
    [
        (ask("burned. Nobody"), ["It burned. Nobody rebuilt it."]),
        (ask("it", start=CONTEXT.rindex("it")), ["Nobody rebuilt it."]),
        (ask("burned", start=2), ["It burned."]),
        (ask("absent"), []),
    ],
)
def test_evidence_follows_the_answer(write, item, extracts):
    assert [each.extract for each in read_questions(write(item))[0].evidence] == extracts


def test_an_unanswerable_question_has_no_gold_or_evidence(write):
    [question] = read_questions(write(ask() | {"is_impossible": True}))
    assert (question.gold_answers, question.evidence, question.answer) == ([], [], "")


def test_a_malformed_item_is_located(write):
    with pytest.raises(UserError, match=r"squad.json: data.0.paragraphs.1.qas.0.question"):
        read_questions(write({"answers": []}))


def test_other_files_are_not_squad(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"question": '{"data": [{"paragraphs": ['}]))
    assert not any(is_squad(tmp_path / name) for name in ("a.json", "missing.json", "."))
