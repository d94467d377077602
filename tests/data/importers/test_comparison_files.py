import pyarrow
import pyarrow.parquet
import pytest

from webgpt.data import (
    Answer,
    Comparison,
    Reference,
    UserError,
    detect_kind,
    read_answers,
    read_comparisons,
    read_questions,
    write_records,
)

QUOTE = {"title": "Light (physics) (www.sky.example)", "extract": "Air scatters."}


def openai(score=0.5, question="Why?", answers=("Blue [1, 1].", "Red.")):
    asked = {"dataset": "eli5", "id": "q1", "full_text": question}
    tokens = {"prefix": [1], "completion": [2]}
    return [
        {"question": asked, "quotes": quotes, "answer": text, "tokens": tokens, "score": points}
        for quotes, text, points in zip(([QUOTE], []), answers, (score, -score), strict=True)
    ]


def hugging_face(pair):
    row = {"question": pair[0]["question"]}
    for i, side in enumerate(pair):
        quotes = {key: [each[key] for each in side["quotes"]] for key in QUOTE}
        row |= {f"{key}_{i}": side[key] for key in ("answer", "tokens", "score")}
        row[f"quotes_{i}"] = quotes
    return row


def chat(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("layout", ["lines", "list", "columns", "parquet"])
def test_openais_layouts_agree(save, tmp_path, layout, count):
    pairs = [openai(-0.5)] * count
    rows = pairs if layout in ("lines", "list") else [hugging_face(each) for each in pairs]
    path = save(rows, "a.json" if layout == "list" else "a.jsonl")
    if layout == "parquet":
        path = tmp_path / "a.parquet"
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    quote = Reference(
        title="Light (physics)", url="https://www.sky.example/", extract="Air scatters."
    )
    first = Answer(question="Why?", answer="Blue [1][1].", references=[quote])
    expected = Comparison(
        question="Why?",
        answers=(first, Answer(question="Why?", answer="Red.")),
        score=-0.5,
        source="human",
        annotations={"dataset": "eli5", "id": "q1"},
    )
    assert read_comparisons(path) == [expected] * count
    assert read_answers(path) == list(expected.answers) * count
    assert [each.question for each in read_questions(path)] == ["Why?"]
    assert detect_kind(path) == "comparisons"


def test_unusable_pairs_are_counted_and_ties_kept(save, capsys):
    same = openai(answers=("So.", "So. "))
    same[0]["quotes"] = []
    rows = [openai(0), openai(question=" "), openai(answers=("", "So.")), same, openai(1)]
    assert [each.score for each in read_comparisons(save(rows))] == [0, 1]
    assert capsys.readouterr().err.endswith(
        "2 comparison(s), 1 of them tied; left out 1 with an empty question, "
        "1 with an empty answer, 1 with identical answers\n"
    )


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "Why?", "chosen": "Good.", "rejected": "Bad.", "source": "reddit"},
        {"prompt": chat("Why?"), "chosen": chat("", "Good.")[1:], "rejected": chat("", "Bad.")[1:]},
        {"chosen": chat("Why?", "Good."), "rejected": chat("Why?", "Bad.")},
        {
            "chosen": "\n\nHuman: Why?\n\nAssistant: Good.",
            "rejected": "\n\nHuman: Why?\n\nAssistant: Bad.",
        },
        {
            "text": [
                f"## Human:\nWhy?\n\n\n\n## Assistant:\n {each}" for each in ("Good.", "Bad.")
            ],
            "score": [2.0, 0.0],
        },
        {"Question": "Why?", "Answer A": "Good.", "Answer B": "Bad.", "Winner": "A"},
        {"question": "Why?", "answer_0": "Good.", "answer_1": "Bad.", "score_0": "1,0"},
    ],
)
def test_other_layouts(save, row):
    [pair] = read_comparisons(save([row]))
    said = [each.answer for each in pair.answers]
    assert (pair.question, said, pair.score, pair.source) == ("Why?", ["Good.", "Bad."], 1, "human")


def test_earlier_turns_stay_in_the_question(save):
    row = {
        "chosen": chat("Hi", "Yes?", "Why?", "So."),
        "rejected": chat("Hi", "Yes?", "Why?", "No."),
    }
    [pair] = read_comparisons(save([row]))
    assert pair.question == "User: Hi\n\nAssistant: Yes?\n\nUser: Why?"


def test_qa_feedback_leaks_neither_position_nor_gold(save):
    row = {f"prediction {n}": f"Rank {n}." for n in range(1, 5)}
    row |= {"passages": [["Sky", "Air.", "Light."]], "gold": "SECRET", "feedback": {"a": "SECRET"}}
    rows = [row | {"question": f"Why {n}?", "preference": [1, 1, 1, 1, 1, 0]} for n in range(20)]
    path = save(rows, "a.json")
    pairs = read_comparisons(path)
    for pair in pairs:
        first, second = (each.answer for each in pair.answers)
        assert pair.score == (0 if min(first, second) == "Rank 3." else 1 if first < second else -1)
        assert pair.answers[0].references == [Reference(title="Sky", extract="Air. Light.")]
    assert len(pairs) == 120 and 35 < sum(pair.score > 0 for pair in pairs) < 65
    assert "SECRET" not in repr(pairs) and read_questions(path)[0].answer == "SECRET"


def test_our_own_records_come_back_unchanged(tmp_path):
    quote = Reference(title="Shop (a.example)", extract=" As\xa0on the page ")
    first = Answer(question="Why?", answer="So [1]", references=[quote], system="bc", reward=0)
    answers = (first, Answer(question="Why?", answer="", citations="derived"))
    pair = Comparison(
        question="Why?", answers=answers, score=1, source="rule", annotations={"a": 1}
    )
    write_records(tmp_path / "a.jsonl", [pair])
    assert read_comparisons(tmp_path / "a.jsonl") == [pair]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (openai()[:1], "a list of two"),
        (openai(3), "from -1 to 1"),
        (hugging_face(openai()) | {"score_0": None}, "score_0: expected a number"),
        ({"question": "Why?", "answer": "So."}, "expected a comparison"),
        ({"question": "Why?", "answers": [{"answer": "A"}, {"answer": "B"}]}, "expected a comp"),
        ({"chosen": "A", "rejected": "B"}, "`prompt`"),
    ],
)
def test_a_bad_row_is_named(save, row, message):
    with pytest.raises(UserError, match=f"rows.jsonl, line 2: .*{message}"):
        read_comparisons(save([openai(), row]))


def test_the_published_pairs(public_sets):
    pairs = read_comparisons(public_sets / "preferences" / "webgpt-901-pairs.json")
    assert (len(pairs), sum(pair.score == 0 for pair in pairs)) == (901, 245)


def test_listed_answers_are_paired_by_their_ids(save, capsys):
    answers = [{"id": each, "author": "model", "answer": f"It is {each} [1]."} for each in "xyz"]
    row = {"question": "Why?", "passages": [{"id": "p", "text": "It is."}], "answers": answers}
    verdicts = [{"a": "z", "b": "x", "better": "b"}, {"a": "x", "b": "y", "better": "a"}]
    path = save([row | {"preferences": []}, row | {"preferences": verdicts}])
    found = [(*(a.answer[6] for a in each.answers), each.score) for each in read_comparisons(path)]
    assert found == [("z", "x", -1), ("x", "y", 1)]
    assert "3 answer(s) that nobody compared" in capsys.readouterr().err
    given = read_answers(path)
    assert (len(given), given[0].system, given[0].references[0].extract) == (6, "model", "It is.")
    with pytest.raises(UserError, match="answers' ids"):
        read_comparisons(save([row | {"preferences": [{"a": "x", "b": "w", "better": "a"}]}]))
