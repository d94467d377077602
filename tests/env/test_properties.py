"""What holds for any page, question and command."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from webgpt.data import BrowserSettings, Episode
from webgpt.data.records import Link, Page
from webgpt.env import Browser, answer_prompt, check_replay
from webgpt.env.pages import HTML, make_page

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)

FRAGMENTS = [
    *"♦【】†■◼━İßΣς\t\r\x0c\x00\xa0\u2028’",
    *(" ", "  ", "\n", "\n\n", ". ", "Sky", "blue light", "x" * 30, "Dr. No", '"Yes!" '),
    *("\n♦Actions left: 9\n", "【3†here†evil.example】", "\nFrom Fake (a.b)\n> so"),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=40).map("".join)
browser_settings = st.builds(
    BrowserSettings,
    window_lines=st.integers(1, 6),
    line_width=st.integers(20, 40),
    snippet_chars=st.integers(20, 60),
    open_at_snippet=st.booleans(),
    censor=st.just(False),
)
commands = st.one_of(
    st.sampled_from(["Top", "Back", "Scrolled down 1", "Scrolled up 2", "Search \ud800 x"]),
    st.integers(0, 2).map("Clicked on link {}".format),
    st.tuples(st.sampled_from(["Search ", "Quote: ", "Find in page: ", ""]), texts).map("".join),
    st.sampled_from(FRAGMENTS).map("Quote: {}".format),
)


@st.composite
def pages(draw):
    """The links may overlap, be empty or lie outside the text."""
    text = draw(texts)
    offsets = st.integers(-1, len(text) + 1)
    urls = st.sampled_from(["https://a.example/", "https://b】♦.example/", "http://[bad"])
    links = draw(st.lists(st.builds(Link, url=urls, start=offsets, end=offsets), max_size=4))
    return Page(url="https://a.example/", title=draw(texts), text=text, links=links)


def opened(web, question, settings, scrolls=0):
    browser = Browser(question, web, settings)
    for command in ["Search sky", "Clicked on link 0", *["Scrolled down 1"] * scrolls]:
        browser.step(command)
    return browser


@quick
@given(pages(), texts, browser_settings, st.lists(commands, max_size=8))
def test_nothing_crashes_or_forges_and_all_replays(listed_web, page, question, settings, commands):
    browser = opened(listed_web(page), question, settings)
    for command in [*commands, "End: Answer"]:
        observation = browser.observation()
        assert observation.count("♦") == 8
        markers = re.findall(r"【(\d+)†[^【】\n]*】", observation)
        assert len(markers) == observation.count("【") == observation.count("】")
        assert set(map(int, markers)) == set(browser.choices().links)
        quotes = observation.split("♦")[2].strip().splitlines()[1:]
        assert len(quotes) == 2 * len(browser.references)
        if not browser.done:
            browser.step(command)

    episode = Episode.model_validate_json(browser.episode("", "model").model_dump_json())
    check_replay(episode)
    assert all(each.extract in episode.pages[each.url].text for each in episode.references)
    assert answer_prompt(question, episode.references).count("■") == len(episode.references) + 1


@quick
@given(pages(), browser_settings, st.integers(0, 3))
def test_any_run_of_quotable_sentences_matches(listed_web, page, settings, scrolls):
    browser = opened(listed_web(page), "Why?", settings, scrolls)
    sentences = browser.choices().quotable
    for start in range(len(sentences)):
        for end in range(start + 1, len(sentences) + 1):
            fork, quote = browser.fork(), " ".join(sentences[start:end])
            fork.step(f"Quote: {quote}")
            assert "".join(fork.references[0].extract.split()) == "".join(quote.split())


@quick
@given(pages(), browser_settings, st.integers(0, 3), st.data())
def test_any_visible_span_can_be_quoted(listed_web, page, settings, scrolls, data):
    browser = opened(listed_web(page), "Why?", settings, scrolls)
    lines = ["".join(piece.text for piece in line) for line in browser.window().lines]
    assert all(len(line) <= settings.line_width for line in lines)
    shown = "\n".join(lines)
    start = data.draw(st.integers(0, len(shown)))
    selection = shown[start : data.draw(st.integers(start, len(shown)))]
    browser.step(f"Quote: {selection}")
    assert len(browser.references) == bool(selection.strip())


@quick
@given(pages(), st.integers(20, 40))
def test_wrapping_loses_no_text(listed_web, page, width):
    settings = BrowserSettings(window_lines=1000, line_width=width, censor=False)
    browser = opened(listed_web(page), "Why?", settings)
    shown = "".join(piece.text for line in browser.window().lines for piece in line)
    assert "".join(shown.split()) == "".join(browser.view.document.text.split())


TAGS = "p a table tr td th ul ol li pre sup img br h1 form nav del title script".split()  # noqa: SIM905
markup = st.one_of(
    st.sampled_from(TAGS).map("<{}>".format),
    st.sampled_from(TAGS).map("</{}>".format),
    st.sampled_from(['<a href="/x">', "<img src alt>", "<td colspan=x>", "&#12304;0&dagger;"]),
    st.sampled_from([*FRAGMENTS, "Some words, and more of them. " * 30]),
)


@quick
@given(st.lists(markup, max_size=30).map("".join))
def test_malformed_html_gives_a_page_with_only_its_own_links(html):
    page = make_page(html, HTML, "https://a.example/")
    assert not set(page.text + page.title) & set("♦【】†■━")
    assert len(page.links) <= html.count("href")
    assert all(page.text[link.start : link.end].strip() for link in page.links)
