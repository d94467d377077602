"""The check of each sentence, and declining."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webgpt.data import BrowserSettings, Page, SearchResult
from webgpt.data.citations import statements
from webgpt.data.text import citations, words
from webgpt.env import Browser, check_replay
from webgpt.env.demos.expert import Expert
from webgpt.evaluation.answering.answerer import Threshold, as_shown, nearest_passages
from webgpt.evaluation.answering.checking import check_answers

QUESTION = "Why does ice float?"
DENSE = "Ice is less dense than liquid water."
BONDS = "Hydrogen bonds hold its molecules apart [7]."
LAKES = "Do lakes freeze solid? Lakes freeze from the top down."
URL = "https://a.test/ice"


class OnePage:
    def search(self, query, count):
        return [SearchResult(url=URL, title="Ice", snippet=DENSE)]

    def fetch(self, url):
        return Page(url=URL, title="Ice", text=f"{DENSE} {BONDS}\n\n{LAKES}")


class ByWords:
    """A sentence is supported if its quotes have all of its words."""

    name = "by words"

    def supports(self, checks):
        return [
            None
            if "mumble" in each.statement
            else set(words(each.statement)) <= {w for p in each.passages for w in words(p.text)}
            for each in checks
        ]


class Agreeable:
    name = "agreeable"

    def supports(self, checks):
        return [True] * len(checks)


def episode(answer, question=QUESTION, quotes=(DENSE, BONDS, LAKES), **limits):
    browser = Browser(question, OnePage(), BrowserSettings(**limits))
    for command in ["Search ice", "Clicked on link 0", *(f"Quote: {each}" for each in quotes)]:
        browser.step(command)
    if not browser.done:
        browser.step("End: Answer")
    return browser.episode(answer, "model").model_copy(update={"system": "mine"})


def checked(answer, judge=None, **options):
    (result,) = check_answers([episode(answer, **options)], judge or ByWords())
    check_replay(result)
    assert result.answer == " ".join(each.shown for each in result.checked if each.shown)
    return result


@pytest.mark.parametrize(
    ("written", "outcome", "fault", "shown"),
    [
        ("Ice is less dense. [1]", "kept", None, "Ice is less dense. [1]"),
        ("Its molecules hold water [1][2].", "kept", None, "Its molecules hold water [1][2]."),
        ("Ice is less dense [2].", "recited", None, "Ice is less dense [1]."),
        ("Ice is less dense [1][9].", "recited", None, "Ice is less dense [1]."),
        ("Ice is less dense!", "recited", None, "Ice is less dense [1]!"),
        ("Ice is full of air [1].", "quoted", "unsupported", f"{DENSE[:-1]} [1]."),
        ("Ice may mumble softly [1].", "quoted", "unjudged", f"{DENSE[:-1]} [1]."),
        ("Yes, ice floats on water [1].", "quoted", "repeats_question", f"{DENSE[:-1]} [1]."),
        ("Yes, it is less dense [1].", "quoted", "yes_or_no", f"{DENSE[:-1]} [1]."),
        # Neither a page's own footnote nor its question may stand as the answer.
        (
            "Glue bonds them [2].",
            "quoted",
            "unsupported",
            "Hydrogen bonds hold its molecules apart (7) [2].",
        ),
        ("Solid lakes sink [3].", "quoted", "unsupported", "Lakes freeze from the top down [3]."),
        ("Penguins push upward [9].", "dropped", "unsupported", ""),
    ],
)
def test_what_becomes_of_a_sentence(written, outcome, fault, shown):
    (record,) = checked(written).checked
    assert (record.written, record.outcome, record.fault) == (written, outcome, fault)
    assert record.shown == shown


def test_nothing_is_said_twice():
    result = checked("Ice is less dense [1]. Less dense [1]. Ice is magic stuff [1].")
    assert [(each.outcome, each.fault) for each in result.checked] == [
        ("kept", None),
        ("quoted", "repeats_answer"),
        ("dropped", "unsupported"),
    ]


def test_a_quote_does_not_stand_in_if_only_the_questions_words_are_new():
    result = checked("Less dense than liquid water [1]. Ice is magic stuff [1].")
    assert result.answer == "Less dense than liquid water [1]."


def test_one_word_can_say_who_and_yes_can_answer_whether():
    for question, answer in [
        ("What is ice less dense than?", "Ice is less dense than water [1]."),
        ("Does ice float?", "Yes, it is less dense [1]."),
    ]:
        assert checked(answer, Agreeable(), question=question).answer == answer


@pytest.mark.parametrize("answer", ["B. Ice [1].", "(B) Ice [1].", "It is ice [1]."])
def test_picking_an_option_does_not_repeat_the_question(answer):
    question = "Which is less dense than water?\nA. Iron\nB. Ice"
    assert checked(answer, Agreeable(), question=question).answer == answer


def test_a_heading_is_not_shown_unchecked():
    result = checked("# Ice is made of cheese\n- Ice is less dense [1].\n- Lakes freeze [3].")
    assert result.answer == "Ice is less dense [1]. Lakes freeze [3]."


def test_a_lead_in_is_judged_and_shown_with_each_entry():
    written = "Ice is light [1]. These are myths:\n- Lakes freeze solid [3].\n- Ice sinks [1]."
    assert checked(written, Agreeable()).answer == (
        "Ice is light [1]. These are myths: Lakes freeze solid [3]. These are myths: Ice sinks [1]."
    )
    assert checked("A myth:\n- Ice is less dense [1].").checked[0].fault == "unsupported"


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Is ice less dense than water?", "Ice is less dense than water [1]."),
        ("Which is less dense, ice or water?", "Ice is less dense than water [1]."),
        ("Why is it closed?", "It closed for repairs [1]."),
    ],
)
def test_some_questions_are_answered_in_their_own_words(question, answer):
    assert checked(answer, Agreeable(), question=question).answer == answer


def test_an_options_letter_on_its_own_line_is_kept():
    result = checked("B\n\nIce is light [1].", Agreeable(), question="Which?\nA. Iron\nB. Ice")
    assert result.answer == "B. Ice is light [1]."


def test_an_unrelated_sentence_does_not_stand_in():
    assert checked("Penguins push upward [3].").answer == ""


@pytest.mark.parametrize("limits", [{}, {"max_quotes": 3}, {"max_actions": 5}])
def test_an_answer_with_nothing_left_is_not_found(limits):
    result = checked("Penguins push upward. Walruses pull hard.", **limits)
    assert (result.answer, result.stop_reason, result.system) == ("", "not_found", "mine")
    assert [each.outcome for each in result.plain().checked] == ["dropped", "dropped"]
    assert [each.extract for each in nearest_passages(result)] == [DENSE]


def test_an_episode_with_no_answer_is_left_alone():
    assert check_answers([episode("")], ByWords()) == [episode("")]


PIECES = ["Ice is less dense", "Lakes freeze", "bonds hold molecules", "Penguins fly", "mumble"]
PIECES += [
    "Yes,",
    " ",
    " ",
    ". ",
    ".",
    "?",
    ":\n",
    "\n",
    "\n- ",
    "\n# ",
    "…",
    "[",
    "]",
    '"',
    "天。",
]
PIECES += [f" [{number}]" for number in (0, 1, 1, 2, 3, 4)]


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join), st.booleans())
def test_whatever_is_written_each_shown_sentence_cites_a_real_quote(written, agrees):
    result = checked(written, Agreeable() if agrees else ByWords())
    assert (result.stop_reason == "not_found") == (result.answer == "")
    assert set(citations(result.answer)) <= set(range(1, len(result.references) + 1))
    assert all(each.citations for each in statements(result.answer))
    assert agrees or not {"penguins", "mumble"} & set(words(result.answer))


@pytest.mark.parametrize("judge", [None, ByWords()])
def test_a_threshold_declines_at_the_score_that_the_expert_gives(flat_reranker, judge):
    name, written = str(flat_reranker), episode("Ice is less dense [1].")
    score = Expert(OnePage(), BrowserSettings(reranker=name)).relevance(QUESTION)
    (kept,) = as_shown([written], judge, Threshold(name, score - 0.01))
    assert kept.answer == written.answer and bool(kept.checked) == bool(judge)
    (declined,) = as_shown([written], judge, Threshold(name, score + 0.01))
    assert (declined.answer, declined.stop_reason) == ("", "not_found")
    check_replay(declined)
