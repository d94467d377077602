import threading

import pytest

from webgpt.env import Browser, WebUnavailable
from webgpt.env.live import pacing
from webgpt.env.live.pacing import Pacer


def drive(web, on_round=lambda browsers: None):
    """Three browsers open a result each. Says who was given a command in each round."""
    browsers, rounds = [Browser("Why?", web) for _ in range(3)], []
    scripts = [iter(["Search a", f"Clicked on link {n}", "Top", "End: Answer"]) for n in (0, 1, 1)]
    pacer = Pacer(browsers, web)
    while not pacer.done:
        rounds.append(pacer.ready())
        pacer.step({at: next(scripts[at]) for at in rounds[-1]})
        on_round(browsers)
    return rounds, [each.episode("", "rule") for each in browsers]


def test_a_slow_site_holds_up_only_its_visitor_and_a_replay_keeps_that_order(
    site, live, monkeypatch
):
    monkeypatch.setattr(pacing, "GRACE_SECONDS", 0.01)
    others_done = threading.Event()
    site.routes["/search"] = site.listing("/slow", "/fast")
    site.routes["/slow"] = lambda _: "<p>Slow.</p>" if others_done.wait(10) else (404, "")
    site.routes["/fast"] = "<p>Fast.</p>"
    rounds, episodes = drive(live(), lambda all: all[1].done and all[2].done and others_done.set())
    assert episodes[0].pages[f"{site.url}/slow"].text == "Slow."
    assert rounds[-2:] == [[0], [0]]
    assert drive(live("offline=true")) == (rounds, episodes)


def test_a_spent_budget_reaches_the_caller(site, live):
    with pytest.raises(WebUnavailable, match="budget"):
        drive(live("budget=0"))
