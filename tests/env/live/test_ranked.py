"""Ranked search, and the expert, on a live web."""

import threading

import pytest

from webgpt.data import BrowserSettings
from webgpt.env import Browser, Expert, WebUnavailable, check_replay

QUESTION = "Why do cats purr?"
PURR = "Cats purr to calm their kittens."


@pytest.fixture
def settings(site, overlap):
    site.routes = {
        "/search": site.listing("/gone", "/dogs", "/cats"),
        "/dogs": "<p>Dogs chase cats.</p>",
        "/cats": f"{'<p>They sleep all day.</p>' * 40}<p>{PURR}</p>",
    }
    return BrowserSettings(reranker=overlap)


def searched(web, settings):
    browser = Browser(QUESTION, web, settings)
    browser.step(f"Search {QUESTION}")
    return browser


def test_results_are_ranked_by_their_pages_which_are_downloaded_once(site, live, settings):
    browser = searched(live(), settings)
    # A page that does not open keeps the service's snippet.
    assert browser.view.document.snippets == [PURR, "Dogs chase cats.", "Words."]
    browser.step("Clicked on link 0")
    assert PURR in browser.choices().quotable
    assert [len(site.asked(path)) for path in site.routes] == [1, 1, 1]


def test_the_pages_are_downloaded_side_by_side(site, live, settings):
    both = threading.Barrier(2, timeout=30)

    def once_both_are_asked_for(handler):
        both.wait()
        return PURR

    site.routes |= {"/dogs": once_both_are_asked_for, "/cats": once_both_are_asked_for}
    assert searched(live(), settings).view.document.snippets[:2] == [PURR, PURR]


def test_a_blocked_site_is_never_asked(site, live, settings):
    browser = searched(live(), settings.model_copy(update={"blocked_domains": ("127.0.0.1",)}))
    assert not browser.choices().links and {each.path for each in site.log} == {"/search"}


def test_the_expert_repeats_its_episode_from_the_record(site, live, settings):
    episode = Expert(live(), settings).episode(QUESTION)
    assert episode.answer == "Cats purr to calm their kittens [1]."
    connections = site.connections
    assert Expert(live("offline=true"), settings).episode(QUESTION) == episode
    check_replay(episode)
    assert site.connections == connections


def test_a_gap_in_the_record_is_no_worse_ranking(live, settings):
    searched(live(), BrowserSettings())
    with pytest.raises(WebUnavailable, match="no record of the page"):
        searched(live("offline=true"), settings)
