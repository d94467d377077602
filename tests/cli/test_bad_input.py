"""A bad file or folder gives one line that names the cause, and changes nothing."""

import gzip
import json
import os
import shutil
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest
import typer.main

from webgpt.env.offline import page_rows
from webgpt.env.pages import convert

LIMIT = 1000  # bytes in a page, for these tests
SQUAD = '{"data": [{"paragraphs": [%s]}]}'
FILES = {
    "q.jsonl": json.dumps({"question": "Why is the café shut?", "evidence": "The café is shut."}),
    "note.txt": "The café is shut.",
    "empty.jsonl": "",
    "binary.jsonl": bytes(range(256)),
    "cut.jsonl.gz": gzip.compress(b"\n" * 1000)[:-9],
    "deep.jsonl": "[" * 100_000,
    "deep.json": SQUAD % ("[" * 100_000),
    "number.jsonl": '{"a": %s}' % ("1" * 5000),
    "number.json": SQUAD % ("1" * 5000),
    "long.json": SQUAD % json.dumps({"context": "\ud800", "qas": [{"question": "a" * 20_001}]}),
    "frame.json": '{"columns": 1, "data": 2}',
    "scalar.jsonl": "1",
    "large.jsonl": json.dumps({"url": "https://a.example/", "text": "a" * (LIMIT + 1)}),
    "large.txt": gzip.compress(b"a" * (LIMIT + 1)),
    "login.csv": "<!DOCTYPE html>\n<title>Sign in</title>",
    "recipe.toml": "seed = 1",
    "set/a.jsonl": '{"question": "Why?"}',
}

ANY_READER = {
    "gone.jsonl": "no such file",
    "loop.jsonl": "no such file",
    "empty.jsonl": ": no ",
    "binary.jsonl": "not a text file",
    "cut.jsonl.gz": "not a whole gzip file",
    "deep.jsonl": "line 1: nested too deeply",
    "deep.json": "nested too deeply",
    "number.jsonl": "line 1: a number is too long",
    "number.json": "a number is too long",
}
ROWS = ANY_READER | {
    "long.json": "at most 20000 characters",
    "frame.json": "expected a list",
    "login.csv": "a web page",
    "recipe.toml": "or settings",
}
PAGES = ANY_READER | {
    "scalar.jsonl": "line 1: expected an object",
    "q.jsonl": "line 1: url",
    "large.jsonl": "larger than",
    "large.txt": "larger than",
    "corpus": "already a corpus",
}
FOLDER_OUT = {"note.txt/out": "part of that path is a file"}
FILE_OUT = FOLDER_OUT | {"set": "this is a folder", "pipe": "a device or a pipe"}
CASES = {
    "corpus build {} --out corpus": PAGES,
    "corpus build note.txt --out {}": FOLDER_OUT | {"set": "not a corpus"},
    "page {}": {"gone.txt": "no such file", "set": "not a file", "large.txt": "larger than"},
    "browse Why? --corpus {}": {"note.txt": "not a corpus", "damaged": "cannot be opened"},
    "data import {} --out note.txt": ROWS,
    "data import set --out {}": FILE_OUT | {"set/a.jsonl": "other than the input"},
    "data derive q.jsonl --corpus corpus --out {}": {"q.jsonl": "other than the input"},
    "label add answers {} --project new": {"q.jsonl": "answer: missing"},
    "label add gold {} --project new": {"q.jsonl": "expected a comparison"},
    "label export raw --project project --out {}": FILE_OUT,
    "label backup --project project --out {}": FOLDER_OUT | {"set": "never overwrites"},
    "web create {} --search searxng": {"set": "not a live web", "note.txt": "is a file"},
    "web show {}": {"corpus": "not a live web"},
}


@pytest.fixture(scope="module")
def folder(webgpt, tmp_path_factory):
    """Its name has a space and an accent, and every bad path goes through it."""
    folder = tmp_path_factory.mktemp("bad") / "Zoë's files"
    (folder / "set").mkdir(parents=True)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        # Building the command line takes longer than any of these commands.
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        for module in (convert, page_rows):
            patch.setattr(module, "MAX_BYTES", LIMIT)
        for name, content in FILES.items():
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        Path("loop.jsonl").symlink_to("loop.jsonl")
        os.mkfifo("pipe")
        webgpt("corpus", "build", folder / "note.txt", "--out", folder / "corpus")
        webgpt("label", "add", "questions", folder / "q.jsonl", "--project", folder / "project")
        shutil.copytree("corpus", "damaged")
        Path("damaged/redirects.sqlite").write_text("not a database " * 20)
        yield folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files if "project" not in path.parts}


@pytest.mark.parametrize("command", CASES)
def test_one_line_names_the_file_and_the_cause(webgpt, folder, command):
    before = contents(folder)
    for name, cause in CASES[command].items():
        arguments = [folder / name if each == "{}" else each for each in command.split()]
        [line] = webgpt(*arguments, ok=False).stderr.splitlines()
        assert str(folder / name) in line and cause in line
    assert contents(folder) == before


def test_a_question_that_is_too_long_is_not_browsed(webgpt, folder):
    assert "20000" in webgpt("browse", "a" * 20_001, "--corpus", "corpus", ok=False).stderr
