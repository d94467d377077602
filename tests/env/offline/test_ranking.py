"""Search that a cross-encoder ranks. `test_zim.py` and `live/` have their kinds of web."""

import subprocess
import sys
from pathlib import Path

import pytest

from webgpt.data import BrowserSettings, Question, Reference, SearchResult, UserError
from webgpt.env import Browser, PageError, check_replay, derive_demonstrations
from webgpt.env.offline.ranking import ranked
from webgpt.env.offline.reranker import DEFAULT_RERANKER, Reranker
from webgpt.env.offline.semantic import SemanticCorpus
from webgpt.env.offline.without import Without

QUESTION = "Why are there two high tides a day?"
BULGES = "The Moon raises two bulges of water, so a coast has two high tides a day."
FILLER = "\n\n".join(f"Harbour number {number} has a wall." for number in range(60))
# It has the question's words more often, but never together.
STORM = "\n\n".join(["The wind was high.", "Tides rose.", "It took a day.", "Two boats sank."] * 3)
ROWS = [
    {"url": "https://sea.example/storm", "title": "Storm Ida", "text": STORM},
    {"url": "https://sea.example/coast", "title": "Coast", "text": f"{FILLER}\n\n{BULGES}"},
    {"url": "https://pets.example/felis", "title": "Felis", "text": "A cat is a small hunter."},
]


@pytest.fixture
def corpus(make_corpus):
    return make_corpus(ROWS)


@pytest.fixture
def settings(overlap):
    return BrowserSettings(reranker=overlap)


def browse(web, settings, *commands):
    browser = Browser(QUESTION, web, settings)
    for command in (f"Search {QUESTION}", *commands):
        browser.step(command)
    return browser


def titles(web, query=QUESTION, count=8):
    return [each.title for each in web.search(query, count)]


def test_the_best_passage_ranks_its_page_and_is_its_snippet(corpus, settings):
    assert titles(ranked(corpus, BrowserSettings())) == ["Storm Ida", "Coast"]
    assert titles(ranked(corpus, settings)) == ["Coast", "Storm Ida"]
    [best] = ranked(corpus, settings).search(QUESTION, 1)
    assert (best.title, best.snippet) == ("Coast", BULGES)


@pytest.mark.parametrize("snippet_chars", [240, 30])
def test_a_page_opens_at_its_snippet(corpus, overlap, snippet_chars):
    settings = BrowserSettings(reranker=overlap, snippet_chars=snippet_chars, window_lines=4)
    browser = browse(corpus, settings, "Clicked on link 0")
    assert browser.window().first_line > 100 and BULGES in browser.choices().quotable


@pytest.mark.parametrize("query", ["zebra", "?!", "\ud800 ♦"])
def test_a_search_may_find_nothing(corpus, settings, query):
    assert titles(ranked(corpus, settings), query) == []


def test_a_heading_or_a_question_that_echoes_the_query_is_not_the_snippet(make_corpus, settings):
    text = f"Two high tides a day\n\n{QUESTION}\n\nThe Moon makes both high tides."
    corpus = make_corpus([{"url": "https://sea.example/", "title": "Sea", "text": text}])
    [result] = ranked(corpus, settings).search(QUESTION, 8)
    assert result.snippet == "The Moon makes both high tides."


def test_a_page_of_links_comes_last_with_no_snippet(listed_web, make_page, settings):
    entry = "Two high tides a day"
    menu = make_page(entry, "https://sea.example/", "Index", {entry: "https://sea.example/1"})
    found = ranked(listed_web(menu, make_page("Tides turn.")), settings).search(QUESTION, 8)
    assert [(each.title, each.snippet) for each in found] == [
        ("Blue", "Tides turn."),
        ("Index", ""),
    ]


def test_blocked_sites_are_not_fetched_and_cost_no_more_reading(listed_web, make_page, settings):
    blocked = [make_page(BULGES, f"https://old.reddit.com/{number}") for number in range(3)]
    others = [make_page("Tides turn.", f"https://sea.example/{number}") for number in range(40)]
    web, fetched = listed_web(*blocked, *others), []
    web.fetch = lambda url: fetched.append(url) or web.pages[url]
    shown = [link.url for link in browse(web, settings).view.document.links]
    assert shown == fetched == [each.url for each in others[:8]]


def test_a_redirect_to_a_blocked_site_shows_none_of_its_text(listed_web, make_page, settings):
    web = listed_web(make_page("Tides turn."))
    web.fetch = lambda url: make_page(BULGES, "https://reddit.com/tides")
    assert browse(web, settings).view.document.snippets == ["Tides turn."]


def test_a_censored_snippet_is_still_left_out(listed_web, make_page, settings):
    browser = Browser(BULGES, listed_web(make_page(BULGES)), settings)
    browser.step("Search tides")
    assert browser.view.document.snippets == [""]


def test_a_semantic_index_adds_pages_that_share_no_word(corpus, settings, tiny_encoder):
    semantic = SemanticCorpus(corpus, str(tiny_encoder))
    assert titles(ranked(corpus, settings), "moggy") == []
    assert titles(ranked(semantic, settings), "moggy")[0] == "Felis"
    assert titles(ranked(semantic, settings))[0] == "Coast"
    # A threshold is set by comparing these two, so they must be one and the same search.
    lacking = Without(semantic, lambda url, title: title == "Felis")
    kept = [
        each for each in ranked(semantic, settings).search(QUESTION, 8) if each.title != "Felis"
    ]
    assert ranked(lacking, settings).search(QUESTION, 8) == kept


def test_a_match_by_meaning_may_start_inside_a_passage(make_corpus, settings):
    match = "A cat is a small hunter."
    text = f"{FILLER}\n\nFarms have mice. {match}"
    row = {"url": "https://pets.example/", "title": "Farm"}
    semantic = SemanticCorpus(make_corpus([row | {"text": text}]))
    semantic.search = lambda query, count: [SearchResult(**row, snippet=match)]
    assert match in ranked(semantic, settings).search("moggy", 1)[0].snippet


def test_pages_can_be_taken_out(listed_web, make_page):
    pages = [make_page("Text.", f"https://sea.example/{n}", str(n)) for n in range(50)]
    web = Without(listed_web(*pages), lambda url, title: int(title) < 30)
    assert titles(web, count=2) == ["30", "31"] and len(titles(web, count=40)) == 20
    assert web.fetch(pages[30].url) == pages[30]
    with pytest.raises(PageError):
        web.fetch(pages[0].url)


def test_derived_demonstrations_take_the_ranked_way(corpus, settings):
    row = Question(question=QUESTION, evidence=[Reference(extract=BULGES)])
    [episode], _ = derive_demonstrations([row], corpus, settings)
    commands = [step.command for step in episode.steps]
    assert commands[1:] == ["Clicked on link 0", f"Quote: {BULGES}", "End: Answer"]
    check_replay(episode)


def test_an_episode_replays_without_the_web_the_reranker_or_torch(corpus, settings):
    browser = browse(corpus, settings, "Clicked on link 0", f"Quote: {BULGES}", "End: Answer")
    episode = browser.episode("The Moon [1].", "human")
    assert list(episode.pages) == ["https://sea.example/coast"]  # not all that the search read
    program = """
import sys
from webgpt.data import Episode
from webgpt.env import check_replay
episode = Episode.model_validate_json(sys.stdin.read())
check_replay(episode)
assert episode.settings.reranker == "overlap" and "torch" not in sys.modules
"""
    stored = episode.model_dump_json().encode()
    subprocess.run([sys.executable, "-c", program], input=stored, check=True)


def test_scores_follow_their_passages_whatever_the_batch(tiny_reranker):
    texts = ["the sun " * length for length in (200, 1, 30, 1, *range(2, 12))] + ["[SEP]", ""]
    together, alone = Reranker(str(tiny_reranker)), Reranker(str(tiny_reranker))
    scores = together.score("sky", texts)
    assert scores == pytest.approx([alone.score("sky", [each])[0] for each in texts], abs=1e-4)
    assert len(set(scores)) > 10 and together.score("sky", []) == []
    assert together.score("the moon " * 500, texts) != scores


def test_what_cannot_rerank_is_refused(tiny_encoder, tiny_judge, tmp_path):
    for folder in tiny_encoder, tiny_judge:
        with pytest.raises(UserError, match="not a cross-encoder with one score"):
            Reranker(str(folder))
    with pytest.raises(UserError, match="cannot load the reranker"):
        Reranker(str(tmp_path))


def test_the_default_reranker_ranks_by_meaning(make_corpus):
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(
        weights := try_to_load_from_cache(DEFAULT_RERANKER, "model.safetensors"), str
    ):
        pytest.skip(f"{DEFAULT_RERANKER} has not been downloaded")
    storm = "High winds and high tides caused floods on day two. Two high bridges shut for a day."
    tide = "The Moon pulls the ocean into two bulges, so a coast has a high tide twice daily."
    texts = {"Storm Ida": storm, "The Moon and the sea": tide}
    corpus = make_corpus(
        {"url": f"https://sea.example/{len(title)}", "title": title, "text": text}
        for title, text in texts.items()
    )
    settings = BrowserSettings(reranker=str(Path(weights).parent))
    assert titles(corpus) == list(texts)
    assert titles(ranked(corpus, settings)) == list(texts)[::-1]
