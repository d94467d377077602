import json
import math
import shutil

import lxml.html
import pytest

from webgpt.data import Episode, Question, Reference
from webgpt.data.records import Step
from webgpt.evaluation import write_report
from webgpt.evaluation.report import viewer
from webgpt.evaluation.report.summary import summarize

MARKUP = '</script><!--<b id="forged">$\\frac$ & more</b>'
QUESTIONS = [
    Question(question="What colour is the sky?", gold_answers=["blue"]),
    Question(question=f"And the sea? {MARKUP}", gold_answers=["blue", MARKUP]),
    Question(question="Why?"),
]
REFERENCES = [
    Reference(title="Sky", url="https://sky.example/", extract="The sky is blue today."),
    Reference(title=MARKUP, url="javascript:void(0)", extract=MARKUP),
]


def episode(answer, reward):
    commands = ["Search sky", "Clicked on link 0", f"Quote: {MARKUP}", "End: Answer"]
    return Episode(
        question="?",
        answer=answer,
        references=REFERENCES,
        reward=reward,
        steps=[Step(command=text, observation=f"view {n}") for n, text in enumerate(commands)],
        stop_reason="answer" if answer else "action_limit",
        source="model",
    )


RIGHT, WRONG, NONE = episode("The sky is blue [1].", 2), episode("Red [2].", 1), episode("", -6)
POOLS = [[WRONG, RIGHT, NONE], [WRONG, WRONG, WRONG], [RIGHT, RIGHT, RIGHT]]
SYSTEMS = {
    MARKUP: [[], [NONE], [NONE]],
    "best_of_n": [[RIGHT], [episode(f"Red [2] [9] {MARKUP}", 1)], [RIGHT]],
    "bc": POOLS,
    "scripted": [[RIGHT], [RIGHT], [NONE]],
}


def values(estimates):
    return {name: estimate["value"] for name, estimate in estimates.items()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    curves = {
        "bc": [{"step": 1, "loss": 2}, {"step": 2, "loss": math.nan}],
        "reward": [{"step": 1}, {"step": 2, "validation_accuracy": 0.7}],
        "ppo": [],
        MARKUP: [{"step": 1, "gain": 1}],
    }
    metrics = write_report(folder, QUESTIONS, SYSTEMS, POOLS, curves, {"Corpus": MARKUP})
    assert metrics == json.loads((folder / "metrics.json").read_text())
    return folder


@pytest.fixture(scope="module")
def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def test_episodes_are_averaged_within_a_question_first(metrics):
    assert list(metrics["systems"]) == ["scripted", "bc", "best_of_n", MARKUP]
    bc = metrics["systems"]["bc"]
    expected = {"correct": 1 / 6, "reward": 2 / 3, "answered": 8 / 9, "words": 2.5, "copy_rate": 1}
    assert {name: values(bc)[name] for name in expected} == pytest.approx(expected)
    assert bc.keys() - expected.keys() == {"exact_match", "f1", "gold_in_quotes"}
    assert (bc["correct"]["n"], bc["reward"]["n"]) == (2, 3)
    assert "words" not in metrics["systems"][MARKUP]


def test_differences_are_paired():
    questions = [Question(question="Why?")] * 20
    base = [[episode("So.", 100 * n)] for n in range(20)]
    better = [[episode("So.", 100 * n + 1)] for n in range(20)]
    assert summarize(questions, {"bc": base, "ppo": better}, [], {})["differences"] == {
        "ppo - bc": {"reward": {"value": 1, "low": 1, "high": 1, "n": 20}}
    }


def test_the_curve_runs_from_cloning_to_best_of_n(metrics):
    curve = metrics["best_of_n_curve"]
    assert [point["n"] for point in curve] == [1, 2, 3]
    assert [point["correct"]["value"] for point in curve] == pytest.approx([1 / 6, 1 / 3, 1 / 2])
    assert curve[0]["reward"] == pytest.approx(metrics["systems"]["bc"]["reward"])
    assert curve[-1]["reward"] == pytest.approx(metrics["systems"]["best_of_n"]["reward"])


def test_stop_reasons_and_commands(metrics):
    assert metrics["stop_reasons"]["bc"] == {"answer": 8 / 9, "action_limit": 1 / 9}
    assert metrics["commands"]["bc"] == {"search": 1, "click": 1, "quote": 1, "end": 1}


@pytest.mark.parametrize("count", [0, 1])
def test_a_run_with_nothing_to_show_still_has_a_report(tmp_path, count):
    samples = [[episode("", -math.inf)]] * count
    questions = [Question(question="Why?")] * count
    metrics = write_report(tmp_path, questions, {"bc": samples}, samples, {}, {})
    assert set(metrics["systems"]["bc"]) <= {"answered"}
    for path in tmp_path.iterdir():
        assert not any(word in path.read_text("utf-8") for word in ("NaN", "Infinity"))


def test_the_page_is_self_contained_and_text_stays_text(run):
    page = lxml.html.parse(run / "report.html").getroot()
    assert not page.xpath("//*[@id='forged'] | //*[@src] | //link")
    assert all(link.startswith("#") for link in page.xpath("//@href"))
    assert len(page.xpath("//svg")) == 3
    assert MARKUP in page.get_element_by_id("facts").text_content()
    embedded = json.loads(page.get_element_by_id("viewer-data").text)
    assert embedded["questions"][1]["text"] == QUESTIONS[1].question


def test_the_viewer_is_capped_by_count_and_by_size():
    def shown(each):
        return viewer.viewer_data(QUESTIONS[:1] * 300, {"bc": [[each]] * 300})["questions"]

    assert len(shown(RIGHT)) == viewer.MAX_QUESTIONS
    long = RIGHT.model_copy(update={"steps": [Step(command="Top", observation="x" * 100_000)]})
    assert 0.9 < len(json.dumps(shown(long))) / viewer.MAX_BYTES <= 1


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_stepping_and_hovering_in_a_real_browser(run):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((run / "report.html").as_uri())

        expect(page.locator("#observation")).to_have_text("view 0")
        page.click("#next-step")
        expect(page.locator("#command")).to_have_text("Clicked on link 0")
        for key in ["ArrowRight"] * 5 + ["ArrowLeft"]:
            page.keyboard.press(key)
        expect(page.locator("#observation")).to_have_text("view 2")
        expect(page.locator("#command")).to_have_text(f"Quote: {MARKUP}")

        quote = page.locator(".quote").first
        expect(quote).to_be_hidden()
        page.hover(".citation")
        expect(quote).to_be_visible()
        expect(quote).to_contain_text("The sky is blue today.")
        expect(page.locator("#references a")).to_have_text(["https://sky.example/"])
        expect(page.locator("#outcome")).to_contain_text("source: model")

        page.mouse.move(0, 0)
        page.select_option("#question", index=1)
        expect(page.locator("#position")).to_have_text("Step 1 of 4")
        expect(page.locator("#gold")).to_contain_text(MARKUP)
        page.focus(".citation")
        expect(quote).to_be_visible()
        expect(quote).to_contain_text(MARKUP)
        expect(page.locator(".citation.broken")).to_have_count(1)

        page.locator("#system button").last.click()
        expect(page.locator("#answer")).to_have_text("No answer.")
        page.click("#previous-question")
        expect(page.locator("#outcome")).to_have_text("no episode")
        expect(page.locator("#forged")).to_have_count(0)
        assert (errors, requests) == ([], [page.url])


def test_the_page_opens_with_the_result_and_warns_of_a_win_on_the_reward(tmp_path):
    questions = [Question(question=f"Q{n}?", gold_answers=["blue"]) for n in range(12)]
    systems = {
        name: [[episode(text, reward)]] * 12
        for name, text, reward in (("bc", "Red.", 0), ("best_of_n", "Blue.", 2))
    }
    systems["best_of_n_checked"] = systems["best_of_n"]
    said = write_report(tmp_path, questions, systems, [], {}, {})["headline"]
    assert said.startswith("“Best-of-n” is best on correctness") and "cloning” is clear" in said
    page = (tmp_path / "report.html").read_text()
    assert said in page and (page.count('"tag good"'), page.count('"tag warning"')) == (1, 1)
    ungraded = [Question(question=each.question) for each in questions]
    assert "proves little" in write_report(tmp_path, ungraded, systems, [], {}, {})["headline"]
