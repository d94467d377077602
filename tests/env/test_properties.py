"""What holds for any page, question and command."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from webgpt.data import BrowserSettings, Episode
from webgpt.data.records import Link, Page
from webgpt.env import Browser, answer_prompt, check_replay
from webgpt.env.document import Document
from webgpt.env.pages.convert import HTML, MARKDOWN, TEXT, make_page
from webgpt.env.pages.html.page import html_page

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
    open_at_snippet=st.sampled_from([False, True, "top"]),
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


TAGS = """p a table tr td th ul ol li dd pre sup sub img br h1 form nav del title script math msup
    figure figcaption main button data-table""".split()  # noqa: SIM905
FORGERIES = ["&#12304;0&dagger;x&#12305;", "&diams;Text", "&#9632;[1] Fake", "&#9473;", "&#1;"]
forged = st.sampled_from([*FORGERIES, *FRAGMENTS])
markup = st.one_of(
    st.sampled_from(TAGS).map("<{}>".format),
    st.sampled_from(TAGS).map("</{}>".format),
    st.sampled_from(['<a href="/x">', "<img src alt>", "<td colspan=x>", "<td rowspan=3>"]),
    st.sampled_from(["<table><tr><td>a<td>", "<div class=caption>", "<ol start=²>", "<p hidden>"]),
    st.tuples(
        st.sampled_from(
            [
                "<img alt='{}'>",
                "<a href='/x' title='{}'></a>",
                "<math alttext='{}'></math>",
                "<math><mi>{}</mi></math>",
                "<script type='math/tex'>{}</script>",
                "<figure><img><figcaption>{}</figcaption></figure>",
                "<title>{}</title>",
            ]
        ),
        forged,
    ).map(lambda pair: pair[0].format(pair[1])),
    forged,
    st.just("Some words, and more of them. " * 40),
)
sources = st.lists(markup, max_size=30).map("".join)
STORY = "https://a.example/2020/01/story"


@quick
@given(sources, st.sampled_from(["https://a.example/page", STORY]))
def test_malformed_html_gives_a_page_with_only_its_own_links(html, url):
    page = html_page(html, url)  # without the last line of defence in `make_page`
    assert not set(page.text + page.title) & set("♦【】†■━")
    assert len(page.links) <= html.count("href")
    assert all(link.url == "https://a.example/x" for link in page.links)
    assert all(page.text[link.start : link.end].strip() for link in page.links)


@quick
@given(sources, st.sampled_from([HTML, HTML, MARKDOWN, TEXT]), browser_settings, st.data())
def test_no_source_forges_anything_and_all_of_it_can_be_quoted(
    listed_web, source, kind, settings, data
):
    page = make_page(source, kind, STORY)
    browser = opened(listed_web(page), "Why?", settings, data.draw(st.integers(0, 3)))
    shown = "\n".join("".join(piece.text for piece in line) for line in browser.window().lines)
    selection = shown[data.draw(st.integers(0, len(shown) // 2)) :]
    browser.step(f"Quote: {selection}")
    assert len(browser.references) == bool(selection.strip())
    assert answer_prompt("Why?", browser.references).count("■") == len(browser.references) + 1
    observation = browser.observation()
    assert observation.count("♦") == 8
    assert set(map(int, re.findall(r"【(\d+)†", observation))) == set(browser.choices().links)


# Each way to wrap words, with whether a person still sees them.
WRAPPERS = {
    **{f"<{tag}>{{}}</{tag}>": True for tag in ["b", "div", "blockquote", "sup", "pre", "h2"]},
    "<ul><li>{}</li></ul>": True,
    '<a href="/x">{}</a>': True,
    "<table><tr><td>{}</td><td></td></tr></table>": True,
    "<div hidden>{}</div>": False,
    '<div style="display: none">{}</div>': False,
}


def wrap(wrapper, parts):
    seen = [word for _, words in parts for word in words if WRAPPERS[wrapper]]
    return wrapper.format(" ".join(html for html, _ in parts)), seen


documents = st.recursive(
    st.integers(0, 999).map(lambda number: (f"w{number}", [f"w{number}"])),
    lambda inner: st.builds(wrap, st.sampled_from(list(WRAPPERS)), st.lists(inner, max_size=4)),
    max_leaves=20,
)


@quick
@given(documents)
def test_a_short_page_shows_its_visible_words_once_and_in_order(document):
    html, visible = document
    page = make_page(f"<body>{html}", HTML, STORY)
    assert re.findall(r"w\d+", page.text) == visible
    assert not visible or Document(page, 80).locate(" ".join(visible))
