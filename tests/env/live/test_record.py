import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from webgpt.cli.main import app
from webgpt.data import Episode
from webgpt.data.runtime.stage import run_stage
from webgpt.env import PageError, WebUnavailable, check_replay
from webgpt.env.webs import web_as_input

COMMANDS = (
    "Search tea\nClicked on link 1\nBack\nClicked on link 2\nBack\nClicked on link 0\n"
    "Quote: Tea is a leaf.\nEnd: Answer\nA leaf [1]."
)


def browse(*options):
    arguments = ["browse", "What is tea?", "--json", *map(str, options)]
    return CliRunner().invoke(app, arguments, COMMANDS, catch_exceptions=False).stdout


def test_an_episode_repeats_offline(site, live, monkeypatch):
    site.routes["/search"] = site.listing("/tea", "/gone", "/down")
    site.routes |= {"/tea": "<p>Tea is a leaf.</p>", "/down": (503, "")}
    folder = live().path
    first = browse("--corpus", folder)
    episode = Episode.model_validate_json(first)
    assert len(episode.failures) == 2 and episode.references[0].url == f"{site.url}/tea"
    check_replay(episode)

    connections = site.connections
    monkeypatch.setenv("WEBGPT_OFFLINE", "1")
    assert browse("--corpus", folder, "--search", "searxng") == first
    with pytest.raises(WebUnavailable, match="no record of the search 'milk'"):
        live().search("milk", 8)
    with pytest.raises(WebUnavailable, match="no record of the page"):
        live().fetch(f"{site.url}/milk")
    assert site.connections == connections


def test_a_fact_stands_and_a_passing_failure_does_not(site, live):
    site.routes = {"/gone": (404, ""), "/down": (503, "")}
    web = live()
    for path in site.routes:
        with pytest.raises(PageError):
            web.fetch(site.url + path)
    site.routes = {"/gone": "<p>Back.</p>", "/down": "<p>Up.</p>"}
    with pytest.raises(PageError, match="503"):  # one piece of work sees one web
        web.fetch(f"{site.url}/down")
    assert live().fetch(f"{site.url}/down").text == "Up."
    with pytest.raises(PageError, match="404"):
        live().fetch(f"{site.url}/gone")


def test_nothing_but_dead_pages_is_an_outage(site, live):
    site.routes = {f"/{name}": (502, "") for name in "abcde"} | {"/up": "<p>Up.</p>"}
    web = live("max_failures=3")
    for name in "ab":
        with pytest.raises(PageError):
            web.fetch(f"{site.url}/{name}")
    web.fetch(f"{site.url}/up")
    for name in "cd":
        with pytest.raises(PageError):
            web.fetch(f"{site.url}/{name}")
    with pytest.raises(WebUnavailable, match="3 pages in a row"):
        web.fetch(f"{site.url}/e")
    with pytest.raises(WebUnavailable, match="no record"):
        live("offline=true").fetch(f"{site.url}/c")


def test_when_wikipedia_fails_a_page_it_is_an_outage(site, live):
    site.routes["/wiki/Tea"] = [(503, "")] * 4 + ["<p>Tea.</p>"]
    with pytest.raises(WebUnavailable):
        live("outage_seconds=0", search="wikipedia").fetch(f"{site.url}/wiki/Tea")
    assert live("outage_seconds=60", search="wikipedia").fetch(f"{site.url}/wiki/Tea").text


def test_all_who_name_a_folder_share_its_cache_and_budget(site, live, webgpt):
    site.routes["/search"] = [(500, ""), site.listing("/tea")]
    webs = [live("budget=3") for _ in range(6)]

    def search(number):
        try:
            return webs[number].search(f"tea {number}", 8) and f"tea {number}"
        except WebUnavailable as error:
            assert "budget of 3" in str(error)

    with ThreadPoolExecutor(6) as pool:
        answered = list(filter(None, pool.map(search, range(6))))
    assert len(answered) == 3
    assert all(web.search(answered[0], 8) for web in webs)
    assert len(site.log) == 4

    webgpt("web", "set", webs[0].path, "budget=4")
    assert webs[0].search("milk", 8)
    shown = json.loads(webgpt("web", "show", webs[0].path, "--json").stdout)
    assert (shown["search_requests"], shown["settings"]["budget"]) == (4, 4)


def test_fetches_run_side_by_side_and_equal_ones_are_made_once(site, live):
    both = threading.Barrier(2, timeout=10)
    site.routes = dict.fromkeys(["/a", "/b"], lambda _: f"<p>Page {both.wait()}.</p>")
    with ThreadPoolExecutor(6) as pool:
        pages = list(pool.map(live().fetch, [f"{site.url}/{name}" for name in "aaabbb"]))
    assert {page.text for page in pages} == {"Page 0.", "Page 1."}
    assert sorted(each.path for each in site.log) == ["/a", "/b", "/robots.txt"]


def test_a_stage_does_not_run_again_because_the_record_grew(site, live, tmp_path):
    def stage(folder):
        return run_stage(tmp_path / "out", *web_as_input(folder), lambda _: None)

    site.routes["/search"] = site.listing("/tea")
    assert stage(live().path)
    live("budget=9").search("tea", 8)
    assert not stage(live("offline=true").path)
    assert stage(live(search="serper").path)


def test_search_alone_records_in_the_cache(site, tmp_path):
    site.routes["/search"] = site.listing("/tea")
    for _ in range(2):
        episode = Episode.model_validate_json(browse("--search", f"searxng={site.url}"))
    assert "private" in episode.failures[f"{site.url}/tea"]  # only the service itself is trusted
    assert len(site.log) == 1 and list(tmp_path.glob("cache/webs/searxng-*/record.sqlite"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("web create new --search bing", "retired"),
        ("web create new --search searxng=ftp://a.example", "must be like https"),
        ("web create new --search searxng=http://me:pw@a.example", "no password"),
        ("web create new --search searxng={url} --set budgt=3", "did you mean budget"),
        ("web create searxng --search brave={url}", "choose another folder"),
        ("web create . --search searxng={url}", "not a live web"),
        ("web set searxng search=brave", "make a new folder"),
        ("web show new", "not a live web"),
        ("browse Why?", "--corpus"),
    ],
)
def test_mistakes_are_one_line(site, live, webgpt, monkeypatch, command, message):
    monkeypatch.chdir(live().path.parent)
    [line] = webgpt(*command.format(url=site.url).split(), ok=False).stderr.splitlines()
    assert message in line
