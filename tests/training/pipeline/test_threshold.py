"""A run's threshold for "not found"."""

import pytest

from webgpt.data import Question, write_records
from webgpt.training import load_recipe
from webgpt.training.pipeline.paths import RunPaths
from webgpt.training.pipeline.threshold import (
    best_threshold,
    read_threshold,
    read_threshold_file,
    set_threshold,
)

NONE = float("-inf")  # the search found no page


@pytest.mark.parametrize(
    ("present", "absent", "threshold"),
    [
        ([4, 5, 6, 7, 8], [-3, -2, -1, 0, 2], 3),
        ([NONE, -9, 5, 6, 7, 8], [NONE, NONE, -1, 0, 1], 3),
        ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5], 0),  # what cannot be told apart is answered
        ([1, 2, 3, 4, 5], [NONE] * 5, 0),
        ([NONE, -50, *range(20)], [9], -1),  # too few lack their pages: all but outliers pass
    ],
)
def test_the_threshold_parts_the_scores(present, absent, threshold):
    assert best_threshold(present, absent) == threshold


@pytest.fixture
def set_on(starter_corpus, tiny_baseline, tmp_path):
    (tmp_path / "corpus").symlink_to(starter_corpus)

    def run(questions, *overrides):
        write_records(tmp_path / "questions" / "validation.jsonl", questions)
        recipe = load_recipe("starter", [*tiny_baseline, "rag.expert.threshold=-7", *overrides])
        set_threshold(recipe, RunPaths(tmp_path))
        return read_threshold_file(RunPaths(tmp_path))

    return run


@pytest.fixture
def titled(starter_corpus):
    """Questions that spell their page's title, which raises its score."""
    from webgpt.env import Corpus

    pages = list(Corpus(starter_corpus).pages())[::12]
    return [Question(question=f"{each.title}?", group=each.url) for each in pages]


def test_questions_are_declined_without_their_own_pages(set_on, titled, tmp_path, capsys):
    found = set_on(titled)
    assert found.fitted and found.questions == len(titled)
    assert 10 < found.threshold < 12 and found.answered == 1 and found.declined > 0.7
    assert read_threshold(load_recipe(), RunPaths(tmp_path)) == (found.reranker, found.threshold)
    assert read_threshold(load_recipe("starter", ["decline=false"]), RunPaths(tmp_path)) is None

    capsys.readouterr()
    set_on(titled, "rag.sentences=5", "bc.epochs=9")
    assert "up to date" in capsys.readouterr().err


def test_groups_that_name_no_page_leave_nearly_all_answered(set_on, titled):
    found = set_on([each.model_copy(update={"group": "misc"}) for each in titled])
    assert (found.fitted, found.answered, found.declined) == (True, 1, None)


@pytest.mark.parametrize("count", [0, 2])
def test_with_few_questions_the_recipes_threshold_stands(set_on, titled, count):
    found = set_on(titled[:count])
    assert (found.fitted, found.threshold) == (False, -7)


def test_the_expert_reads_nothing_that_is_kept_from_the_policy(set_on, titled):
    assert set_on(titled, "browser.blocked_domains=example").answered == 0
    assert load_recipe("paper").baseline.browser.censor
    assert not load_recipe("squad").baseline.browser.censor
