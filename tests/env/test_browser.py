import pytest

from webgpt.data import BrowserSettings, Episode, Reference, UserError
from webgpt.data.settings import with_overrides
from webgpt.env import Browser, RecordedWeb, answer_prompt, check_replay, replay
from webgpt.env.view import Piece

SKY = "Air scatters blue light. See the Sun and rainbows. Ask on Reddit.\n\nSunsets are red."
LINKS = {
    "the Sun": "https://www.sky.example/sun",
    "rainbows": "https://optics.example/rainbow",
    "Reddit": "https://old.reddit.com/r/eli5",
}
LONG = "\n".join(f"Line {number} is here." for number in range(40))


@pytest.fixture
def browse(listed_web, make_page):
    """A browser that has opened a page with this text."""

    def open_page(text=SKY, *commands, question="Why?", **settings):
        page = make_page(text, links=LINKS if text == SKY else None)
        browser = Browser(question, listed_web(page), BrowserSettings(**settings))
        for command in ("Search sky", "Clicked on link 0", *commands):
            browser.step(command)
        return browser

    return open_page


def extracts(browser):
    return [reference.extract for reference in browser.references]


def test_the_observation_has_the_papers_layout(browse):
    browser = browse(SKY, "Quote: Sunsets are red.", "Back", snippet_chars=30)
    assert browser.observation() == (
        "♦Question\nWhy?\n\n"
        "♦Quotes\nFrom Blue (www.sky.example)\n> Sunsets are red.\n\n"
        "♦Past actions\nSearch sky\nClick Blue www.sky.example\nQuote\nBack\n\n"
        "♦Title\nSearch results for: sky\n\n"
        "♦Scrollbar: 0 - 1\n♦Text\n【0†Blue†www.sky.example】\nAir scatters blue light.\n\n"
        "♦Actions left: 96\n♦Next action\n"
    )


def test_empty_sections_are_only_headings_and_the_question_can_repeat(listed_web):
    browser = Browser("Why?", listed_web(), BrowserSettings(repeat_question=True))
    assert browser.observation() == (
        "♦Question\nWhy?\n\n♦Quotes\n\n♦Past actions\n\n♦Title\n\n♦Scrollbar: 0 - 0\n♦Text\n\n"
        "♦Question\nWhy?\n\n♦Actions left: 100\n♦Next action\n"
    )


def test_the_answering_prompt():
    references = [
        Reference(title="Blue", url="https://sky.example/b", extract="Air ■ scatters."),
        Reference(title="Book", extract="It is so."),
    ]
    assert answer_prompt("Why■?", references) == (
        "Why▪?■[1] Blue (sky.example)\n\nAir ▪ scatters.■[2] Book\n\nIt is so.■"
    )


def test_links_name_only_other_domains_and_blocked_ones_are_plain_words(browse):
    browser = browse()
    assert "See 【0†the Sun】 and 【1†rainbows†optics.example】. Ask on Reddit." in (
        browser.observation()
    )
    assert browser.choices().links == (0, 1)
    assert Piece("rainbows", 1, "optics.example") in browser.window().lines[0]


def test_wrapping_keeps_a_link_whole(browse):
    assert "See\n【0†the Sun】" in browse(line_width=33).observation()


def test_blocked_results_make_way_for_others(listed_web, make_page):
    web = listed_web(
        make_page("A.", "https://www.quora.com/a"), make_page("B.", "https://notquora.com/b")
    )
    browser = Browser("Why?", web, BrowserSettings(results=1))
    browser.step("Search sky")
    assert "【0†Blue†notquora.com】" in browser.observation()


@pytest.mark.parametrize(
    "command",
    ["", "Search", "search sky", "Scrolled down 4", "Clicked on link 7", "End: Soon", "Top now"],
)
def test_an_invalid_action_only_uses_up_an_action(browse, command):
    before, after = browse(), browse(SKY, command)
    assert after.observation() == before.observation().replace("left: 98", "left: 97")
    assert after.feedback


def test_scrolling_overlaps_and_stops_at_both_ends(browse):
    browser = browse(LONG, window_lines=10)
    assert (browser.choices().can_scroll_up, browser.choices().can_scroll_down) == (False, True)
    tops = []
    for command in ("down 1", "down 2", "down 3", "up 1", "up 3"):
        browser.step(f"Scrolled {command}")
        tops.append(browser.window().first_line)
    assert tops == [8, 24, 30, 22, 0]


def test_back_returns_to_the_same_place_and_top_to_the_start(browse):
    browser = browse(LONG, "Scrolled down 1", "Search more", "Back", window_lines=10)
    assert "♦Scrollbar: 8 - 17" in browser.observation()
    browser.step("Top")
    assert "♦Scrollbar: 0 - 9" in browser.observation()
    browser.step("Back")
    assert not browser.choices().can_go_back


def test_find_goes_from_match_to_match_and_round(browse):
    browser = browse(LONG, window_lines=2)
    tops = []
    for _ in range(3):
        browser.step("Find in page: 7 IS")
        tops.append(browser.window().first_line)
    browser.step("Find in page: line 3 is")
    assert [*tops, browser.window().first_line] == [7, 17, 27, 3]
    browser.step("Find in page: zebra")
    assert browser.feedback and "Find zebra (not found)" in browser.observation()


@pytest.mark.parametrize(
    ("quote", "extract"),
    [
        ("air SCATTERS\n  bluelight", "Air scatters blue light"),
        ("See the Sun and rainbows.", "See the Sun and rainbows."),
        ("See 【0†the Sun】 and 【1†rainbows†optics.example】", "See the Sun and rainbows"),
        ("Ask on━are red.", "Ask on Reddit.\n\nSunsets are red."),
        ("Sunsets━Air", None),
        ("Air━", None),
        ("Air is green", None),
    ],
)
def test_a_quote_is_the_pages_own_span(browse, quote, extract):
    browser = browse(SKY, f"Quote: {quote}", line_width=20)
    assert extracts(browser) == ([extract] if extract else [])
    assert bool(browser.feedback) == (extract is None)


def test_a_match_in_view_is_preferred(browse):
    browser = browse(LONG, "Scrolled down 1", "Quote: Line━here.", window_lines=10)
    assert extracts(browser) == ["Line 8 is here."]


@pytest.mark.parametrize("away", ["Back", "Clicked on link 0"])
def test_results_and_errors_cannot_be_quoted(browse, away):
    browser = browse(SKY, away)
    assert browser.choices().quotable == ()
    browser.step(f"Quote: {browser.window().lines[-1][0].text}")
    assert not browser.references


def test_quotable_sentences_are_whole_unless_huge(browse):
    text = "First one is short. The second one runs over the edge of the window. Third."
    assert browse(text, line_width=30, window_lines=1).choices().quotable == (
        "First one is short.",
        "The second one runs over the edge of the window.",
    )
    (sentence,) = browse("word " * 5000, "Scrolled down 3", window_lines=4).choices().quotable
    assert len(sentence) <= 4 * 81


def test_limits_end_browsing(browse):
    assert browse(max_actions=2).stop_reason == "action_limit"
    assert browse(SKY, "End: Answer", max_actions=3).stop_reason == "answer"
    assert browse(SKY, "Quote: Air", max_quotes=1).stop_reason == "quote_limit"
    cut = browse(SKY, "Quote: Air scatters blue light.", max_quote_chars=20)
    assert (extracts(cut), cut.stop_reason) == (["Air scatters blue"], "quote_limit")
    assert extracts(browse("空" * 50, "Quote: " + "空" * 50, max_quote_chars=20)) == ["空" * 20]
    with pytest.raises(ValueError, match="ended"):
        cut.step("Top")


def test_an_answer_needs_a_reference_and_a_sensible_question(browse):
    assert browse(SKY, "Quote: Air", "End: Answer").needs_answer
    assert not browse(SKY, "Quote: Air").needs_answer
    assert not browse(SKY, "End: Answer").needs_answer
    assert not browse(SKY, "Quote: Air", "End: Nonsense").needs_answer
    assert not browse(SKY, "Quote: Air", "End: Controversial").needs_answer


def test_the_censor_needs_ten_words_in_a_row(browse):
    text = "One two three, four five six seven eight nine TEN eleven."
    ten = "one two three four five six seven eight nine ten?"
    assert "censored" in browse(text, question=ten).observation()
    assert browse(text, question=ten.removeprefix("one")).choices().quotable
    assert browse(text, question=ten, censor=False).choices().quotable


def test_the_censor_spares_results_but_hides_the_reference_answer(listed_web, make_page):
    answer = "it is because the air scatters blue light more than red light"
    question = "why on earth is the sky so very blue during the day?"
    browser = Browser(question, listed_web(make_page(answer)), reference_answer=answer)
    browser.step(f"Search {question}")
    assert browser.choices().links == (0,)
    browser.step("Clicked on link 0")
    browser.step("End: Answer")
    episode = browser.episode("", "human")
    assert not any("scatters" in step.observation for step in episode.steps)
    check_replay(episode)


@pytest.mark.parametrize(
    ("where", "query", "top"),
    [("true", "1", 0), ("true", "20", 20), ("true", "38", 30), ("top", "1", 1), ("top", "38", 38)],
)
def test_a_result_can_open_at_its_snippet(make_corpus, where, query, top):
    corpus = make_corpus([{"url": "https://a.example/", "title": "Lines", "text": LONG}])
    settings = BrowserSettings(window_lines=10, snippet_chars=40)
    browser = Browser("Why?", corpus, with_overrides(settings, [f"open_at_snippet={where}"]))
    browser.step(f"Search {query}")
    browser.step("Clicked on link 0")
    assert browser.window().first_line == top
    browser.step("Scrolled down 1")
    assert browser.window().first_line >= top


def test_an_outage_is_not_an_empty_result_and_costs_no_action(listed_web):
    class Down(listed_web):
        def search(self, query, count):
            raise ConnectionError

    browser = Browser("Why?", Down())
    before = browser.observation()
    with pytest.raises(ConnectionError):
        browser.step("Search sky")
    assert browser.observation() == before


def test_a_fork_goes_its_own_way(browse):
    browser = browse()
    before, fork = browser.observation(), browser.fork()
    for command in ("Quote: Air", "Search other", "Back", "Clicked on link 0"):
        fork.step(command)
    assert browser.observation() == before
    browser.step("End: Answer")
    episode = browser.episode("", "human")
    assert (list(episode.searches), episode.failures) == (["sky"], {})


def test_an_episode_replays_from_its_record_alone(browse):
    browser = browse(SKY, "Clicked on link 1", "Back", "Quote: Sunsets", "End: Answer")
    episode = Episode.model_validate_json(browser.episode("Red [1].", "human").model_dump_json())
    seen = [(each.observation(), command) for each, command in replay(episode)]
    assert seen == [(step.observation, step.command) for step in episode.steps]
    check_replay(episode)

    with pytest.raises(UserError, match="no record"):
        RecordedWeb(episode).search("something else", 3)
    episode.references[0].extract = "Forged"
    with pytest.raises(UserError, match="other references"):
        check_replay(episode)
    episode.pages["https://www.sky.example/blue"].text += " More."
    with pytest.raises(UserError, match="step 3"):
        check_replay(episode)
