import hashlib
import random

import pytest

from webgpt.data import Question, split_questions
from webgpt.data.splits import question_id

HELD_OUT = ("test", "validation")


def numbered(count, groups=0):
    return [
        Question(question=f"What is {n}?", group=f"page {n % groups}" if groups else "")
        for n in range(count)
    ]


def test_shares():
    shares = {name: len(split) / 4000 for name, split in split_questions(numbered(4000)).items()}
    expected = {"bc": 0.315, "reward": 0.245, "rl": 0.14, "validation": 0.1, "test": 0.2}
    assert shares == pytest.approx(expected, abs=0.02)


def test_a_group_is_held_out_whole():
    splits = split_questions(numbered(600, groups=60))
    groups = {name: {each.group for each in split} for name, split in splits.items()}
    for name in HELD_OUT:
        assert len(splits[name]) == 10 * len(groups[name]) > 0
    assert groups["bc"] & groups["reward"] & groups["rl"]


@pytest.mark.parametrize("seed", range(4))
def test_new_questions_and_their_order_move_no_old_one(seed):
    everything = numbered(300, groups=seed * 20)
    some = random.Random(seed).sample(everything, 100)
    later = split_questions(everything)
    for name, split in split_questions(some).items():
        assert split == [each for each in later[name] if each in some]


def test_a_prefix_mixes_groups():
    questions = sorted(numbered(1000, groups=50), key=lambda each: each.group)
    assert len({each.group for each in split_questions(questions)["test"][:20]}) >= 5


def test_a_held_out_text_is_never_trained_on(capsys):
    copies = [Question(question="why" + "?" * n, group=f"page {n}") for n in range(30)]
    splits = split_questions(copies)
    assert not splits["bc"] + splits["reward"] + splits["rl"]
    held_out = sum(len(splits[name]) for name in HELD_OUT)
    assert f"Left {30 - held_out} question(s) out" in capsys.readouterr().err


def test_ids_ignore_case_spacing_punctuation_and_unicode_form():
    assert question_id("Who is  Zoë?") == question_id("who is Zoe\u0308") != question_id("Who is?")
    assert question_id("Why?") == hashlib.sha256(b"why").hexdigest()[:16]


def test_the_assignment_never_changes():
    """Checkpoints that exist were trained on these splits."""
    splits = split_questions(numbered(200) + numbered(400, groups=40)[200:])
    assert [len(split) for split in splits.values()] == [131, 91, 52, 38, 88]
