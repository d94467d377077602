"""Rows that could be read in more than one way."""

import re
import time

import pytest

from webgpt.data import UserError, read_answers, read_answers_with_gold, read_comparisons
from webgpt.data.importers.convert import ImportOptions, convert

ONE, TWO = "Air scatters light.", "The sky is blue."
LONG = "The gold answer has more words than any passage in this row."


@pytest.fixture
def read(save):
    def read(**fields):
        [found] = read_answers_with_gold(save([{"question": "Why?"} | fields]))
        return found

    return read


def extracts(answer):
    return [each.extract for each in answer.references]


@pytest.mark.parametrize(
    "fields",
    [
        {"sources": ["a-long-name-for-a-file.pdf" * 3], "source_documents": [ONE, TWO]},
        {"references": ["https://a.example/" + "b" * 99], "contexts": [ONE, TWO]},
        {"prediction": "So [1][2].", "references": [LONG], "contexts": [ONE, TWO]},
        {"Passage 1": ONE, "Source 1": "Wikipedia", "Passage 2": TWO, "Source 2": "A blog"},
        {"contexts": [[ONE, 0.83], [TWO, 1]]},
        {"docs": [[{"page_content": ONE}, 0.83], [{"page_content": TWO}, 0.5]]},
        {"docs": f"[({ONE!r}, 0.83), ({TWO!r}, 0.5)]"},
        {"docs": f"[{{'text': {ONE!r}}}\n {{'text': {TWO!r}, 'v': array([1], dtype=object)}}]"},
        {"docs": f"[Document(page_content={ONE!r}), Document(page_content={TWO!r})]"},
        {"source_nodes": [{"node": {"text": each}, "score": 0.3} for each in (ONE, TWO)]},
        {"retrieved_passages": [{"text": None, "snippet": ONE}, TWO]},
        {"references": [{"id": 2, "text": TWO}, {"id": "1", "text": ONE}]},
        {"references": [f"[2] {TWO}", f"[1] {ONE}"]},
        {"references": [{"id": 0, "text": ONE}, {"id": 1, "text": TWO}]},
        {"references": [{"id": 2, "text": ONE}, {"id": 2, "text": TWO}]},
        {"references": [{"id": 5, "text": ONE}, {"id": 1, "text": TWO}]},
        {"contexts": [ONE, TWO], "version": 2, "reward": "n/a", "options": ["fast", "cite"]},
        {"references": [ONE, TWO], "version": 2, "reward": "inf"},
    ],
)
def test_the_passages_are_found_and_in_their_places(read, fields):
    answer, _ = read(answer="So [1][2].", **fields)
    assert (answer.question, answer.reward, extracts(answer)) == ("Why?", None, [ONE, TWO])


@pytest.mark.parametrize(
    ("text", "ids", "expected"),
    [("So [2][4].", (4, 2), ["", TWO, "", ONE]), ("So [1].", (412, 1), [ONE, TWO])],
)
def test_numbers_with_gaps_are_told_from_ids(read, text, ids, expected):
    docs = [{"id": n, "text": each} for n, each in zip(ids, (ONE, TWO), strict=True)]
    assert extracts(read(answer=text, docs=docs)[0]) == expected


@pytest.mark.parametrize(
    ("fields", "long", "short"),
    [
        ({"answer": "Paris", "pred": "Mine."}, "Paris", ["Paris"]),
        ({"answer": LONG, "llm_answer": "Mine.", "version": 1}, LONG, []),
        ({"answer": LONG, "output": None, "prediction": "Mine."}, LONG, []),
        ({"answer": "Mine.", "output": None, "ground_truths": [LONG]}, LONG, [LONG]),
        ({"answer": "Mine.", "messages": [], "gold": "Paris"}, "", ["Paris"]),
        ({"prediction": "Mine.", "references": [LONG], "contexts": [ONE]}, LONG, []),
        ({"prediction": "Mine.", "options": ["fast", "cite"], "answer": LONG}, LONG, []),
        ({"prediction": "Mine.", "options": ["Rome", "Paris"], "answer": "B"}, "", ["Paris"]),
    ],
)
def test_the_system_and_the_gold_are_told_apart(read, fields, long, short):
    answer, gold = read(**fields)
    assert (answer.answer, gold.answer, gold.gold_answers) == ("Mine.", long, short)


def test_a_system_that_failed_on_a_row_does_not_get_its_gold(save):
    rows = [{"question": "Why?", "answer": "Gold.", "output": each} for each in (None, "Mine.", "")]
    assert [each.answer for each in read_answers(save(rows))] == ["", "Mine.", ""]


def test_notes_name_the_columns_and_what_was_left_out(save, tmp_path, capsys):
    row = {"id": "a1", "query": "Why?", "answer": "So [1].\n\nSources: [1] https://a.example"}
    row |= {"mine": "Paris", "sources": ["a.pdf"], "chunks": [ONE], "claims": ["C"], "ms": 3}
    path, out = save([row]), tmp_path / "out.jsonl"
    convert([path], out, ImportOptions(kind="answers"))
    assert re.findall(r"rows.jsonl: (.*)", capsys.readouterr().err) == [
        "question: `query`; answer: `answer`; references: `chunks`; gold: `claims`; "
        "not read: `mine`, `sources`",
        "1 answer(s), of which 1 with a list of sources cut from the end",
        "answer records do not keep `claims`; score this file itself to use that gold",
    ]
    read_answers(out)
    assert not capsys.readouterr().err
    read_comparisons(save([{"prompt": "Why?", "chosen": row["answer"], "rejected": "No."}]))
    assert "1 answer(s) with a list of sources cut" in capsys.readouterr().err


@pytest.mark.parametrize("given", [[], [ONE, TWO]])
@pytest.mark.parametrize(
    "text",
    [
        "Iron is in food [1].\n\nSources:\n1. Red meat has it [1].\n2. Spinach has some [2].",
        f"It is so [1].\n\nSources:\n1. {ONE} [1]\n2. {TWO} [2]",
        "Energy has two.\nSources:\n1. Sun\n2. Wind",
        "Steps:\nMix it [1].\n[1] says that heat matters too.",
        "Mix it [1][2].\n\n[2] Heat matters too.",
        "It is so.\nSources: [1][2]",
        "It is so. Sources: [1] says yes, but [2] says no.",
    ],
)
def test_content_is_not_cut(read, text, given):
    answer, _ = read(answer=text, contexts=given)
    assert (answer.answer, extracts(answer)) == (text, given)


@pytest.mark.parametrize(
    "ending",
    [
        "\n\nSources: [1] https://a.example [2] https://b.example",
        " **Sources:** [1] https://a.example, [2] https://b.example",
        "\nSources: https://a.example, https://b.example",
        "\nSources: [1] https://a.example\n[2] https://b.example",
        "\n[1] A. Source: https://a.example\n[2] B. Source: https://b.example",
    ],
)
def test_sources_on_one_line_are_cut(read, ending):
    answer, _ = read(answer=f"So [1][2].{ending}")
    assert answer.answer == "So [1][2]."
    assert [each.url for each in answer.references] == ["https://a.example", "https://b.example"]


@pytest.mark.parametrize("line", ["[1] Again and again\n", "Sources:\n"])
def test_a_looping_answer_is_read_in_linear_time(read, line):
    start = time.process_time()
    read(answer="So.\n" + line * 2000)
    assert time.process_time() - start < 1


@pytest.mark.parametrize("cell", [{"²": "x"}, '["a",' * 3000, '["a",' * 3000 + "1" + "]" * 3000])
def test_an_unreadable_cell_is_named(read, cell):
    with pytest.raises(UserError, match="line 1"):
        read(answer="So.", references=cell)
