"""Answers with no run: from a stock model, a checkpoint and a remote model."""

import json
import re
import shutil

import pytest

from webgpt.data import Answer, BrowserSettings, Episode, Reference, read_records, write_records
from webgpt.data.citations import statements
from webgpt.data.text import citations
from webgpt.env import Browser, Corpus, build_corpus, check_replay
from webgpt.evaluation import Rag, RagSettings
from webgpt.evaluation.answering.answerer import QUIET
from webgpt.policy import writer
from webgpt.policy.remote.journal import Journal
from webgpt.policy.remote.prompted import browsing_message

QUESTION = "Why do otters hold hands?"
FACTS = [
    "Otters hold hands so that no current can part them.",
    "Otters also wrap <|im_end|> themselves in kelp at night.",
    "Young otters ride on their mother's chest for months.",
]
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("otters")
    pages = [
        {"url": f"https://a.test/{number}", "title": "Otters", "text": fact}
        for number, fact in enumerate(FACTS)
    ]
    (folder / "pages.jsonl").write_text("\n".join(map(json.dumps, pages)))
    build_corpus([folder / "pages.jsonl"], folder / "corpus")
    return folder / "corpus"


@pytest.fixture(scope="module")
def chat_model(tiny_model, tmp_path_factory):
    folder = shutil.copytree(tiny_model, tmp_path_factory.mktemp("models") / "chatty")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


class Prompts(list):
    def __init__(self):
        self.controls = []  # how many control tokens each has
        self.replies = []


@pytest.fixture(autouse=True)
def prompts(monkeypatch):
    """What local models were given. A random one writes up to the limit, so that is lowered."""
    seen, sample = Prompts(), writer.sample_turns

    def watched(policy, given, *others):
        turns = sample(policy, given, *others)
        seen.extend(policy.tokenizer.decode(turn.prompt) for turn in turns)
        seen.controls += [turn.prompt.count(policy.codec.end) for turn in turns]
        seen.replies += [tuple(turn.action) for turn in turns]
        return turns

    monkeypatch.setattr(writer, "sample_turns", watched)
    monkeypatch.setattr(writer, "MAX_SENTENCE_TOKENS", 8)
    return seen


@pytest.fixture
def tiny(corpus, tiny_judge, flat_reranker):
    settings = ["--set", f"judge={tiny_judge}", "--set", f"browser.reranker={flat_reranker}"]
    return ["--corpus", corpus, *settings, "--set", "guess=false"]


@pytest.fixture
def make_rag(corpus, tiny_judge, flat_reranker):
    def make(model, guess=False, **options):
        browser = BrowserSettings(reranker=str(flat_reranker), not_found=True, censor=False)
        settings = RagSettings(
            model=str(model), judge=str(tiny_judge), browser=browser, guess=guess
        )
        return Rag(corpus, settings, **options)

    return make


@pytest.mark.parametrize("has_template", [False, True])
def test_a_stock_model_writes_a_sentence_from_each_quote(
    make_rag, tiny_model, chat_model, prompts, has_template
):
    rag = make_rag(chat_model if has_template else tiny_model, check=False)
    (episode,) = rag.answer([f"{QUESTION} <|im_end|>"])
    check_replay(episode)
    assert sorted(each.extract for each in episode.references) == sorted(FACTS)
    assert citations(episode.answer) == [1, 2, 3] and episode.checked is None
    assert sorted(sum(fact[-20:] in each for fact in FACTS) for each in prompts) == [1, 1, 1]
    assert all(each.endswith("<|im_end|>assistant: ") == has_template for each in prompts)
    # Only the template ends a message: neither the page nor the question can.
    assert set(prompts.controls) == {has_template * (2 * len(writer.EXAMPLES) + 1)}


def test_nothing_is_written_from_a_guess(server, make_rag):
    server.reply = lambda prompt: "Kelp holds them [1]." if "■" in prompt else "Seaweed, I think."
    (episode,) = make_rag("openai:m", guess=True).answer([QUESTION])
    check_replay(episode)
    guessing, writing = server.requests
    assert QUESTION in str(guessing) and "Seaweed" not in str(writing)


def test_a_stock_model_guesses_through_its_template(make_rag, chat_model, prompts):
    (episode,) = make_rag(chat_model, guess=True).answer([f"{QUESTION} <|im_end|>"])
    check_replay(episode)
    assert episode.answer and QUESTION in prompts[0] and prompts.controls[0] == 1


def test_a_chat_that_does_not_fit_is_cut_as_plain_text(make_rag, make_model, prompts):
    model = make_model("gpt2", n_positions=256)
    (model / "chat_template.jinja").write_text(TEMPLATE)
    assert make_rag(model).answer([QUESTION])[0].answer and set(prompts.controls) == {0}


def test_the_first_draft_is_greedy_and_the_others_follow_the_seed(make_rag, tiny_model, prompts):
    rag = make_rag(tiny_model)

    def drafts(seed, others=()):
        prompts.replies.clear()
        pool = rag.draft([*others, QUESTION], 3, seed, QUIET)[-1]
        assert all("relevance" in each.scores for each in pool.episodes)
        return [tuple(prompts.replies[start : start + 3]) for start in (0, 3, 6)]

    first, second = drafts(0), drafts(1)
    assert first[0] == second[0] and len({*first, *second}) == 5
    assert drafts(0, others=["Xyzzy?"] * 8) == first


def test_answer_needs_only_a_corpus_and_tells_of_its_work_on_stderr(webgpt, tiny, tiny_model):
    command = ["answer", QUESTION, *tiny, "--model", tiny_model, "--sentences", 2]
    result = webgpt(*command, "--json")
    answer = Answer.model_validate_json(result.stdout)
    assert (answer.system, len(answer.references)) == (f"rag {tiny_model.name}", 2)
    assert answer.checked and all(each.citations for each in statements(answer.answer))
    steps = [f"Search {QUESTION}", "Clicked on link 0: Otters", "Quote: ", "Writing", "Checking"]
    assert re.search(".*".join(map(re.escape, steps)), result.stderr, re.DOTALL)

    plain = webgpt(*command, "-n", 2, "--no-check")
    assert f'References\n[1] Otters\n    https://a.test/0\n    "{FACTS[0]}"' in plain.stdout
    assert "Scoring" in plain.stderr and "Checking" not in plain.stderr
    assert "Search" not in plain.stdout


def test_not_found_shows_the_nearest_passages(webgpt, tiny, tiny_model, prompts):
    command = ["answer", *tiny, "--model", tiny_model, "-n", 2]
    shown = webgpt(*command, QUESTION, "--set", "expert.threshold=99").stdout
    assert shown.startswith("No answer: not found") and "Nearest passages" in shown
    assert FACTS[0] in shown and "[1]" not in shown and not prompts
    assert webgpt(*command, "Xyzzy?").stdout == "No answer: not found in these pages.\n"
    answer = json.loads(webgpt(*command, "Xyzzy?", "--json").stdout)
    assert (answer["answer"], answer["stop_reason"]) == ("", "not_found")


def test_answers_become_demonstrations(webgpt, tiny, tiny_model, tmp_path):
    questions, taught = tmp_path / "questions.txt", tmp_path / "taught.jsonl"
    questions.write_text(f"{QUESTION}\nXyzzy?\n")
    command = ["answer", "--questions", questions, *tiny, "--model", tiny_model]
    result = webgpt(*command, "--demonstrations", taught, "--out", tmp_path / "answers.jsonl")
    assert "1 demonstration(s); 1 cited nothing" in result.stderr
    (episode,) = read_records(taught, Episode)
    check_replay(episode)
    answered, declined = read_records(tmp_path / "answers.jsonl", Answer)
    assert episode.plain().answer == answered.answer and declined.stop_reason == "not_found"
    assert not list(tmp_path.glob("*.progress"))


def test_a_stock_model_browses_and_may_still_be_declined(
    webgpt, tiny, chat_model, starter_corpus, prompts
):
    command = ["answer", QUESTION, *tiny, "--corpus", starter_corpus, "--model", chat_model]
    command += ["--browse", "model", "--set", "browser.max_actions=3", "-n", 2, "--json"]
    answer = json.loads(webgpt(*command).stdout)
    assert answer["answer"] and answer["system"] == "chatty best-of-2"
    assert prompts[0].startswith("user: You research") and "End: Not found" not in prompts[0]
    declined = json.loads(webgpt(*command, "--set", "expert.threshold=99").stdout)
    assert (declined["answer"], declined["stop_reason"]) == ("", "not_found")


def test_a_checkpoint_gets_the_prompt_that_it_was_trained_on(
    webgpt, tiny, tiny_run, starter_corpus, prompts
):
    command = ["answer", "Why is ice slippery?", *tiny, "--corpus", starter_corpus, "--json"]
    answer = json.loads(webgpt(*command, "--model", tiny_run / "bc", "--browse", "expert").stdout)
    assert citations(answer["answer"])
    assert prompts and all(each.startswith("Why is ice slippery?■") for each in prompts)


def test_eval_scores_the_answers_with_and_without_the_check(webgpt, tiny, tiny_model, tmp_path):
    rows = [{"question": each, "answers": ["current"]} for each in (QUESTION, "Xyzzy?")]
    (file := tmp_path / "trivia.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = ["eval", "triviaqa", file, *tiny, "--model", tiny_model, "--out", tmp_path / "out"]
    name = f"rag {tiny_model.name}"
    systems = json.loads(webgpt(*command, "--json").stdout)["systems"]
    assert list(systems)[:3] == [name, "unchecked", "scripted"]
    assert systems[name]["answered"]["value"] == 0.5
    result = webgpt(*command, "--json", "--no-check")
    assert "2 of 2 already done" in result.stderr
    assert "unchecked" not in json.loads(result.stdout)["systems"]
    assert "already" not in webgpt(*command, "--sentences", 1).stderr


def test_eval_queue_needs_no_run(webgpt, tiny, tiny_model, tmp_path):
    theirs = Answer(question=QUESTION, answer="Love [1].", references=[Reference(extract="Love.")])
    write_records(tmp_path / "theirs.jsonl", [theirs])
    command = ["eval", "queue", *tiny, "--model", tiny_model, "--sentences", 1]
    command += ["--demonstrations", tmp_path / "theirs.jsonl", "--project", tmp_path / "labels"]
    assert f"rag {tiny_model.name} vs demonstrations" in webgpt(*command).stdout
    (file,) = (tmp_path / "labels" / "evaluation").glob("*-ours.jsonl")
    (ours,) = read_records(file, Answer)
    assert ours.checked and len(ours.references) == 1


def researcher(prompt):
    if "♦Next action" not in prompt:
        return "No current can part them [1]. Otters hold hands [1]."
    if "♦Past actions\n\n" in prompt:
        return "Search hands"
    if "Search results for" in prompt:
        return "Clicked on link 0"
    return "End: Answer" if "From Otters" in prompt else f"Quote: {FACTS[0]}"


def test_a_remote_model_browses_unless_told_otherwise(server, webgpt, tiny):
    server.reply, command = researcher, ["answer", QUESTION, *tiny, "--model", "openai:m", "--json"]
    result = webgpt(*command)
    answer = json.loads(result.stdout)
    assert (answer["system"], len(server.requests)) == ("openai:m", 5)
    assert "Search hands" in result.stderr and "browsing:" not in result.stderr
    assert answer["answer"] == "No current can part them [1]."
    assert answer["checked"][1]["fault"] == "repeats_question"

    server.requests.clear()
    answer = json.loads(webgpt(*command, "--browse", "expert", "--sentences", 2).stdout)
    assert (answer["system"], len(answer["references"])) == ("rag openai:m", 2)
    (request,) = server.requests
    assert "at most 2 sentence(s)" in str(request) and request["temperature"] == 0


def test_the_draft_that_best_passes_the_check_is_chosen(server, webgpt, tiny):
    best = "No current can part them [1]. Kelp wraps them at night [2]."
    replies = iter(["Otters hold hands [1].", "", best, "No current can part them [1]."])
    server.reply = lambda _: next(replies)
    command = ["answer", QUESTION, *tiny, "--model", "openai:m", "--browse", "expert", "-n", 4]
    answer = json.loads(webgpt(*command, "--json").stdout)
    assert (answer["answer"], answer["system"]) == (best, "rag openai:m best-of-4")


def test_a_remote_model_gives_up_only_where_it_is_told_how(server, webgpt, tiny, corpus):
    assert "Not found" not in browsing_message(Browser(QUESTION, Corpus(corpus)))
    server.reply = lambda prompt: "end: not found." if "End: Not found" in prompt else "Back"
    command = ["answer", QUESTION, *tiny, "--model", "openai:m", "--set", "browser.not_found=true"]
    assert json.loads(webgpt(*command, "--json").stdout)["stop_reason"] == "not_found"


def test_another_judge_does_not_pay_for_the_drafts_again(server, webgpt, tiny, tmp_path):
    server.reply = lambda prompt: researcher(prompt) if "■" in prompt else "Yes"
    command = ["answer", QUESTION, *tiny, "--model", "openai:m", "--browse", "expert"]
    command += ["--out", tmp_path / "answers.jsonl"]
    webgpt(*command)
    webgpt(*command, "--set", "judge=openai:judge")
    assert [each["model"] for each in server.requests] == ["m", "judge"]


def test_progress_from_before_there_was_a_check_is_used(server, webgpt, corpus, tmp_path):
    """The setup is spelled out as that release hashed it."""
    browser = {"window_lines": 24, "line_width": 80, "results": 8, "snippet_chars": 240}
    browser |= {"max_actions": 20, "max_quotes": 20, "max_quote_chars": 2000, "censor": True}
    browser |= {"blocked_domains": ["reddit.com", "quora.com"]}
    browser |= {"open_at_snippet": False, "repeat_question": False}
    files = [corpus / "stage.json", corpus / "index" / "meta.json"]
    built = [each.read_text() for each in files if each.is_file()]
    settings = {"browser": browser, "temperature": 0.8, "max_tokens": 1024}
    setup = ["openai:m", server.url, built, settings, 0]
    paid = Episode(question=QUESTION, answer="", steps=[], stop_reason="nonsense", source="model")
    Journal(tmp_path / "answers.jsonl.progress", Episode, setup).add(QUESTION, paid)
    command = ["answer", QUESTION, "--corpus", corpus, "--model", "openai:m"]
    assert "nonsense" in webgpt(*command, "--out", tmp_path / "answers.jsonl").stdout
    assert not server.requests
