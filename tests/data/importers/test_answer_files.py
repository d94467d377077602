import csv
import io

import pytest

from webgpt.data import (
    Question,
    Reference,
    UserError,
    detect_kind,
    read_answers,
    read_answers_with_gold,
    read_questions,
)

PASSAGES = ["Air scatters, mostly.", "It's blue."]
FIRST, SECOND = PASSAGES
RIGHT = {"answer": "Right.", "gold_answers": ["Right."]}


def as_csv(row):
    table = io.StringIO()
    csv.writer(table).writerows([row, row.values()])
    return table.getvalue()


@pytest.mark.parametrize("form", ["jsonl", "csv"])
@pytest.mark.parametrize(
    "fields",
    [
        {"references": PASSAGES},
        {"Retrieved Contexts": PASSAGES, "citations": [2]},
        {"contexts": f"[{FIRST!r}\n {SECOND!r}]"},  # as NumPy prints it
        {"docs": [{"id": 9, "text": each} for each in PASSAGES]},
        {"sources": [{"page_content": each, "metadata": {"page": 3}} for each in PASSAGES]},
        {"passages": [{"id": "d1", "paragraph": each} for each in PASSAGES]},
        {"references": {"2": SECOND, "1": FIRST}},
        {"context": f"[1] {FIRST}\n[2] {SECOND}"},
        {"context_1": FIRST, "context_2": SECOND, "context_3": ""},
    ],
)
def test_references_in_any_form(save, fields, form):
    row = {"user_input": "Why\xa0so?", "response": "Air [1, 2].\n\nBlue. [^2]"} | fields
    path = save(as_csv(row), "a.csv") if form == "csv" else save([row])
    [answer] = read_answers(path)
    assert (answer.question, answer.answer) == ("Why so?", "Air [1][2].\n\nBlue. [2]")
    assert answer.references == [Reference(extract=each) for each in PASSAGES]
    assert detect_kind(path) == "answers"


@pytest.mark.parametrize(
    "notes",
    [
        f"[^1]: {FIRST}\n[^2]: {SECOND}",
        f"[1] {FIRST}\n\n[2] {SECOND}",
        f"---\n**References:**\n1. {FIRST}\n2. {SECOND}",
        f"## Sources\n- [2] {SECOND} (https://a.example/b)\n- [1] {FIRST}",
    ],
)
@pytest.mark.parametrize("given", [[], PASSAGES])
def test_a_list_of_sources_is_not_part_of_the_answer(save, notes, given):
    row = {"question": "Why?", "answer": f"Air [1-2].\n\n{notes}", "references": given}
    [answer] = read_answers(save([row]))
    assert answer.answer == "Air [1][2]."
    assert [each.extract for each in answer.references] == PASSAGES


@pytest.mark.parametrize(
    "text",
    [
        "Air [1].\n\n[1] also says why.",
        "Do this [1]:\n1. Look up.\n2. Wait.",
        "Sources\nof light vary [1].",
        "Energy has two.\nSources:\n1. Sun\n2. Wind\n\nBoth are clean [1].",
    ],
)
def test_prose_that_looks_like_such_a_list_is_kept(save, text):
    [answer] = read_answers(save([{"question": "Why?", "answer": text, "contexts": PASSAGES}]))
    assert answer.answer == text


def test_every_row_and_reference_keeps_its_place(save, capsys):
    references = [None, {"title": "Node (node.js)", "text": "A"}, "https://a.example/"]
    rows = [
        {"question": "Why?", "answer": None},
        {"question": "", "answer": "So [2].", "references": references},
        {"question": "When?", "answer": 1990.0, "model": "mine"},
        {"question": "Why?", "answer": "So [1].", "unknown": PASSAGES},
    ]
    answers = read_answers(save(rows))
    assert [each.answer for each in answers] == ["", "So [2].", "1990", "So [1]."]
    assert answers[1].references[1:] == [
        Reference(title="Node (node.js)", extract="A"),
        Reference(url="https://a.example/", extract=""),
    ]
    assert answers[2].system == "mine"
    assert capsys.readouterr().err.endswith(
        "4 answer(s), of which 1 empty, 1 without a question, 1 with a reference that has no text, "
        "1 citing a reference that is not given\n"
    )


@pytest.mark.parametrize(
    ("fields", "gold"),
    [
        (
            {"output": "Mine.", "answer": "Right.", "claims": ["C"]},
            RIGHT | {"claims": ["C"]},
        ),
        ({"answer": "Mine.", "contexts": [], "ground_truth": "Right."}, RIGHT),
        ({"answer": "Mine.", "reference": "Right."}, RIGHT),
        ({"prediction": "Mine.", "answer": ["a", "b"]}, {"gold_answers": ["a", "b"]}),
        ({"answer": "Mine.", "gold_answers": "a"}, {"gold_answers": ["a"]}),
        ({"answer": "Mine.", "contexts": PASSAGES}, None),
    ],
)
def test_an_answer_is_never_its_own_gold(save, fields, gold):
    path = save({"args": {}, "data": [{"question": "Why?"} | fields]}, "a.json")
    [(answer, found)] = read_answers_with_gold(path)
    assert (answer.answer, found) == ("Mine.", gold and Question(question="Why?", **gold))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "answer: missing"),
        ({"output": ["A", "B"]}, "output: expected text"),
        ({"answer": "A", "contexts": '["Cut", "sho'}, "references: starts like a list"),
        ({"answer": "A", "docs": [{"id": 7}]}, "needs a `text` field"),
        ({"answer": "A", "docs": {"0": "First"}}, "numbered from 1"),
        ({"answer": "A", "version": 2}, "newer webgpt"),
    ],
)
def test_a_bad_row_is_named(save, fields, message):
    with pytest.raises(UserError, match=f"rows.jsonl, line 1: .*{message}"):
        read_answers(save([{"question": "Why?"} | fields]))


def test_each_system_gets_the_documents_that_it_saw(save, tmp_path):
    systems = {"human": "human", "webgpt": "webgpt", "gpt3": None, "gpt3_wdoc": "webgpt"}
    systems |= {"gpt3_whudoc": "human", "gpt3_wbingdoc": "bing", "gpt3_wranddoc": None}
    asked = {"question_id": 0, "question": "Why?"}
    file = save([asked | {f"{name}_answer": name for name in systems}], "answers.json")
    for name in ("human", "webgpt", "bing"):
        other = {"question_id": 1, "docs": []}
        save([other, asked | {"docs": [{"title": "T", "text": name}]}], f"docs/docs-{name}.json")
    answers = read_answers(tmp_path)
    assert {a.system: a.references[0].extract if a.references else None for a in answers} == systems
    assert read_answers(file) == answers
    [question] = read_questions(tmp_path)
    assert (question.answer, question.evidence) == ("human", answers[0].references)


def test_the_published_answers(public_sets):
    answers = read_answers(public_sets / "eli5" / "webgpt-answers")
    quotes = [quote for each in answers if each.system == "human" for quote in each.references]
    assert (len(answers), len(quotes)) == (271 * 12, 953) and all(each.url for each in quotes)
