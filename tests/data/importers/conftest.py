import json
import os
from pathlib import Path

import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text as it is, rows as JSON Lines, or any value as `.json`."""

    def save(content, name="rows.jsonl"):
        if name.endswith(".json") and not isinstance(content, str):
            content = json.dumps(content, indent=1)
        elif not isinstance(content, str):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def public_sets():
    shared = os.environ.get("WEBGPT_TEST_DATA") or Path(__file__).parents[4] / "shared"
    if not (Path(shared) / "datasets").is_dir():
        pytest.skip("the public data sets are not here")
    return Path(shared) / "datasets"
