import json

import pytest

from webgpt.training.toolformer import annotation

LINES = ["We had 12 and 5, so 17.", "Take 3 from 9 for 6.", "From 4 and 8 comes 32.", "No sums."]


@pytest.fixture
def train(webgpt, caller, tmp_path):
    texts = tmp_path / "mes textes é.txt"
    texts.write_text("\n".join(LINES))

    def run(*arguments, out="out", ok=True, **settings):
        small = {"calculator.positions": 1, "calculator.samples": 3, "hardware.precision": "fp32"}
        small |= {"calculator.min_gain": -99, "annotation.batch_size": 1}
        small |= {name.replace("__", "."): value for name, value in settings.items()}
        sets = [part for pair in small.items() for part in ("--set", "{}={}".format(*pair))]
        common = ["--model", caller, "--out", tmp_path / out, "--tool", "calculator"]
        return webgpt("train", "toolformer", texts, *common, *sets, *arguments, ok=ok)

    return run


def test_a_model_learns_the_calls_that_it_wrote_and_makes_them(train, webgpt, tmp_path):
    result = train("--json", fine_tuning__epochs=40, fine_tuning__learning_rate=0.02)
    report = json.loads(result.stdout)
    counts = report["tools"]["Calculator"]
    assert (report["texts"], report["annotated_texts"], counts["texts"]) == (4, 3, 3)
    assert 9 == counts["sampled"] == counts["parsed"] >= counts["run"] == counts["kept"] >= 3

    first = json.loads((tmp_path / "out/annotated/texts.jsonl").read_text().splitlines()[0])
    prompt = first["text"][: first["calls"][0]["offset"]]
    model = ["--model", tmp_path / "out"]
    assert webgpt("generate", prompt, *model).stdout == first["annotated"] + "\n"
    assert " [" not in webgpt("generate", prompt, *model, "--max-calls", 0).stdout


def test_a_killed_annotation_goes_on_and_ends_as_a_whole_one(train, tmp_path, monkeypatch):
    tried, real = [], annotation.try_tool

    def dying(*arguments):
        tried.append(arguments[-2][0].text)
        if len(tried) == 3:
            raise OSError("killed")
        return real(*arguments)

    train("--annotate-only", out="whole")
    monkeypatch.setattr(annotation, "try_tool", dying)
    train("--annotate-only", ok=False)
    assert "2 of 3 already done" in train("--annotate-only").stderr
    assert tried == [*LINES[:3], LINES[2]]
    whole, resumed = (tmp_path / name / "annotated/trials.jsonl" for name in ("whole", "out"))
    assert whole.read_text() == resumed.read_text()

    train("--annotate-only", calculator__samples=2)
    assert tried[4:] == LINES[:3]


def test_when_nothing_is_kept_the_counts_are_shown_before_the_error(train, tmp_path, monkeypatch):
    result = train(ok=False, calculator__min_gain=99)
    assert "rejected, gain" in result.stdout and "0 of 4 texts have calls" in result.stdout
    assert "error: no call was kept" in result.stderr
    assert not (tmp_path / "out/model").exists()

    # A lower threshold needs the third loss, but no new samples.
    monkeypatch.delattr(annotation, "try_tool")
    assert "3 of 4 texts have calls" in train("--annotate-only").stdout
    texts = (tmp_path / "out/annotated/texts.jsonl").read_text()
    assert texts.count('"without_result"') == 3


def test_a_users_tool_needs_a_prompt_and_must_be_read_only(train, tmp_path):
    tools, prompt = tmp_path / "own.py", tmp_path / "prompt.txt"
    source = 'from webgpt.tools import tool\n@tool({})\ndef Up(a: str):\n "Up."\n return a.upper()'
    tools.write_text(source.format(""))
    assert "Up changes things" in train("--tool", tools, ok=False).stderr
    tools.write_text(source.format("read_only=True"))
    assert "--prompt Up=FILE" in train("--tool", tools, ok=False).stderr
    own = ["--tool", tools, "--prompt", f"Up={prompt}", "--annotate-only", "--json"]
    prompt.write_text("Use Up.")
    assert "expected `Input:`" in train(*own, ok=False).stderr
    prompt.write_text("Input: a is A\nOutput: a is [Up(a)] A")
    result = train(*own, other__min_start_probability=0, other__positions=1, other__samples=2)
    assert json.loads(result.stdout)["tools"]["Up"]["sampled"] == 8


def test_generate_refuses_bad_examples_and_prompts(webgpt, caller, tmp_path):
    examples = tmp_path / "examples.txt"
    for content, cause in [("\n", "no examples"), ("a" * 1_000_001, "longer than")]:
        examples.write_text(content)
        options = ["--model", caller, "--examples", examples]
        assert cause in webgpt("generate", "So", *options, ok=False).stderr
    assert "not UTF-8" in webgpt("generate", "caf\udce9", "--model", caller, ok=False).stderr
