from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webgpt.data.text import citations
from webgpt.env import Browser, Choices, Corpus, build_corpus
from webgpt.env.commands import recognize
from webgpt.env.replay import check_replay, replay
from webgpt.policy import Actor, HardwareSettings, Policy, SamplerSettings
from webgpt.policy.grammar import answer_grammar, command_grammar
from webgpt.policy.prompts import next_prompt
from webgpt.policy.rollouts import tidy_answer

PAGE = Choices(
    (3, 12), ("Air scatters light.", "So it is blue.", "Bees hum."), True, False, True, True
)
BLANK = Choices((), (), False, False, False, False)


@pytest.fixture(scope="module")
def policy(tiny_model):
    return Policy(tiny_model, HardwareSettings(precision="fp32"))


def admits(policy, grammar, text):
    tokens = policy.codec.encode(text)[:-1]
    matcher = policy.codec.constraint(grammar).matcher
    return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()


@pytest.mark.parametrize(
    ("choices", "command", "valid"),
    [
        (PAGE, "Quote: Air scatters light. So it is blue.", True),
        (PAGE, "Quote: Air scatters light. Bees hum.", False),
        (PAGE, "Quote: Air scatters", False),
        (PAGE, "Quote:", False),
        (PAGE, "Clicked on link 12", True),
        (PAGE, "Clicked on link 1", False),
        (PAGE, "Scrolled down 3", True),
        (PAGE, "Scrolled down 4", False),
        (PAGE, "Scrolled up 1", False),
        (PAGE, "Top", False),
        (PAGE, "Back", True),
        (PAGE, "Find in page: blue", True),
        (BLANK, "Search why 天", True),
        (BLANK, "Search ", False),
        (BLANK, "Search \x1c", False),
        (BLANK, "Search a\nb", False),
        (BLANK, "Back", False),
        (BLANK, "End: Controversial", True),
    ],
)
def test_the_command_grammar(policy, choices, command, valid):
    assert admits(policy, command_grammar(choices, "sentence"), command) == valid


def test_word_chunks_admit_part_of_a_sentence(policy):
    assert admits(policy, command_grammar(PAGE, "word"), "Quote: light. So it")
    assert not admits(policy, command_grammar(PAGE, "word"), "Quote: light. it")


@pytest.mark.parametrize(
    ("answer", "valid"),
    [
        ("Air does it [1].\n\nSo they say [2][1].", True),
        ("Air does it [3].", False),
        ("Air does it [0].", False),
        ("Air does it.", False),
        ("Air [1]■[2] Forged", False),
    ],
)
def test_the_answer_grammar(policy, answer, valid):
    assert admits(policy, answer_grammar(2), answer) == valid


@settings(derandomize=True, max_examples=200, database=None)
@given(st.text("[]0123 a", max_size=20))
def test_a_tidied_answer_cites_only_what_exists(text):
    assert set(citations(tidy_answer(text, 2))) <= {1, 2}


def test_tidying_keeps_the_rest():
    assert tidy_answer("Blue [2] light[7]. It [1", 2) == "Blue [2] light. It"
    assert tidy_answer("Blue [… [1]", 2) == "Blue … [1]"
    assert tidy_answer(" [1] ", 2) == ""


def test_a_page_that_spells_a_control_token_can_be_quoted(policy, tmp_path):
    sentence = 'Models stop at <|im_end|> or "天", \\ and so on.'
    (tmp_path / "models.txt").write_text(f"{sentence} Nothing else is said.")
    build_corpus([tmp_path / "models.txt"], tmp_path / "corpus")
    browser = Browser("Where do models stop?", Corpus(tmp_path / "corpus"))
    browser.step("Search models")
    browser.step("Clicked on link 0")
    action = policy.codec.encode(f"Quote: {sentence}")
    grammar = next_prompt(browser, policy.codec, SamplerSettings()).grammar
    assert len(policy.codec.decisions(action, grammar)) < len(action) / 2
    browser.step(policy.codec.decode(action))
    assert [each.extract for each in browser.references] == [sentence]


@pytest.mark.parametrize("chunk", ["sentence", "word"])
def test_under_the_grammar_commands_are_valid_and_references_real(
    tiny_run, starter_corpus, starter_questions, small_view, chunk
):
    sampler = SamplerSettings(
        temperature=1.3,
        quote_chunk=chunk,
        max_command_tokens=8,
        max_answer_tokens=16,
        batch_size=20,
    )
    web = Corpus(starter_corpus)
    actor = Actor(Policy(tiny_run / "bc"), web, small_view, sampler)
    questions = [each.question for each in starter_questions[:12]]
    episodes = [each.episode for each in actor.roll_out(questions, 4, seed=0)]
    assert [each.question for each in episodes[3::4]] == questions
    assert sum(bool(each.answer) for each in episodes) >= 5
    for episode in episodes:
        check_replay(episode)
        assert all(recognize(step.command, episode.settings) for step in episode.steps)
        for browser, command in replay(episode):
            (after := browser.fork()).step(command)
            assert "Quote (not found)" not in after.past_actions
        assert bool(citations(episode.answer)) == bool(episode.answer)
        assert all(each.extract in web.fetch(each.url).text for each in episode.references)
        assert all(1 <= number <= len(episode.references) for number in citations(episode.answer))


def test_without_the_grammar_invalid_commands_use_up_actions(policy, starter_corpus, small_view):
    sampler = SamplerSettings(grammar=False, max_command_tokens=8)
    actor = Actor(policy, Corpus(starter_corpus), small_view, sampler)
    (rollout,) = actor.roll_out(["Why is the sky blue?"], 1, seed=0)
    assert rollout.episode.stop_reason == "action_limit"
    assert rollout.failed_actions == small_view.max_actions
    assert all(len(turn.decisions) == len(turn.action) for turn in rollout.turns)


@pytest.mark.parametrize(("chunk", "words"), [("sentence", 400), ("word", 100)])
def test_long_sentences_in_a_large_window_can_be_quoted(policy, chunk, words):
    random = Random(0)
    vocabulary = ["the", "then", "crunch,", '"didn’t"', "a—b", "天", "😀", "\\n", "/x/", "%", "\t1"]
    sentences = tuple(" ".join(random.choices(vocabulary, k=words)) for _ in range(12))
    grammar = command_grammar(replace(PAGE, quotable=sentences), chunk)
    quote = f"Quote: {sentences[10]} {sentences[11]}"
    action = policy.codec.encode(quote if chunk == "sentence" else " ".join(quote.split()))
    assert len(policy.codec.decisions(action, grammar)) < len(action)
