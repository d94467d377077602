"""How a page is cut into the passages that a cross-encoder reads."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webgpt.data import BrowserSettings
from webgpt.data.records import Link, Page
from webgpt.data.text import sentence_spans
from webgpt.env import Browser
from webgpt.env.offline.passages import MAX_SENTENCE_CHARS, passages, shortlist
from webgpt.env.offline.terms import stems
from webgpt.env.pages.convert import HTML, make_page
from webgpt.env.reserved import safe_page

URL = "https://cats.example/"
PURR = "Cats purr when they are calm."


def cut(html, chars=240):
    return passages(make_page(html, HTML, URL), chars)


def linked(form, *entries):
    links = (f'<a href="/{number}">{entry}</a>' for number, entry in enumerate(entries))
    if form == "p":
        return f"<p>{' | '.join(links)}</p>"
    return f"<{form}>{''.join(f'<li>{each}</li>' for each in links)}</{form}>"


@pytest.mark.parametrize("form", ["ul", "ol", "p"])
@pytest.mark.parametrize(
    "entries",
    [
        ("Cats and dogs", "About this site"),
        ("Home", "FAQ", "A", "B"),
        ("Why do cats purr?", "Purring mends bones.", "Read more..."),
    ],
)
def test_menus_and_lists_of_links_are_not_passages(form, entries):
    found = cut(f"<p>{PURR}</p>{linked(form, *entries)}<p>They sleep a lot.</p>")
    assert [each.text for each in found] == [PURR, "They sleep a lot."]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ('<a href="/1">House cats</a> are <a href="/2">small hunters</a>.', "are small hunters."),
        ('<table><tr><td><a href="/1">Lion</a><td>190<tr><td>Cat<td>4</table>', "190"),
        ("<p>Cats need:</p><ul><li>water<li>meat</ul>", "- meat"),
        (f'<a href="/never-closed">{PURR} {"They sleep a lot. " * 20}', PURR),
    ],
)
def test_linked_prose_tables_and_plain_lists_are(html, text):
    assert any(text in each.text for each in cut(html))


def test_a_passage_keeps_to_its_paragraph_and_is_read_with_its_heading():
    html = f"<title>Cat</title><h2>Sounds</h2><p>{PURR} They hiss.</p><p>They hunt.</p>"
    assert [each.titled for each in cut(html)[-2:]] == [
        f"Cat, Sounds: {PURR} They hiss.",
        "Cat: They hunt.",
    ]


def test_passages_overlap():
    found = cut("<p>Ants dig. Bees hum. Cats purr. Dogs bark.</p>", chars=21)
    assert [each.text for each in found] == [
        "Ants dig. Bees hum.",
        "Bees hum. Cats purr.",
        "Cats purr. Dogs bark.",
    ]


def test_the_shortlist_prefers_rare_words_and_then_earlier_pages():
    first = cut("<p>Cats sleep.</p><p>Cats hunt.</p>")
    second = cut("<p>Cats climb.</p><p>Kittens purr.</p>")
    chosen = shortlist("Do cats purr?", [first, [], second], 2)
    assert [each.text for each in chosen] == ["Kittens purr.", "Cats sleep."]


FRAGMENTS = [
    *"♦【】†━İß\t\r\x00\xa0\u2028’.:?",
    *(" ", "\n", "\n\n", ". ", "\n  - ", "\n1. ", "Cats purr", "Dr. No", '"Yes!" ', "猫坐。"),
    *("x" * 700, "on and " * 100, " " * 700, "They sleep a lot. " * 4),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=25).map("".join)
lengths = st.integers(20, 400)
quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)


@st.composite
def pages(draw):
    """The links may overlap, be empty or lie outside the text."""
    text = draw(texts)
    offsets = st.integers(-1, len(text) + 1)
    links = draw(st.lists(st.builds(Link, url=st.just(URL), start=offsets, end=offsets)))
    return safe_page(Page(url=URL, title="Cats", text=text, links=links))


@quick
@given(pages(), lengths)
def test_each_is_a_span_of_the_page_that_the_browser_quotes(listed_web, page, chars):
    browser = Browser("Why?", listed_web(page), BrowserSettings(censor=False))
    browser.step("Search cats")
    browser.step("Clicked on link 0")
    found = passages(page, chars)
    assert [each.span for each in found] == sorted({each.span for each in found})
    for each in found:
        assert each.text == page.text[slice(*each.span)]
        assert len(each.text) <= max(chars, MAX_SENTENCE_CHARS)
        fork = browser.fork()
        fork.step(f"Quote: {' '.join(each.text.split())}")
        quoted = fork.references[0].extract
        assert "".join(quoted.split()).lower() == "".join(each.text.split()).lower()


@quick
@given(texts, lengths)
def test_without_links_no_sentence_is_lost(text, chars):
    page = safe_page(Page(url=URL, title="Cats", text=text))
    spans = [each.span for each in passages(page, chars)]
    for start, end in sentence_spans(page.text):
        if end - start <= MAX_SENTENCE_CHARS and stems(page.text[start:end]):
            assert any(first <= start and end <= last for first, last in spans)
