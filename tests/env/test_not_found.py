"""`End: Not found`."""

import pytest

from webgpt.data import BrowserSettings, Episode
from webgpt.env import Browser, check_replay
from webgpt.env.gym import BrowserEnv
from webgpt.env.replay import as_not_found

QUOTING = ["Search sky", "Clicked on link 0", "Quote: Air scatters light."]
DECLINE = "End: Not found"


@pytest.fixture
def web(listed_web, make_page):
    return listed_web(make_page("Air scatters light."))


def browse(web, commands, **settings):
    browser = Browser("Why?", web, BrowserSettings(**settings))
    for command in commands:
        browser.step(command)
    return browser


def test_by_default_it_is_an_invalid_command(web):
    browser = browse(web, [DECLINE])
    assert not (browser.done or browser.choices().can_decline)
    assert browser.feedback == "That is not a command."
    assert browser.observation() == browse(web, ["Hello"]).observation()


def test_it_ends_with_no_answer_even_after_a_quote_or_as_the_last_action(web):
    assert browse(web, [], not_found=True).choices().can_decline
    browser = browse(web, [*QUOTING, DECLINE], not_found=True, max_actions=4)
    assert browser.stop_reason == "not_found" and not browser.needs_answer
    check_replay(Episode.model_validate_json(browser.episode("", "model").model_dump_json()))


@pytest.mark.parametrize(
    ("commands", "settings"),
    [
        ([*QUOTING, "End: Answer"], {}),
        ([*QUOTING, "Top"], {"max_actions": 4}),
        (QUOTING, {"max_quotes": 1}),
        (["Search sky", DECLINE, *QUOTING, "End: Answer"], {}),  # it was invalid when it was given
    ],
)
def test_any_episode_can_be_declined_afterwards_and_still_replays(web, commands, settings):
    episode = browse(web, commands, **settings).episode("Air [1].", "model")
    declined = as_not_found(episode.model_copy(update={"system": "bc"}))
    assert (declined.stop_reason, declined.answer, declined.system) == ("not_found", "", "bc")
    assert declined.steps[:-1] == episode.steps[: len(declined.steps) - 1]
    check_replay(Episode.model_validate_json(declined.model_dump_json()))


@pytest.mark.parametrize("not_found", [False, True])
def test_in_the_gym_it_ends_the_episode_with_no_answering_step(web, not_found):
    def reward(episode, question):
        return 0.5 if (episode.stop_reason, episode.answer) == ("not_found", "") else -1

    env = BrowserEnv(web, ["Why?"], reward, BrowserSettings(not_found=not_found))
    env.reset()
    *_, last = [env.step(command) for command in [*QUOTING, DECLINE]]
    assert last[1:3] == ((0.5, True) if not_found else (0, False))
