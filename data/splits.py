"""Disjoint questions for each stage, chosen by a hash so that new questions move no old one."""

import hashlib
import unicodedata
from collections.abc import Iterable

from .records import Question
from .runtime.progress import note
from .text import words

# Changing a share or a salt would move questions that existing checkpoints were trained on.
HELD_OUT = {"test": 0.2, "validation": 0.1}
TRAINING = {"bc": 0.45, "reward": 0.35, "rl": 0.2}


def question_id(text: str) -> str:
    """A short, stable name for a question, whatever its case, spacing and punctuation."""
    plain = " ".join(words(unicodedata.normalize("NFKC", text))) or text.strip()
    return hashlib.sha256(plain.encode()).hexdigest()[:16]


def split_questions(
    questions: Iterable[Question],
    *,
    test_share: float = HELD_OUT["test"],
    only_training: Iterable[Question] = (),
) -> dict[str, list[Question]]:
    """Whole groups are held out; the other questions go one by one to a training split.

    Each list is in the order of its ids, so a prefix is a fixed, well-mixed sample.
    """
    splits: dict[str, list[Question]] = {name: [] for name in (*TRAINING, "validation", "test")}
    held_out_ids, rest = set(), []
    for question in sorted(questions, key=lambda each: (question_id(each.question), each.group)):
        identity = question_id(question.question)
        if name := _draw(HELD_OUT | {"test": test_share}, f"held out:{question.group or identity}"):
            splits[name].append(question)
            held_out_ids.add(identity)
        else:
            rest.append((identity, question))

    given = {identity for identity, _ in rest}
    added = {question_id(each.question): each for each in only_training}
    rest += [each for each in added.items() if each[0] not in given]
    rest.sort(key=lambda each: each[0])
    kept = [(identity, question) for identity, question in rest if identity not in held_out_ids]
    if left_out := len(rest) - len(kept):
        note(f"Left {left_out} question(s) out of training: the same text is also held out.")
    for identity, question in kept:
        splits[_draw(TRAINING, f"training:{identity}") or "rl"].append(question)
    return splits


def _draw(shares: dict[str, float], key: str) -> str | None:
    """The share into which the key's hash falls, if any."""
    point = int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
    for name, share in shares.items():
        if point < share:
            return name
        point -= share
    return None
