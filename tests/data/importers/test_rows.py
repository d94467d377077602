import gzip
import json
import tracemalloc

import pytest

from webgpt.data import UserError
from webgpt.data.importers import json_rows
from webgpt.data.importers.rows import iter_rows

ROWS = [{"question": "Who is Zoë?", "answer": 'A "cook",\n[1]'}, {"question": "Why?", "answer": ""}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}


def values(path):
    return [row.value for row in iter_rows(path)]


@pytest.mark.parametrize("chunk", [13, 1000])
@pytest.mark.parametrize(
    "content",
    [
        LINES,
        f"// exported\n{LINES}",
        f"```json\n{LINES}```\n",
        "".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps(ROWS),
        ROWS,
        {"args": {"prompt": "x"}, "data": ROWS, "cost": 3},
        {"name": "mine", "results": ROWS},
        {"a1": ROWS[0], "a2": ROWS[1]},
        COLUMNS,
        {name: dict(enumerate(cells)) for name, cells in COLUMNS.items()},
        {"columns": list(COLUMNS), "data": [list(row.values()) for row in ROWS]},
    ],
)
def test_every_shape_of_json_gives_the_same_rows(save, monkeypatch, content, chunk):
    monkeypatch.setattr(json_rows, "CHUNK", chunk)
    assert values(save(content, "rows.json")) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl.gz", LINES),
        ("a.csv.gz", 'question,answer\nWho is Zoë?,"A ""cook"",\n[1]"\nWhy?\n'),
    ],
)
def test_gzip(tmp_path, name, text, encoding):
    packed = gzip.compress(text.encode(encoding))
    (tmp_path / name).write_bytes(packed)
    assert values(tmp_path) == ROWS
    (tmp_path / name).write_bytes(packed[:-12])
    with pytest.raises(UserError, match="not a whole gzip file"):
        values(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"question": "Why?"\n{"question": "How?"}\n', "line 1: not valid JSON"),
        ("a.jsonl", LINES + '{"question": "Cut\n' + LINES, "line 3: not valid JSON"),
        ("a.json", '[\n{"question": "Why?"},\n', "line 3: not valid JSON"),
        ("a.json", '{"data": [\n{"question": "Why?"}]', "line 2: not valid JSON"),
        ("a.parquet", "PAR1 and no more", "not a whole Parquet file"),
        ("a.xlsx", "PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_broken_file_is_refused(save, name, text, message):
    with pytest.raises(UserError, match=message):
        values(save(text, name))


@pytest.mark.parametrize("name", ["big.jsonl", "big.json"])
def test_json_is_not_held_in_memory(save, monkeypatch, name):
    monkeypatch.setattr(json_rows, "CHUNK", 10_000)
    monkeypatch.setattr("webgpt.data.files.ENCODING_SAMPLE", 10_000)
    path = save([{"question": "Why? " * 2000}] * 300, name)
    tracemalloc.start()
    count = sum(1 for _ in iter_rows(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 and peak < path.stat().st_size / 4
