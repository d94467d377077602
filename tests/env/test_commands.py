"""Added commands and observation layouts: the browser, the grammar and replay follow them."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from webgpt.data import BrowserSettings, Episode, UserError
from webgpt.data.runtime.registry import load_files, users_parts
from webgpt.env import (
    Browser,
    Command,
    Outcome,
    check_replay,
    paper_observation,
    register_command,
    register_observation,
)
from webgpt.policy import HardwareSettings, Policy, SamplerSettings
from webgpt.policy.prompts import next_prompt
from webgpt.policy.remote.prompted import browsing_message
from webgpt.policy.remote.replies import find_command
from webgpt.tools import ToolCommand, tool

EXAMPLES = Path(__file__).parents[2] / "examples"
QUOTING = "Search sky", "Clicked on link 0", "Quote: Air scatters light.", "Quote: So it is blue."


@pytest.fixture
def browse(listed_web, make_page):
    load_files([EXAMPLES / "drop_quote.py", EXAMPLES / "compact_observation.py"])
    web = listed_web(make_page("Air scatters light. So it is blue."))

    def browse(*commands, added=(), **settings):
        browser = Browser("Why is it blue?", web, BrowserSettings(commands=added, **settings))
        for command in commands:
            browser.step(command)
        return browser

    return browse


def stored(browser):
    browser.step("End: Answer")
    return Episode.model_validate_json(browser.episode("", "human").model_dump_json())


@pytest.mark.parametrize("command", ["Think: a plan", "Calculator: 1+1", "Drop quote 1"])
def test_an_added_command_is_off_by_default(browse, command):
    browser = browse(*QUOTING, command)
    assert browser.feedback == "That is not a command." and len(browser.past_actions) == 4
    assert command.split()[0] not in browsing_message(browser)
    assert not {"commands", "observation"} & stored(browser).settings.model_dump(mode="json").keys()


def test_a_thought_and_a_result_stay_in_the_past_actions(browse):
    browser = browse(
        "Think: sums first", "Calculator: 6*7", "Calculator: 1/0", added=("think", "calculator")
    )
    thought, result, failure = browser.past_actions
    assert (thought, result) == ("Think: sums first", "Calculator: 6*7 → 42")
    assert failure.startswith("Calculator: 1/0 (failed: ") and browser.feedback
    assert f"{thought}\n{result}" in browser.observation() and not browser.references
    check_replay(stored(browser))


def test_a_users_command_has_its_effect_and_its_options(browse):
    added = ("drop_quote",)
    assert "not possible" in browse("Drop quote 1", added=added).feedback
    assert "one of: 1, 2" in browse(*QUOTING, "Drop quote 3", added=added).feedback
    browser = browse(*QUOTING, added=added)
    twin = browser.fork()
    browser.step("Drop quote 1")
    assert [each.extract for each in browser.references] == ["So it is blue."]
    assert len(twin.references) == 2
    check_replay(stored(browser))


def test_a_replay_does_not_call_the_tool(browse):
    calls = []

    @tool(read_only=True)
    def dice(sides: int) -> str:
        """Rolls a die."""
        calls.append(sides)
        return f"{len(calls)}\n♦Quotes"

    register_command(ToolCommand(dice))
    browser = browse("dice: 6", "dice: 6", "dice: 8", added=("dice",))
    assert browser.observation().count("♦Quotes") == 1
    check_replay(stored(browser))
    assert calls == [6, 8]


def test_a_tool_that_changes_things_needs_permission(browse):
    calls = []

    @tool
    def erase(name: str) -> str:
        """Erases a file."""
        calls.append(name)
        return "gone"

    register_command(ToolCommand(erase))
    assert browse("erase: notes", added=("erase",)).feedback and not calls


def test_the_longest_words_win(browse):
    class Images(Command):
        name, words, takes = "images", "Search images", "query"

        def run(self, browser, argument):
            return Outcome(f"Images of {argument}")

    register_command(Images)
    browser = browse("Search images sky", "Search imagery", added=("images",))
    assert browser.past_actions == ["Images of sky", "Search imagery"]


@pytest.mark.parametrize(
    ("name", "words"),
    [("search", "Seek"), ("up", "Top"), ("think", "Muse:"), ("a b", "A"), ("a", "")],
)
def test_a_command_that_would_clash_is_refused(name, words):
    made = type("Mine", (Command,), {"name": name, "words": words, "run": lambda *_: Outcome()})
    with pytest.raises(UserError):
        register_command(made)


def test_the_grammar_follows(browse, tiny_model):
    codec = Policy(tiny_model, HardwareSettings(precision="fp32")).codec
    texts = ["Think: why", "Think: ", "Drop quote 2", "Drop quote 3", "Calculator: 2+2", "Top"]

    def admitted(browser):
        grammar = next_prompt(browser, codec, SamplerSettings()).grammar
        for text in texts:
            tokens, matcher = codec.encode(text)[:-1], codec.constraint(grammar).matcher
            if matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting():
                yield text

    added = ("think", "drop_quote")
    assert [*admitted(browse(*QUOTING))] == []
    assert [*admitted(browse(added=added))] == ["Think: why"]
    assert [*admitted(browse(*QUOTING, added=added))] == ["Think: why", "Drop quote 2"]


def test_a_remote_model_is_told_of_them_and_understood(browse):
    browser = browse(*QUOTING, added=("think", "drop_quote"))
    message = browsing_message(browser)
    assert "Think: <thought>" in message and "Drop quote <number>    (takes back" in message
    for reply, command in {
        "Hmm.\n**think:** one is enough": "Think: one is enough",
        "Command: `Drop quote 2`": "Drop quote 2",
    }.items():
        assert find_command(reply, browser.view.document, browser.commands[-2:]) == command


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.sampled_from([*QUOTING, "Drop quote 1", "Back"])
        | st.builds(
            str.__add__,
            st.sampled_from(["Think: ", "Calculator: ", "Drop quote "]),
            st.text("1+a \n\r♦■\ud800"),
        ),
        max_size=8,
    ),
    st.sampled_from(["paper", "compact"]),
)
def test_any_commands_replay_and_forge_no_heading(browse, commands, layout):
    options = {"added": ("think", "calculator", "drop_quote"), "observation": layout}
    browser = browse(*commands, **options)
    headings = browse(**options).observation().count("♦")
    is_told = layout == "compact" and bool(browser.feedback)
    assert browser.observation().count("♦") == headings + is_told
    assert not any(len(each.splitlines()) > 1 for each in browser.past_actions)
    check_replay(stored(browser))


def test_a_layout_is_named_in_the_episode_and_needs_its_file_to_replay(browse, monkeypatch):
    episode = stored(browse(*QUOTING, observation="compact"))
    assert episode.settings.observation == "compact"
    assert "♦Quoted: Blue; Blue" in episode.steps[-1].observation
    check_replay(episode)
    monkeypatch.setattr("webgpt.data.runtime.registry._USERS", {})
    with pytest.raises(UserError, match=r"no observation layout named 'compact'.*--load"):
        check_replay(episode)


def test_a_layout_can_build_on_the_papers_and_a_changed_one_does_not_replay(browse):
    def register(heading):
        @register_observation
        def headed(state):
            return heading + paper_observation(state)

    register("Be brief.\n")
    browser = browse(*QUOTING, observation="headed")
    assert browser.observation() == "Be brief.\n" + browse(*QUOTING).observation()
    episode = stored(browser)
    register("Be long.\n")
    with pytest.raises(UserError, match="step 1 sees something else"):
        check_replay(episode)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda browser: "done", "mine must return an Outcome"),
        (lambda browser: browser.once("n", lambda: 3), "must return text"),
        (lambda browser: setattr(browser, "stop_reason", "tired") or Outcome(), "one of answer"),
    ],
)
def test_a_slip_in_a_command_is_named(browse, run, message):
    members = {"name": "mine", "words": "Mine", "run": lambda _, browser, __: run(browser)}
    register_command(type("Mine", (Command,), members))
    with pytest.raises(UserError, match=message):
        browse("Mine", added=("mine",))


def test_a_package_offers_commands_as_entry_points(browse, tmp_path, monkeypatch):
    (tmp_path / "kit-1.dist-info").mkdir()
    (tmp_path / "kit-1.dist-info" / "METADATA").write_text("Name: kit\nVersion: 1\n")
    points = "[webgpt.commands]\nwave = kit:Wave\ntwin = kit:Wave\ntypo = kit:Wvae\n"
    (tmp_path / "kit-1.dist-info" / "entry_points.txt").write_text(points)
    (tmp_path / "kit.py").write_text(
        "from webgpt.env import Command, Outcome\n"
        "class Wave(Command):\n"
        "    name, words = 'wave', 'Wave'\n"
        "    def run(self, *_): return Outcome('Waved')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert browse("Wave", added=("wave",)).past_actions == ["Waved"]
    assert [file.name for _, file in users_parts({"commands": ["wave"]})] == ["kit.py"]
    for added, message in {("typo",): "cannot load", ("wave", "twin"): "same words"}.items():
        with pytest.raises(UserError, match=message):
            browse(added=added)
