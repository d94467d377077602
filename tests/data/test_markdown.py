"""Answers as models write them are read as a person would read them, and stored as they came."""

import json
from random import Random

import pytest

from webgpt.data import read_answers, write_records
from webgpt.data.citations import normalize_markers, statements
from webgpt.data.text import citations, count_words, strip_citations

LITERALS = [
    "`sizes = [1, 2, 3]`",
    "``a `b` c[2]``",
    "$x[2] + [1, 3]$",
    "$2 + x[2]$",
    "$$\nA = [1, 2]\n$$",
    r"\(v[3]\)",
    r"\[ m_{[2]} \]",
    "<code>a[2]</code>",
    "[a page](https://a.example/?q[2]=3)",
    "<https://a.example/?q[2]=3>",
    "\n\n```python\nx = a[2]  # [1-3]\n```\n\n",
    "\n\n~~~\n[2]\n~~~\n\n",
    "\n\n    x = a[2]\n\n",
    "\n<think>Perhaps [2], or 【3】.\n\n```\n</think>\n",
]


def read(answer):
    return [(each.text, *each.citations) for each in statements(normalize_markers(answer))]


@pytest.mark.parametrize("literal", LITERALS)
def test_code_mathematics_and_thoughts_cite_nothing(literal):
    answer = f"Take {literal} as it is [1]."
    assert normalize_markers(answer) == answer and citations(answer) == [1]
    assert [n for _, *cited in read(answer) for n in cited] == [1]
    assert (literal in strip_citations(answer)) != ("think" in literal)


@pytest.mark.parametrize(
    "answer",
    [
        "**Cats purr.** [1] *Dogs bark*[2].",
        "**Cats purr.**[1] __Dogs bark [2].__",
        "Cats purr.<sup>1</sup> Dogs bark<sup>[2]</sup>.",
        "Cats purr【4:1†source】. Dogs bark［２］.",
        r"Cats purr \[1\]. Dogs [bark](https://a.example/dogs) [2].",
        "<think>\nThey may meow [3].\n</think>\n\nCats purr [1]. Dogs bark [2].",
        "They may meow [3].\n</think>\nCats purr [1]. Dogs bark [2].\n<think>Or not [3]",
        "# Pets\n\nPets\n----\n\n1. Cats purr [1].\n   - Dogs bark [2].\n\n---",
        "1. **Cats:**\r\n   * Cats purr [1].\r\n2) Dogs bark [2].",
        "• Cats purr [1].\n• Dogs bark [2].",
        "> Cats\n> purr [1].\n\n## Dogs bark [2].",
        "Cats purr [1].\n\n```\nMeow. Meow.\n```\n\n    Dogs bark. [2]",
        "<ul><li>Cats purr [1].</li> <li>Dogs <b>bark</b> [2].</li></ul>",
        "Cats purr. [1]<br>Dogs bark. [2]",
    ],
)
def test_layout_changes_no_statement(answer):
    assert read(answer) == [("Cats purr.", 1), ("Dogs bark.", 2)]


@pytest.mark.parametrize(
    "sentence",
    [
        "It has approx. 40,000 people",
        "It was est. 1990, and costs max. $5, incl. tax",
        "It costs $5 and more than US$ 6",
        "Use List<String> and 2 * 3 * 4 in snake_case_names",
        "The range is [0, 1] or [1914-1918]",
    ],
)
def test_what_only_looks_like_markup_is_text(sentence):
    assert read(f"{sentence} [1]. So it is [2].") == [(f"{sentence}.", 1), ("So it is.", 2)]


def test_prices_do_not_hide_markers_and_powers_are_none():
    assert citations("It was $5 [1], then 6$ [2], then $7-$9 [3].") == [1, 2, 3]
    assert read("It is 5 m<sup>2</sup> or 10<sup>3</sup> [1].")[0][1:] == (1,)
    assert normalize_markers("From [10, 20] on [1, 7].", 3) == "From [10, 20] on [1][7]."


def test_a_number_can_be_a_whole_answer_or_open_one():
    assert read("42.") == [("42.",)]
    assert "1984" in read("1984. It was cold [1].")[0][0]
    assert read("He left [1]. 40 men stayed [2].") == [("He left.", 1), ("40 men stayed.", 2)]


def test_a_tables_row_is_one_statement_with_its_columns_names():
    table = (
        "Moons:\n\n| **Planet** | Moons |\n|---|--:|\n| Mars | Two. Small [1] |\n| Earth | 1 [2] |"
    )
    assert read(f"{table}\n\nSo it is [3].") == [
        ("Planet: Mars; Moons: Two. Small", 1),
        ("Planet: Earth; Moons: 1", 2),
        ("So it is.", 3),
    ]
    assert count_words(table) == 8


MARKERS = {"[1]": "[1]", "[1, 2]": "[1][2]", "【2†a】": "[2]", "［3］": "[3]", "[^2]": "[2]"}
MARKERS |= {"<sup>1,3</sup>": "[1][3]", "[2](https://a.example)": "[2]"}
PROSE = [
    "Cats purr.",
    "**so**",
    "$5",
    "é ü 猫",
    "a * b",
    "[sic]",
    "[0, 1]",
    "\n\n- b",
    "\n\n## c\n\n",
]


def test_import_and_export_change_nothing_but_real_markers(tmp_path):
    written, expected = [], []
    for seed in range(300):
        parts = ["Yes", *Random(seed).choices([*MARKERS, *LITERALS, *PROSE], k=10), "end."]
        written.append(" and ".join(parts))
        expected.append(" and ".join(MARKERS.get(each, each) for each in parts))
    rows = ({"question": "Why?", "answer": each, "references": list("abc")} for each in written)
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    write_records(tmp_path / "out.jsonl", read_answers(tmp_path / "in.jsonl"))
    assert [each.answer for each in read_answers(tmp_path / "out.jsonl")] == expected


def test_any_text_gives_statements_in_order_that_lose_no_marker():
    pieces = [
        *"`$*_|#>-\\\n\r\t\0 .:",
        "\n\n",
        "```",
        "    ",
        "[1]",
        " [2]",
        "Ab",
        "cd",
        "1. ",
        "<b>",
    ]
    pieces += ["|-|-|\n", "<think>", "</think>", "[a](b)", "<br>"]
    for seed in range(3000):
        text = "Yes so. " + "".join(Random(seed).choices(pieces, k=16))
        found = statements(text)
        places = [place for each in found for place in (each.start, each.end)]
        assert places == sorted(places), repr(text)
        if found:
            assert {n for each in found for n in each.citations} == set(citations(text)), repr(text)
