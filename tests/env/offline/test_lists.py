"""Lists, tables and code blocks are quoted and said with their lead-ins."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webgpt.data import Page
from webgpt.env.offline.lists import claims, states
from webgpt.env.offline.passages import passages

CASES = {
    "## Never do this\n\n- Share a password. Ever!\n- Prop the door open.": [
        "Never do this: Share a password, Ever; Prop the door open"
    ],
    "These are false:\n  * Bats are blind.": ["These are false: Bats are blind"],
    "Making tea\n1. Boil water.\n2. Pour it.": ["Making tea: Boil water; Pour it"],
    "To undo it, run:\n\n```sh\nship undo\n```": ["To undo it, run: `ship undo`"],
    "## Leave\n\n| Role | Weeks |\n|---|---|\n| Parent | 20 |\n| Carer | 6 |": [
        "Leave: Role Parent; Weeks 20",
        "Leave: Role Carer; Weeks 6",
    ],
    "- Door code: 7731\n- Floor: 2": ["Door code: 7731; Floor: 2"],
}


@pytest.mark.parametrize(("block", "said"), CASES.items())
def test_a_list_is_one_passage_with_its_lead_in(block, said):
    page = Page(url="https://a.test/", title="A", text=f"Read this.\n\n{block}\n\nThat is all.")
    assert [each.text for each in passages(page, 20)] == ["Read this.", block, "That is all."]
    assert states(block) and claims(block) == [(each, True) for each in said]


def test_only_the_last_sentence_of_a_paragraph_leads_in():
    found = claims("Be safe. Do not:\n- run\n- shout\nThank you.")
    assert found == [("Be safe.", False), ("Do not: run; shout", True), ("Thank you.", False)]


def test_one_line_is_no_list():
    assert not states("Home | About") and not states("- See also")


PIECES = ["- ", "1. ", "|", "---", "```", "\n", "\n\n", "# ", ":", ". ", " ", "tea", "Hot milk"]


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_claims_are_single_lines_and_passages_are_spans(text):
    assert all(each.text.strip() and "\n" not in each.text for each in claims(text))
    for each in passages(Page(url="https://a.test/", title="A", text=text), 30):
        assert text[slice(*each.span)] == each.text == each.text.strip()
