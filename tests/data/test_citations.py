import random

import pytest

from webgpt.data import Answer, Reference
from webgpt.data.citations import normalize_markers, statements, with_citations
from webgpt.data.text import citations, strip_citations

QUOTES = [
    Reference(title="Sky", extract="Air molecules scatter blue light more than red light."),
    Reference(title="Grass", extract="Chlorophyll in leaves absorbs red and reflects green."),
]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("[1, 2]", "[1][2]"),
        ("[1,2,]", "[1][2]"),
        ("[1-3]", "[1][2][3]"),
        ("[1–2; 4]", "[1][2][4]"),
        ("[1, 2, and 3]", "[1][2][3]"),
        ("[^12]", "[12]"),
        ("【2】", "[2]"),
        ("【2†source】", "[2]"),
        ("[Source 2, doc3]", "[2][3]"),
        ("[1]-[3]", "[1][2][3]"),
        ("[[1]](https://a.example/x)", "[1]"),
        ("[2](#note)", "[2]"),
        ("([1], [2])", "[1], [2]"),
        ("[a link](https://a.example)", "[a link](https://a.example)"),
        ("[" + "1, " * 60 + "2.5]", "[" + "1, " * 60 + "2.5]"),
        ("[1914-1918]", "[1914-1918]"),
        ("[3-1]", "[3-1]"),
        ("[sic]", "[sic]"),
    ],
)
def test_markers_are_spelled_out(written, plain):
    assert normalize_markers(f"So it is {written}.") == f"So it is {plain}."


def test_a_marker_belongs_to_the_sentence_before_it_in_every_paragraph():
    found = statements(
        "Take vitamin C [1]. Dr. Lee said so.[2][3] Really. [1], [2]\n\n1. Grass too [4]"
    )
    assert [(each.text, each.citations) for each in found] == [
        ("Take vitamin C.", (1,)),
        ("Dr. Lee said so.", (2, 3)),
        ("Really.", (1, 2)),
        ("Grass too", (4,)),
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "## Cats\n\nHere is why:\n\n- Cats purr. [1]\n- Dogs bark. [2]",
        "**Cats**\nCats\npurr [1].\n\n## Dogs\nDogs bark.\n[2]",
        "Cats purr.[1]\n\n[2] Dogs bark.",
    ],
)
def test_layout_makes_no_sentences(answer):
    found = [(each.text, each.citations) for each in statements(answer)]
    assert found == [("Cats purr.", (1,)), ("Dogs bark.", (2,))]


def test_a_marker_after_an_abbreviation_ends_the_sentence():
    assert [each.citations for each in statements("In the U.S. [1] It is so [2].")] == [(1,), (2,)]


def test_statements_lose_no_marker():
    pieces = ["Sky is blue", ". ", "[1]", " [2]", "\n\n", "? ", ", ", "1. ", " ", "No", ":", "## "]
    for seed in range(200):
        text = "Yes " + "".join(random.Random(seed).choices(pieces, k=12))
        assert {n for each in statements(text) for n in each.citations} == set(citations(text))


def test_lost_markers_are_restored_and_marked():
    text = "Leaves reflect green. Pizza is tasty.\n\nAir scatters blue; chlorophyll reflects green."
    restored = with_citations(Answer(question="Why?", answer=text, references=QUOTES))
    assert [each.citations for each in statements(restored.answer)] == [(2,), (), (1, 2)]
    assert strip_citations(restored.answer) == text
    assert restored.citations == "derived"


def test_written_markers_are_left_alone():
    answer = Answer(question="Why?", answer="Leaves reflect green [1].", references=QUOTES)
    assert with_citations(answer) == answer
