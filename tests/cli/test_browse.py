import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from webgpt.cli.main import app
from webgpt.data import Episode, UserError, read_records
from webgpt.env import check_replay

COMMANDS = "Search sky\nClicked on link 0\n\nQuote: air scatters blue light\nEnd: Answer\n"


def webgpt(*arguments, typed=None):
    return CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site").mkdir()
    html = '<title>Sky</title><p>Air scatters <a href="b.html">blue light</a>.</p>'
    (tmp_path / "site/sky.html").write_text(html)
    (tmp_path / "site/photo.png").write_bytes(b"\x89PNG")
    built = webgpt("corpus", "build", "site", "--out", "corpus")
    assert built.stdout == "corpus: 1 pages, 1 skipped\n"
    assert "skipped site/photo.png" in built.stderr
    return tmp_path


def test_page(folder):
    assert "Air scatters 【0†blue light】." in webgpt("page", "site/sky.html").stdout
    shown = webgpt("page", "site/sky.html", "--url", "https://a.example/x/", "--json")
    assert json.loads(shown.stdout) == {
        "title": "Sky",
        "url": "https://a.example/x/",
        "text": "Air scatters blue light.",
        "links": [{"text": "blue light", "url": "https://a.example/x/b.html"}],
    }


def test_one_bad_page_does_not_stop_the_others(folder):
    shown = CliRunner().invoke(app, ["page", "site/photo.png", "site/sky.html", "--json"])
    first, second = map(json.loads, shown.stdout.splitlines())
    assert "error" in first and second["title"] == "Sky"
    assert isinstance(shown.exception, UserError)


def test_browse_shows_an_observation_before_each_command(folder):
    shown = webgpt("browse", "Why?", "--corpus", "corpus", typed=COMMANDS).stdout
    assert shown.count("♦Next action") == 4
    assert "Why?■[1] Sky (site.local)\n\nAir scatters blue light■" in shown


@pytest.mark.parametrize("setting", ["max_quotes=1", "max_quotes=2"])
def test_browse_records_an_episode_with_its_answer(folder, setting):
    arguments = ["browse", "Why?", "--corpus", "corpus", "--json", "--set", setting]
    episode = Episode.model_validate_json(webgpt(*arguments, typed=COMMANDS + "Air [1].").stdout)
    assert (episode.answer, episode.source) == ("Air [1].", "human")
    check_replay(episode)


def test_derive(folder):
    rows = [
        {"question": "Why is the sky blue?", "evidence": [{"extract": "Air scatters blue light."}]},
        {"question": "Why is grass green?"},
    ]
    (folder / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    shown = webgpt("data", "derive", "q.jsonl", "--corpus", "corpus", "--out", "demos.jsonl")
    assert shown.stdout == "demos.jsonl: 1 demonstrations, 1 rows unreached (no evidence: 1)\n"
    check_replay(*read_records(folder / "demos.jsonl", Episode))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("browse Why? --corpus site", "not a corpus"),
        ("browse Why? --corpus corpus --set window_line=3", "did you mean window_lines"),
        ("page nowhere.html", "no such file"),
        ("corpus build site/photo.png --out other", "not a folder"),
        ("data derive nowhere.jsonl --corpus corpus --out x.jsonl", "no such file"),
    ],
)
def test_mistakes_are_named(folder, command, message):
    with pytest.raises(UserError, match=message):
        webgpt(*command.split())


@pytest.mark.parametrize("command", ["corpus build", "page", "browse", "data derive"])
def test_help_has_an_example(command):
    assert f"Example: webgpt {command}" in webgpt(*command.split(), "--help").stdout


def test_browsing_does_not_import_torch(folder):
    code = """if True:
        import sys
        from webgpt.cli.main import app
        app(["browse", "Why?", "--corpus", "corpus"], standalone_mode=False)
        assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], input=COMMANDS.encode(), check=True)
