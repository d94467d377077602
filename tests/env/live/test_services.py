import os
import time
from pathlib import Path

import pytest

from webgpt.data import UserError
from webgpt.env import Browser, WebUnavailable

PATHS = {
    "wikipedia": "/w/api.php",
    "searxng": "/search",
    "brave": "/res/v1/web/search",
    "serper": "/search",
}
URL, MARKED = "https://a.example/tea", 'Hot <span class="searchmatch">tea</span> &amp; milk'
FOUND = {
    "wikipedia": {"continue": {}, "query": {"search": [{"title": "Tea?", "snippet": MARKED}]}},
    "searxng": {
        "results": [{"url": URL, "title": "Tea?", "content": "Hot tea & milk"}, {"url": "file:///"}]
    },
    "brave": {
        "query": {"more_results_available": True},
        "web": {"results": [{"url": URL, "title": "Tea?", "description": MARKED}]},
    },
    "serper": {"organic": [{"link": URL, "title": "Tea?", "snippet": "Hot tea & milk"}]},
}
EMPTY = {
    "wikipedia": {"query": {"search": []}},
    "searxng": {"results": [], "unresponsive_engines": []},
    "brave": {"query": {}},
    "serper": {"organic": []},
}
SECOND_PAGE = {
    "wikipedia": {"srsearch": "tea", "srwhat": "text", "srlimit": "50", "sroffset": "50"},
    "searxng": {"q": "tea", "format": "json", "pageno": "2"},
    "brave": {"q": "tea", "offset": "1", "text_decorations": "false"},
    "serper": {"q": "tea", "page": 2},
}
KEY_HEADERS = {"brave": "X-Subscription-Token", "serper": "X-API-KEY"}


@pytest.mark.parametrize("name", PATHS)
def test_each_service_is_asked_as_its_contract_says(site, live, name):
    site.routes[PATHS[name]] = [FOUND[name], EMPTY[name]]
    web = live("search_pages=5", search=name)
    [result] = web.search("tea", 8)
    assert (result.title, result.snippet) == ("Tea?", "Hot tea & milk")
    assert result.url == (f"{site.url}/wiki/Tea%3F" if name == "wikipedia" else URL)
    _, second = site.log
    assert second.method == ("POST" if name == "serper" else "GET")
    assert SECOND_PAGE[name].items() <= (second.body or second.query).items()
    if name in KEY_HEADERS:
        assert second.headers[KEY_HEADERS[name]] == "s3cret-key"
    assert web.search("nothing", 8) == web.search("nothing", 8) == []
    assert len(site.log) == 3
    assert not any(b"s3cret" in path.read_bytes() for path in web.path.iterdir())


@pytest.mark.parametrize(
    ("name", "file", "count", "title"),
    [
        ("wikipedia", "mediawiki/TestVcrWikiSearch.test_default_0", 10, "Python (programming"),
        ("wikipedia", "mediawiki/TestVcrWikiSearch.test_interwiki_0", 10, "Python (programming"),
        ("searxng", "searxng/searxng_search", 6, "What other shows"),
        ("brave", "brave/brave_what_is_the_semantic_kernel", 5, "Semantic Kernel"),
        ("serper", "serper/search", 8, "Olivia Wilde embraces"),
    ],
)
def test_recorded_replies(site, live, name, file, count, title):
    path = Path(
        os.environ.get("WEBGPT_TEST_DATA", "../shared"), f"web/search-responses/{file}.json"
    )
    if not path.is_file():
        pytest.skip("set WEBGPT_TEST_DATA to the folder that holds web/search-responses")
    site.routes[PATHS[name]] = path.read_bytes()
    results = live(search=name).search("anything", count)
    assert len(results) == count and title in results[0].title
    assert all(each.snippet and "</" not in each.snippet for each in results)


@pytest.mark.parametrize(
    ("name", "outage"),
    [
        ("wikipedia", {"error": {"code": "cirrussearch-too-busy-error"}}),
        ("searxng", {"results": [], "unresponsive_engines": [["bing", "timeout"]]}),
        ("searxng", "<p>Sign in to this hotel's network.</p>"),
        ("brave", (429, {}, {"X-RateLimit-Limit": "1, 0", "X-RateLimit-Remaining": "0, 0"})),
        ("brave", {}),
        ("serper", (500, "")),
    ],
)
def test_an_outage_is_no_result_and_is_tried_again(site, live, name, outage):
    site.routes[PATHS[name]] = outage
    browser = Browser("Why?", live("outage_seconds=0", search=name))
    with pytest.raises(WebUnavailable, match="unavailable"):
        browser.step("Search tea")
    assert browser.steps == []
    site.routes[PATHS[name]] = [outage, outage, FOUND[name]]
    assert len(live("outage_seconds=60", search=name).search("tea", 8)) == 1


@pytest.mark.parametrize(
    ("name", "reply", "why"),
    [
        ("wikipedia", {"error": {"code": "search-title-disabled"}}, "search-title-disabled"),
        ("searxng", (403, "Forbidden"), r"search\.formats"),
        ("brave", (422, {"error": "bad key s3cret-key"}), "BRAVE_API_KEY"),
        (
            "brave",
            (429, {}, {"X-RateLimit-Limit": "1, 9", "X-RateLimit-Remaining": "1, 0"}),
            "spent",
        ),
        ("serper", (400, {"message": "Not enough credits"}), "credit is spent"),
        ("serper", (403, {"message": "s3cret-key is wrong"}), "SERPER_API_KEY"),
        ("serper", (307, "", {"Location": "/elsewhere"}), "redirects"),
    ],
)
def test_a_refusal_stops_at_once_and_keeps_the_key(site, live, name, reply, why):
    site.routes[PATHS[name]] = [reply, FOUND[name]]
    web = live(search=name)
    with pytest.raises(WebUnavailable, match=why) as caught:
        web.search("tea", 8)
    assert len(site.log) == 1 and "s3cret" not in str(caught.value)
    assert len(web.search("tea", 8)) == 1


@pytest.mark.parametrize(
    ("name", "reply"),
    [("brave", (422, {"error": {"code": "VALIDATION"}})), ("serper", (400, {"message": "No"}))],
)
def test_a_refused_query_finds_nothing_only_if_others_are_answered(site, live, name, reply):
    site.routes[PATHS[name]] = [reply, FOUND[name], reply]
    web = live(search=name)
    assert web.search("odd", 8) == []
    with pytest.raises(WebUnavailable, match="will not search"):
        web.search("tea", 8)


def test_retry_after_is_obeyed(site, live, monkeypatch):
    now, real = [time.time()], time.time
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: now.append(now.pop() + seconds))
    site.routes["/search"] = [(429, "", {"Retry-After": "7"}), FOUND["searxng"]]
    started = real()
    assert live().search("tea", 8) and now[0] - started == pytest.approx(
        7, abs=1 + real() - started
    )

    site.routes["/search"] = [(429, "", {"Retry-After": "1000"}), FOUND["searxng"]]
    for _ in range(2):  # the second process does not even ask
        with pytest.raises(WebUnavailable, match="in 1000 s"):
            live().search("milk", 8)
    assert len(site.log) == 3


def test_a_searxng_with_one_blocked_engine_can_find_nothing(site, live):
    def search(handler):
        found = [] if handler.asked.query["q"] == "xyzzy" else ["/a"]
        return site.listing(*found, silent=["bing"])

    site.routes["/search"] = search
    assert live("outage_seconds=0").search("!!xyzzy", 8) == []


def test_queries_are_cut_to_what_a_service_takes(site, live):
    site.routes = {PATHS[name]: FOUND[name] for name in PATHS}
    live(search="brave").search("tea " * 60, 8)
    live(search="wikipedia").search("é" * 400, 8)
    assert site.log[0].query["q"].split() == ["tea"] * 50
    assert site.log[1].query["srsearch"] == "é" * 300


@pytest.mark.parametrize(
    ("name", "variable"), [("brave", "BRAVE_API_KEY"), ("wikipedia", "WEBGPT_CONTACT")]
)
def test_what_a_service_needs_is_asked_for_at_the_start(live, monkeypatch, name, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(UserError, match=variable):
        live(search=name)
    live("offline=true", search=name)
