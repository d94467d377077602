"""The NLI judge's evidence and rule, the cache, and reading a remote judge's reply."""

import pytest

from webgpt.data import UserError
from webgpt.evaluation import judges, load_judge
from webgpt.evaluation.checks import Check, Passage
from webgpt.evaluation.judges import evidence
from webgpt.evaluation.judges.cache import CachedJudge
from webgpt.evaluation.judges.overlap import Signals
from webgpt.evaluation.judges.remote import read_verdict

FILLER = " ".join(f"Gardeners water bed {number} every morning." for number in range(300))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WEBGPT_CACHE", str(tmp_path / "cache"))


def check(statement, *texts):
    return Check(statement, tuple(map(Passage, texts)))


def test_the_premise_is_short_and_joins_distant_sentences():
    first, last = "The tower stands in Paris.", "Its iron came\nfrom Lorraine."
    passages = Passage(f"{FILLER} {first}", "Eiffel"), Passage(f"{last} {FILLER}", "Metals")
    premise = evidence.premise(Check("The Eiffel tower of Paris is of Lorraine iron.", passages))
    assert "Eiffel" in premise and "Metals" not in premise
    assert f"{first} Its iron came from Lorraine." in premise
    assert len(premise) < 500
    endless = evidence.premise(check("Owls hoot.", "word " * 5000 + "owls hoot"))
    assert "owls hoot" in endless and len(endless) < 700


@pytest.mark.parametrize(
    ("statement", "text", "clashes"),
    [
        ("It is 1500 metres long.", "It is 1,500.0 metres long.", False),
        ("It is 150 metres long.", "It is 1,500 metres long.", True),
        ("2. Spiders have 8 legs.", "Spiders have eight legs.", False),
        ("Spiders have six legs.", "Spiders have eight legs.", True),
        ("It drops to 40 degrees.", "It drops to -40 degrees.", True),
        ("It drops to minus 40.", "It drops to −40.", False),
        ("It takes 5 to 10 days.", "It takes 5-10 days.", False),
        ("One reason is heat.", "The reason is heat.", False),
        ("Bats aren't blind.", "Bats are blind.", True),
        ("Bats are blind.", "Bats are not blind.", True),
        ("Bats aren't blind.", "Bats are not blind.", False),
        ("It is untrue that all bats can fly.", "Bats fly.", True),
        ("It is untrue that bats are blind.", "Bats are not blind.", False),
        ("Bats fly.", "Bats fly, and are not blind.", False),
        ("Bats are not only fast.", "Bats are fast.", False),
    ],
)
def test_numbers_and_negations_that_clash(statement, text, clashes):
    assert evidence.clashes(check(statement, text), text) == clashes


@pytest.mark.parametrize(
    ("statement", "adds"),
    [
        ("Caffeine blocks adenosine, and it causes cancer.", True),
        ("Caffeine blocks adenosine, according to NASA.", True),
        ("Caffeine blocks adenosine in Peru.", True),
        ("Because taxes rose sharply, caffeine blocks adenosine.", True),
        ("In most cases, caffeine blocks adenosine and makes you stay awake.", False),
        ("Caffeine blocks adenosine, according to the provided documents.", False),
    ],
)
def test_a_clause_or_a_name_of_its_own(statement, adds):
    text = "Caffeine blocks adenosine, which keeps you awake."
    assert evidence.adds(check(statement, text), text) == adds


@pytest.mark.parametrize(
    ("statement", "text", "disputed"),
    [
        ("Bats are blind.", "Bats are blind. That claim is false, as trials show.", True),
        ("Bats are blind.", "Bats are blind. But this isn't true.", True),
        ("Bats are blind.", "It is a myth that bats are blind.", True),
        ("It is false that bats fly.", "Bats fly at night.", True),
        ("It is false that bats are blind.", "Bats are not blind.", False),
        ("It is false that bats are blind.", "Bats are blind. That is a myth.", False),
        ("Bats are not blind.", "It is a myth that bats are blind.", False),
        ("Some think bats are blind.", "It is a myth that bats are blind.", False),
        ("Bats fly.", "Bats fly. It is a myth that they are blind.", False),
        ("It drops to 40.", "It drops to -40.", True),
        ("It drops to 40 below zero.", "It drops to -40.", False),
        ("Bats fly.", "Bats fly. This is a false alarm.", False),
    ],
)
def test_what_one_side_calls_false(statement, text, disputed):
    assert evidence.is_disputed(check(statement, text)) == disputed


def test_overlap_helps_only_where_nothing_speaks_against_it():
    assert Signals(0.05, 0.05, 0.9, clashes=False).supported()
    assert not Signals(0.05, 0.05, 0.9, clashes=True).supported()
    assert not Signals(0.05, 0.9, 0.9, clashes=False).supported()
    assert not Signals(0.05, 0.05, 0.2, clashes=False).supported()
    assert not Signals(0.05, 0.05, 0.9, clashes=False, adds=True).supported()
    assert Signals(0.6, 0.05, 0.4, clashes=False, adds=True).supported()
    assert Signals(0.98, 0.01, 0, clashes=True).supported()


def test_only_a_real_question_loads_the_model(tmp_path):
    judge = load_judge(f"overlap:{tmp_path}/absent")
    easy = [check("Owls hoot.", "Cats purr. Owls hoot."), check("Owls hoot.", " ")]
    easy.append(check("Owls hoot.", "Owls hoot. That is false."))
    assert judge.supports(easy) == [True, False, False]
    with pytest.raises(UserError, match="cannot load"):
        judge.supports([check("Owls hoot.", "Few Owls hoot.")])


def test_labels_come_from_the_config_and_a_changed_folder_is_judged_anew(tiny_encoder, tmp_path):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    def judge_that_picks_the_last(*labels):
        model = AutoModelForSequenceClassification.from_pretrained(
            tiny_encoder, id2label=dict(enumerate(labels))
        )
        torch.nn.init.zeros_(model.classifier.weight)
        model.classifier.bias.data[-1] = 9
        model.save_pretrained(tmp_path / "nli")
        AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path / "nli")
        return load_judge(f"overlap:{tmp_path}/nli")

    checks = [check("Ice melts " * 200, "Bees fly."), check("Bees fly far.", "Bees fly far away.")]
    for labels, verdicts in {
        ("contradiction", "neutral", "ENTAILMENT"): [True, True],
        ("entailment", "neutral", "contradiction"): [False, False],
        ("entailment", "contradiction", "neutral"): [False, True],
        ("entailment", "not_entailment"): [False, False],
    }.items():
        assert judge_that_picks_the_last(*labels).supports(checks) == verdicts
    with pytest.raises(UserError, match="entailment"):
        judge_that_picks_the_last("sad", "glad").supports(checks)


class Scripted:
    name = "scripted"

    def __init__(self):
        self.asked = []

    def supports(self, checks):
        self.asked += [each.statement for each in checks]
        return [{"yes": True, "no": False, "fail": None}[each.statement] for each in checks]


def test_the_cache_keeps_verdicts_by_judge_and_no_failures(tmp_path, monkeypatch):
    monkeypatch.setattr("webgpt.evaluation.judges.cache.CHUNK", 2)

    def asked(identity, text="text"):
        inner = Scripted()
        checks = [check(each, text) for each in ("yes", "no", "fail", "yes")]
        verdicts = CachedJudge(inner, identity, tmp_path / "verdicts").supports(checks)
        assert verdicts == [True, False, None, True]
        return inner.asked

    assert asked("a") == ["yes", "no", "fail"]
    assert asked("a") == ["fail"]
    assert asked("b") == asked("a", "other text") == ["yes", "no", "fail"]
    (tmp_path / "verdicts").write_text("no database")
    assert asked("a") == ["yes", "no", "fail"]


def test_a_reply_is_a_verdict_only_if_it_plainly_is_one():
    for reply in ("Yes", "**yes**.", "Yes, there is no doubt", "It says so.\nAnswer: yes"):
        assert read_verdict(reply) is True
    for reply in ("No.", "no\nThe passage differs", "The answer is no."):
        assert read_verdict(reply) is False
    assert read_verdict("Answer: Yes\nThe passage says so.") is True
    assert read_verdict("**Verdict:** no. It differs.") is False
    for reply in ("", "No idea", "Answer: no idea", "Yes or no", "Nothing", "Yesterday"):
        assert read_verdict(reply) is None


def test_the_default_judge_reads_meaning_in_a_long_reference():
    text = f"{FILLER} The bridge was opened in 1932. It is made of steel. A physician bought it."
    expected = {
        "The steel bridge opened in 1932.": True,
        "The bridge was purchased by a doctor.": True,
        "The bridge is not made of steel.": False,
        "The bridge was opened in 1957.": False,
        "The bridge is made of wood.": False,
        "Penguins live in Antarctica.": False,
    }
    verdicts = load_judge(judges.DEFAULT_JUDGE).supports([check(each, text) for each in expected])
    assert dict(zip(expected, verdicts, strict=True)) == expected
