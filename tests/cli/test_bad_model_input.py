"""The commands that load models: a mistake gets one line, soon, and harms no file."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from webgpt.data import Comparison, Episode, write_records

COMMANDS = """
answer --questions QUESTIONS --run RUN --corpus CORPUS --out FILE
answer Why? --model MODEL --corpus CORPUS --demonstrations FILE
eval eli5 QUESTIONS --model MODEL --corpus CORPUS --judge none --out FOLDER
eval queue --model MODEL --corpus CORPUS --demonstrations ANSWERS --project labels
score ANSWERS --gold QUESTIONS --judge MODEL --reward MODEL --html FILE
eval eli5 QUESTIONS --run RUN --corpus CORPUS --judge none --reward MODEL --out FOLDER
eval eli5 QUESTIONS --answers ANSWERS --judge none --reward MODEL --out FOLDER
eval compare ANSWERS ANSWERS --reward MODEL --out FOLDER
eval queue --run RUN --corpus CORPUS --demonstrations ANSWERS --project labels
reward eval MODEL PAIRS
reward crossval PAIRS --model MODEL
train bc EPISODES --model MODEL --out FOLDER
train reward PAIRS --model MODEL --out FOLDER
train ppo QUESTIONS --model MODEL --reward MODEL --corpus CORPUS --validation QUESTIONS --out FOLDER
train grpo QUESTIONS --model MODEL --reward model --validation-reward REWARD --corpus CORPUS --out x
train choose QUESTIONS --model MODEL --reward REWARD --corpus CORPUS --out FOLDER
data compare QUESTIONS --model MODEL --corpus CORPUS --out FILE
"""
UNREADABLE = {"gone é": "no such file", "empty é.jsonl": "é.jsonl: no ", "binary é": "binary é"}
# For each kind of argument: a good value, and bad ones with what their error must say.
VALUES = {
    "QUESTIONS": ("q.txt", UNREADABLE | {"void é": "no questions", "huge.txt": "20000 characters"}),
    "ANSWERS": ("answers.jsonl", UNREADABLE | {"void é": "no answers", "q.txt": "q.txt, line 1"}),
    "PAIRS": ("pairs.jsonl", UNREADABLE | {"answers.jsonl": "expected a comparison"}),
    "EPISODES": ("episodes.jsonl", UNREADABLE | {"void é": "not a file", "pairs.jsonl": "line 1"}),
    "MODEL": ("model", {"gone é": "no such folder", "q.txt": "is a file", "run": "no config.json"}),
    "REWARD": ("model", {"gone é.py:reward": "no such file", "void é": "no config.json"}),
    "RUN": ("run", {"gone é": "not a run", "q.txt": "not a run", "begun": "not finished its bc"}),
    "CORPUS": ("corpus", dict.fromkeys(["gone é", "q.txt", "model"], "not a corpus")),
    "FILE": ("new é.jsonl", {"void é": "must be a file", "q.txt/new": "q.txt"}),
    "FOLDER": ("new é", {"run": "is not a", "binary é": "is not a", "q.txt/new": "q.txt"}),
}
OTHERS = [
    ("run gone.toml --out x", "no recipe"),
    ("run --data gone.json --out x", "no such file"),
    ("run --set ppo.iteratons=3 --out x", "did you mean ppo.iterations"),
    ("run --set model=q.txt --out x", "is a file"),
    ("run --out q.txt", "is not a run"),
    ("train bc episodes.jsonl --set bc.epochs=0 --out x", "bad setting bc.epochs"),
    ("reward crossval pairs.jsonl --recipe gone.toml", "no recipe"),
    ("train reward pairs.jsonl --model model --out model", "is not a reward model"),
    ("train bc episodes.jsonl --out scorer", "is not a policy"),
    ("answer --questions q.txt --run run --out q.txt", "must be a file"),
    ("answer Why? --model openai:m --run model", "not a run"),
    ("answer Why?", "give --corpus"),
    ("answer Why? --run run --browse expert", "as it was trained"),
    ("answer Why? --run run --sentences 2", "as it was trained"),
    ("answer Why? --run run --set temperature=0", "did you mean sampler.temperature"),
    ("answer Why? --run run --recipe starter", "has its own settings"),
    ("answer Why? --run run --set browser.commands=thnk", "no command named 'thnk'"),
    ("answer Why? --run run --set browser.observation=x", "--load FILE.py"),
    ("answer Why? --run run --load gone.py", "no such file"),
    ("answer Why? --corpus corpus --reward model", "is for a run or a checkpoint"),
    ("label queue --questions q.txt --model model --project labels", "that webgpt trained"),
    ("compare run", "two or more"),
    ("compare run corpus", "neither a run nor"),
    ("compare run begun --out q.txt", "must end in .html"),
    ("hub export corpus --out x", "neither a run nor a checkpoint"),
    ("hub export run --out model", "not empty"),
    ("answer Why? --run run --demonstrations x", "needs a teacher"),
    ("answer Why? --corpus corpus --model openai:m --sentences 2", "needs --browse expert"),
    ("answer Why? --corpus corpus --set expert.treshold=1", "did you mean expert.threshold"),
    ("answer Why? --corpus corpus --set temperature=-1", "bad setting temperature"),
    ("answer Why? --corpus corpus --set judge=./gone", "no such folder"),
    ("answer Why? --corpus corpus --set browser.reranker=./gone", "no such folder"),
    ("run --set rag.model=q.txt --out x", "is a file"),
    ("run --set rag.judge=overlap:./gone --out x", "no such folder"),
]
PROGRAM = """
import functools, json, runpy, sys, typer.main
typer.main.get_command = functools.cache(typer.main.get_command)  # most of a refusal's time
run_cli = runpy.run_path(sys.argv[1])["run_cli"]
for arguments in json.load(sys.stdin):
    print(json.dumps(run_cli(*arguments, ok=False).stderr.splitlines()[-1]))
    assert "torch" not in sys.modules, f"{arguments} imported torch"
"""


def mistakes():
    """Each command, with one argument at a time made bad."""
    for words in map(str.split, COMMANDS.strip().splitlines()):
        good = [VALUES[word][0] if word in VALUES else word for word in words]
        for at, word in enumerate(words):
            for bad, cause in VALUES[word][1].items() if word in VALUES else ():
                yield [*good[:at], bad, *good[at + 1 :]], cause
    yield from ((command.split(), cause) for command, cause in OTHERS)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bad_argument_is_refused_before_torch_is_imported(starter_corpus, tmp_path):
    for folder in ("void é", "begun", "model", "scorer", "run/bc", "run/reward"):
        (tmp_path / folder).mkdir(parents=True)
    answer = {"question": "Why?", "answer": "So."}
    for name, text in {
        "q.txt": "Why?\n",
        "huge.txt": "Why? " * 5000,
        "empty é.jsonl": "",
        "binary é": "\0\1\2",
        "answers.jsonl": json.dumps(answer),
        "scorer/webgpt.json": '{"questions": {"reward": []}}',
        **dict.fromkeys(["run/run.json", "begun/run.json"], '{"recipe": {}}'),
        **{f"{a}/{b}.json": "{}" for a in ("model", "scorer") for b in ("config", "stage")},
    }.items():
        (tmp_path / name).write_text(text)
    pair = Comparison(question="Why?", answers=[answer] * 2, score=1, source="rule")
    write_records(tmp_path / "pairs.jsonl", [pair])
    episode = Episode(**answer, steps=[], stop_reason="answer", source="model")
    write_records(tmp_path / "episodes.jsonl", [episode])
    (tmp_path / "corpus").symlink_to(starter_corpus)

    before, cases = contents(tmp_path), list(mistakes())
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, Path(__file__).parents[1] / "conftest.py"],
        input=json.dumps([arguments for arguments, _ in cases]),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for (arguments, cause), line in zip(cases, done.stdout.splitlines(), strict=True):
        assert re.match(f"error: .*{re.escape(cause)}", json.loads(line)), arguments
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", "[]", "cannot load the model"),
        ("config.json", {"hidden_size": 64}, "cannot load the model"),
        ("config.json", {"architectures": ["LlamaForSequenceClassification"]}, "a reward model"),
        ("model.safetensors", "", "cannot load the model"),
        ("tokenizer.json", "{}", "cannot load the model"),
    ],
)
def test_a_damaged_or_wrong_model_is_one_line(
    webgpt, tiny_model, starter_corpus, tmp_path, file, content, cause
):
    model = shutil.copytree(tiny_model, tmp_path / "model é")
    if isinstance(content, dict):
        content = json.dumps(json.loads((model / file).read_text()) | content)
    (model / file).write_text(content)
    (tmp_path / "q.txt").write_text("Why?\n")
    command = ["data", "compare", tmp_path / "q.txt", "--model", model, "--corpus", starter_corpus]
    [line] = webgpt(*command, "--out", tmp_path / "pairs.jsonl", ok=False).stderr.splitlines()
    assert cause in line
