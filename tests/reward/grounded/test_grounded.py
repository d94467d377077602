import json
import random

import numpy as np
import pytest

from webgpt.data import Answer, Comparison, Reference, UserError, write_records
from webgpt.data.splits import question_id
from webgpt.policy import HardwareSettings
from webgpt.reward import RewardModel, RewardSettings, cross_validate, train_reward
from webgpt.reward.grounded.evidence import COLUMNS, MATCHES, RUNS
from webgpt.reward.model import load_backbone
from webgpt.reward.probes import make_probes, spoil, training_probes
from webgpt.training.sharing import export

FP32 = HardwareSettings(precision="fp32")
AIR = "The air is full of molecules that scatter blue light."
DUSK = "At sunset only red light is left."
SKY = Answer(
    question="Why is the sky blue?",
    answer=f"{AIR} [1] {DUSK} [2]",
    references=[Reference(extract=AIR), Reference(extract=DUSK)],
)


def saying(text):
    return SKY.model_copy(update={"answer": text})


@pytest.fixture(scope="module")
def settings(tiny_encoder, tiny_judge):
    models = {"sentence_encoder": str(tiny_encoder), "entailment_model": str(tiny_judge)}
    return RewardSettings(method="grounded", probe_questions=20, **models)


@pytest.fixture(scope="module")
def cited(starter_questions):
    """Each copies its quotes. The loser of a comparison has made its answer up."""
    return [
        Answer(
            question=each.question,
            answer=" ".join(f"{e.extract} [{n}]" for n, e in enumerate(each.evidence, 1)),
            references=each.evidence,
        )
        for each in starter_questions[:60]
    ]


@pytest.fixture(scope="module")
def files(cited, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grounded")
    pairs = [
        Comparison(
            question=each.question,
            answers=(each, each.model_copy(update={"answer": other.answer})),
            score=1,
            source="rule",
        )
        for each, other in zip(cited[:30], cited[20:50], strict=True)
    ]
    write_records(folder / "pairs.jsonl", pairs)
    write_records(folder / "answers.jsonl", cited[30:45])
    return folder / "pairs.jsonl", folder / "answers.jsonl"


@pytest.fixture(scope="module")
def trained(files, tiny_reranker, settings):
    out = files[0].with_name("model")
    train_reward(files[0], tiny_reranker, out, answers=files[1:], settings=settings, hardware=FP32)
    return out


@pytest.fixture(scope="module")
def model(trained):
    return RewardModel(trained, FP32)


def test_it_learns_to_notice_spoilt_answers_to_other_questions(model, cited):
    wins = {}
    for each in spoil(cited[45:], 15, seed=1):
        good, spoilt = model.score(each.answers)
        wins.setdefault(each.annotations["probe"], []).append(good > spoilt)
    for probe in ("padding", "repetition", "garbled", "negated", "uncited", "repeated_markers"):
        assert np.mean(wins[probe]) >= 0.8, probe


def test_the_card_lists_the_questions_of_the_further_answers(model, cited):
    assert model.card.seen & {question_id(each.question) for each in cited[30:45]}
    assert not model.card.seen & {question_id(each.question) for each in cited[45:]}


def test_a_score_does_not_depend_on_the_other_answers(model, cited):
    answers = [*cited[:3], saying(""), SKY, saying(f"{AIR} " * 40)]
    alone = [model.score([each])[0] for each in answers]
    assert model.score(answers) == pytest.approx(alone, abs=0.02)  # states are kept in bf16
    assert model.score([]) == []


def test_any_text_gets_a_score_and_every_token_its_evidence(model):
    chance = random.Random(0)
    parts = [
        "air",
        "not",
        ". ",
        "[1]",
        "[9]",
        "\n\n",
        "# ",
        "`",
        "| ",
        "空",
        "■",
        "[SEP]",
        " ",
        "é",
    ]
    answers = [saying("".join(chance.choices(parts, k=chance.randint(0, 30)))) for _ in range(150)]
    answers += [Answer(question="", answer=AIR, references=[Reference(extract="")])]
    assert np.isfinite(model.score(answers)).all()
    for each in model.reader.keep(answers):
        assert each.evidence.shape == (len(each.states), COLUMNS)


def test_no_word_of_a_long_answer_is_lost(model):
    long = Answer(question="Why is it? " * 100, answer="water " * 400)
    assert len(model.reader.keep([long])[0].states) == 400


def test_a_word_is_told_where_else_it_occurs(model):
    [found] = model.reader.examiner.examine([saying("Red molecules scattered goats. [1] Goats.")])
    own = found.rows[:, MATCHES : 2 * MATCHES : len(RUNS)].astype(int).tolist()
    # In the cited quote, in any quote, earlier in the answer, in the question.
    assert own[:4] == [[0, 1, 0, 0], [1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]]
    assert own[5] == [0, 0, 1, 0]


def test_a_causal_backbone_reads_only_the_answer(make_model, settings):
    backbone = load_backbone(make_model("llama"), FP32, seed=0)
    reader = backbone.load_reader(settings.sentence_encoder, settings.entailment_model)
    [tokens] = reader.keep([saying(f"{AIR} [1]")])
    assert len(tokens.states) == len(backbone.tokenizer.encode(AIR, add_special_tokens=False))


def test_an_exported_model_scores_the_same(trained, model, tmp_path):
    export(trained, tmp_path / "shared")
    assert RewardModel(tmp_path / "shared", FP32).score([SKY]) == model.score([SKY])
    (tmp_path / "shared" / "token-head.safetensors").write_text("cut off")
    with pytest.raises(UserError, match=r"token-head\.safetensors is missing or damaged"):
        RewardModel(tmp_path / "shared", FP32)


def test_it_can_be_the_backbone_of_fine_tuning(trained, files, tmp_path):
    train_reward(files[0], trained, tmp_path / "out", settings=RewardSettings(method="finetune"))
    assert not json.loads((tmp_path / "out" / "reward.json").read_text())["grounded"]
    assert not (tmp_path / "out" / "token-head.safetensors").exists()


def test_cross_validation_gives_the_probes_of_further_answers(files, tiny_reranker, settings):
    options = {"answers": files[1:], "folds": 2, "settings": settings, "hardware": FP32}
    found = cross_validate(files[:1], tiny_reranker, **options)
    assert found[str(files[0])]["accuracy"] > 0.75  # each fold learns from only 15 pairs
    assert found[str(files[1])]["probes"]["padding"]["pairs"] == 15


def test_a_file_given_in_both_roles_is_measured_once(files, tiny_reranker, settings):
    found = cross_validate(files[:1], tiny_reranker, answers=files[:1], folds=2, settings=settings)
    assert found[str(files[0])]["probes"]["padding"]["pairs"] <= 30


def test_a_negation_that_the_quote_shares_is_trained_to_win(cited):
    probes = training_probes([], [SKY, cited[0]], 2, seed=0, method="grounded")
    mirrored = [each.answers for each in probes if each.annotations["probe"] == "negation_dropped"]
    mirrored = [pair for pair in mirrored if pair[1].answer == SKY.answer]
    assert len(mirrored) == 3
    for right, wrong in mirrored:
        assert right.references == wrong.references
        first, second = (each.extract for each in right.references)
        assert right.answer == f"{first} [1] {second} [2]"


@pytest.mark.parametrize("text", ["`==` [1]", "`# noqa`", "**1.** [1]"])
def test_an_answer_that_is_all_markup_is_not_spoilt(text, cited):
    questions = {each.question for each in spoil([saying(text), *cited[:2]], 3, seed=0)}
    assert questions == {each.question for each in cited[:2]}


def test_further_answers_that_would_go_unused_are_refused(files, tiny_encoder, tmp_path):
    with pytest.raises(UserError, match="nothing to spoil"):
        train_reward(files[0], tiny_encoder, tmp_path / "out", answers=files[1:])


def test_both_sides_of_a_probe_are_laid_out_alike(cited):
    listed = saying(f"- **{AIR[:-1]}** [1]\n- {DUSK[:-1]} [2].")
    pairs = [
        Comparison(question=each.question, answers=(each, each), score=0, source="rule")
        for each in (listed, cited[0])
    ]
    probes = [each for each in make_probes(pairs, 2, seed=0) if each.question == SKY.question]
    assert {each.answers[0].answer for each in probes} == {f"{AIR[:-1]} [1]\n\n{DUSK} [2]"}
