import gzip
import io
import json
import os
import signal
import tarfile
import unicodedata
import zipfile
from functools import partial

import pytest

from webgpt.data import UserError
from webgpt.data.records import Page
from webgpt.env import Corpus, build_corpus
from webgpt.env.offline import build, corpus, workers
from webgpt.env.offline.found import Job, Made, Skipped

FILES = {
    "./site/%C3%89ire_and_AC%2FDC.txt": "An island.",
    "site/index.html": '<p>See <a href="%C3%89ire_and_AC%2FDC.txt">the island</a>.',
    "../../outside.txt": "No name leads out.",
    "site/photo.png": "PNG",
    "site/.hidden.txt": "Hidden.",
}


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return path
    with tarfile.open(path, "w:xz" if path.suffix == ".xz" else "w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


@pytest.mark.parametrize("name", ["Old Wiki.tar.xz", "Old Wiki.zip"])
def test_an_archive_is_read_like_a_folder(tmp_path, name):
    counts = build_corpus([pack(tmp_path / name, FILES)], tmp_path / "corpus")
    assert counts.pages == 3
    assert [each.where for each in counts.skipped] == [f"{tmp_path / name}, site/photo.png"]
    web = Corpus(tmp_path / "corpus")
    island = web.fetch(web.fetch("https://old-wiki.local/site/").links[0].url)
    assert (island.title, island.text) == ("Éire and AC/DC", "An island.")
    assert web.fetch("https://old-wiki.local/outside.txt")
    assert {path.name for path in tmp_path.iterdir()} == {name, "corpus"}


def test_rows_may_be_one_list_or_gzipped_and_accents_may_be_separate(tmp_path):
    text = unicodedata.normalize("NFD", "Crème brûlée.")
    first, second = ({"url": f"https://a.example/{n}", "title": n, "text": text} for n in (1, 2))
    (tmp_path / "a.json").write_text(json.dumps([first], indent=2))
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(json.dumps(second).encode()))
    build_corpus([tmp_path / "a.json", tmp_path / "b.jsonl.gz"], tmp_path / "corpus")
    assert [each.title for each in Corpus(tmp_path / "corpus").search("brûlée", 5)] == ["1", "2"]


def test_what_a_folder_hides_from_the_walk_is_reported(tmp_path, monkeypatch):
    for name in ("site/locked", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "site/a.txt").write_text("Text.")
    (tmp_path / "site/linked").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(tmp_path / "site/pipe.txt")

    def scandir(path, real=os.scandir):  # root may read any folder
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    counts = build_corpus([tmp_path / "site"], tmp_path / "corpus")
    names = [each.where.rpartition("/")[2] for each in counts.skipped]
    assert (counts.pages, names) == (1, ["linked", "locked", "pipe.txt"])


def test_a_damaged_archive_gives_what_it_can(tmp_path):
    archive = pack(tmp_path / "a.tar", {"a.txt": "First.", "b.txt": "Second. " * 1000})
    archive.write_bytes(archive.read_bytes()[:3000])
    counts = build_corpus([archive], tmp_path / "corpus")
    assert counts.pages == 1 and "cut off" in counts.skipped[0].reason
    archive.write_text("Access denied")
    with pytest.raises(UserError, match="not a whole tar or zip"):
        build_corpus([archive], tmp_path / "corpus")


def test_processes_and_segments_give_the_same_corpus_each_time(tmp_path, monkeypatch):
    files = {f"{n}.html": f'<p>Bees hum. <a href="{n + 1}.html">Next</a>' for n in range(40)}
    files["7.html"] += '<link rel="canonical" href="https://bees.example/seven">'
    archive = pack(tmp_path / "a.zip", files)
    monkeypatch.setattr(corpus, "SEGMENT_CHARS", 1500)
    build_corpus([archive], tmp_path / "inline")
    monkeypatch.setattr(workers, "BATCH_ITEMS", 3)
    build_corpus([archive], tmp_path / "pooled", workers=2)
    inline, pooled = Corpus(tmp_path / "inline"), Corpus(tmp_path / "pooled")
    results = pooled.search("bees", 50)  # all of one score
    assert len(results) == 40 and results == inline.search("bees", 50)
    assert all(pooled.fetch(each.url) == inline.fetch(each.url) for each in results)
    assert pooled.fetch("https://a.local/6.html").links[0].url == "https://bees.example/seven"


def test_a_page_that_kills_its_process_costs_only_itself(monkeypatch):
    monkeypatch.setattr(workers, "BATCH_ITEMS", 2)
    tests, drawn = os.getpid(), []

    def die():
        assert os.getpid() != tests
        os.kill(os.getpid(), signal.SIGKILL)

    def jobs():
        for n in range(40):
            drawn.append(n)
            yield Job(str(n), die if n == 3 else partial(Page, url=str(n), title="", text=""), 1)

    with workers.Workers(1) as pool:
        results = pool.run(jobs())
        done = [next(results)]
        assert len(drawn) < 12  # it does not read ahead without limit
        done += results
    assert [each.where for each in done] == [str(n) for n in range(40)]
    assert [each for each in done if not isinstance(each, Made)] == [Skipped("3", workers.DIED)]


def test_many_skipped_files_are_counted_by_reason_and_all_listed(webgpt, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "SKIPS_KEPT", 5)
    files = {f"{n}.png": "PNG" for n in range(30)} | {"a.txt": "Text.", "empty.txt": ""}
    result = webgpt("corpus", "build", pack(tmp_path / "a.zip", files), "--out", tmp_path / "c")
    assert result.stdout.endswith("1 pages, 31 skipped\n")
    assert "skipped 30: This is not an HTML" in result.stderr
    assert len((tmp_path / "c/skipped.txt").read_text().splitlines()) == 31


def test_a_web_from_the_quotes_of_answers_and_comparisons(webgpt, tmp_path):
    def answer(title):
        quote = {"title": title, "url": "https://zoo.example/", "extract": f"{title} hum."}
        return {"question": "Why?", "answer": "So [1].", "references": [quote]}

    pair = {"question": "Why?", "answers": [answer("Wasps"), answer("Flies")], "score": 1}
    (tmp_path / "a.jsonl").write_text(json.dumps(answer("Bees")))
    (tmp_path / "b.jsonl").write_text(json.dumps(pair | {"source": "rule"}))
    sources = tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    webgpt("corpus", "build", *sources, "--quotes", "--out", tmp_path / "c")
    titles = {result.title for result in Corpus(tmp_path / "c").search("hum", 5)}
    assert titles == {"Bees", "Wasps", "Flies"}
