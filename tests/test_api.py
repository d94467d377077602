"""docs/api.md lists the whole API, and its examples run."""

import csv
import re
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from webgpt.data import UserError
from webgpt.data.starter_set import STARTER_PAGES
from webgpt.env import open_web

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]


def test_the_page_lists_every_public_name():
    listed = {}
    for section in PAGE.split("\n### ")[1:]:
        first_cells = " ".join(re.findall(r"(?m)^\|(.*?)\|", section))
        listed[section.split()[0]] = sorted(re.findall(r"`(\w+)`", first_cells))
    packages = {name: import_module(name) for name in SETUPTOOLS["packages"]}
    assert listed == {
        name: sorted(each.__all__) for name, each in packages.items() if hasattr(each, "__all__")
    }
    assert all(hasattr(packages[name], each) for name in listed for each in listed[name])


def test_every_top_package_is_marked_as_typed():
    """`webgpt` is a namespace package, so it cannot hold the marker itself."""
    for folder in SETUPTOOLS["package-dir"].values():
        assert (ROOT / Path(folder).parts[0] / "py.typed").is_file()


class Agreeable:
    name = "agreeable"

    def supports(self, checks):
        return [True] * len(checks)


def test_the_examples_run(tiny_run, starter_questions, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webgpt.evaluation.load_judge", Agreeable)
    Path("notes").symlink_to(STARTER_PAGES / "sky.example")
    Path("runs").mkdir()
    Path("runs/first").symlink_to(tiny_run)
    with Path("questions.csv").open("w", newline="") as table:
        rows = [(row.question, row.answer) for row in starter_questions if "sky." in row.group]
        csv.writer(table).writerows([("question", "answer"), *rows])

    made = {}
    for file, code in re.findall(r"(?s)(?:Save this as `(\S+)`:\n\n)?```python\n(.*?)```", PAGE):
        if file:
            Path(file).write_text(code)
        else:
            exec(code, made)

    assert made["episode"].references[0].url == "https://sky.example/blue-sky"
    assert made["scores"].answers[0]["citation_recall"] == 1
    assert len(made["episodes"]) == 4
    assert made["from_wiki"].references[0].url == "https://wiki.example/sky"
    assert all(Path(each, "model.safetensors").is_file() for each in ("bc", "brief"))
    assert capsys.readouterr().out.endswith("\n40\n") and made["trace"].steps


@pytest.mark.parametrize("code", ["", "web = 3", "from webgpt.env import Corpus as web"])
def test_a_file_without_a_web_is_refused(tmp_path, code):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(UserError, match="must set `web`"):
        open_web(tmp_path / "mine.py")


@pytest.mark.parametrize(
    ("code", "cause"),
    [("def (", "SyntaxError"), ("import nowhere", "nowhere"), ("raise SystemExit", "SystemExit")],
)
def test_a_broken_file_is_named_with_its_cause(tmp_path, code, cause):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(UserError, match=rf"mine\.py: .*{cause}"):
        open_web(tmp_path / "mine.py")
