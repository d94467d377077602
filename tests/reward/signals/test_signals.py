import numpy as np
import pytest
import torch

from webgpt.data import Answer, Comparison, Reference
from webgpt.reward.evaluate import figures
from webgpt.reward.probes import PROBES, make_probes
from webgpt.reward.signals.measures import FAULTS, QUALITIES, SIGNS, claims, signals
from webgpt.reward.signals.weights import fit_weights
from webgpt.reward.splits import fold_of, select_part

AIR = "Molecules of the air can scatter blue light in every direction."
DUSK = "At sunset a longer path through the atmosphere leaves only red."
BEES = "Bees turn the nectar of flowers into honey inside their hives."
SKY = Answer(
    question="Why is the sky blue?",
    answer=f"{AIR} [1] {DUSK} [2]",
    references=[Reference(extract=AIR), Reference(extract=DUSK)],
)
HONEY = Answer(question="How is honey made?", answer=f"{BEES} [1]", references=[{"extract": BEES}])


def measure(answer):
    """Whatever is about bees is irrelevant, and at right angles to all else."""
    texts = [each.text for each in claims(answer.answer)]
    vectors = {text: np.eye(2)[int("Bees" in text)] for text in [answer.question, *texts]}
    return signals(answer, [-11 if "Bees" in text else 5 for text in texts], vectors)


def saying(text):
    return measure(SKY.model_copy(update={"answer": text}))


def pair(question, first, second, score=1):
    answers = [{"answer": first}, {"answer": second}]
    return Comparison(question=question, answers=answers, score=score, source="human")


def test_each_probe_sets_off_its_fault_and_gains_no_content():
    pairs = [
        Comparison(question=each.question, answers=(each, each), score=0, source="human")
        for each in (SKY, HONEY)
    ]
    spoilt = {
        each.annotations["probe"]: measure(each.answers[1])
        for each in make_probes(pairs, 2, seed=0)
        if each.answers[0] == SKY
    }
    faults = {"padding": "padding", "repetition": "empty_sentences", "wrong_quote": "miscited"}
    faults |= {"other_question": "off_topic", "garbled": "scrambled", "uncited": "uncited"}
    faults |= dict.fromkeys(("negated", "negated_contraction", "negated_adverb"), "negated")
    untouched = measure(SKY)
    assert not any(untouched[fault] for fault in FAULTS)
    assert spoilt["repeated_markers"] == untouched
    for probe, fault in faults.items():
        measured = spoilt[probe]
        assert measured[fault] > 0, fault
        if fault == "negated":  # "not" is itself one more word
            continue
        for credit in ("content", "cited_content", "relevant_content", "citations"):
            assert measured[credit] <= untouched[credit], (fault, credit)


def test_a_second_stray_sentence_is_not_excused_by_the_first():
    assert (
        saying(f"{AIR} [1] {BEES} [1] Bees also dance to show each other flowers.")["padding"] == 2
    )
    assert saying(f"Bees. {AIR} [1]")["padding"] == 0  # too short to pad


def test_one_question_gives_no_probes():
    assert make_probes([pair("Why?", AIR, DUSK)], 10, seed=0) == []


def test_only_what_the_cited_quote_says_earns_credit():
    assert saying(f"{AIR} [1]")["cited_content"] > 0
    assert saying(f"{AIR} [2]")["cited_content"] == saying(f"{AIR} [9]")["cited_content"] == 0
    assert saying(f"{AIR} [1, 2]")["idle_citations"] == 1
    assert saying("Molecules of the air scatter 40 times more. [1]")["unsupported_number"] == 1
    assert saying("Molecules of the air scatter the [1]")["unfinished"] == 1
    assert saying("The air is blue and " * 5)["looping"] > 0


@pytest.mark.parametrize("text", ["", "[1]", "...", "The.", "空は青い。"])
def test_any_text_has_every_signal(text):
    assert list(saying(text)) == list(SIGNS)


def test_weights_keep_their_signs_and_probes_move_only_faults():
    def rows(**values):
        return torch.tensor([[float(values.get(name, 0)) for name in SIGNS]] * 200)

    # These people like looping, and the probes would also be beaten by fewer sources.
    people, scores = rows(content=1, looping=1), torch.ones(200)
    plain, _ = fit_weights(people, scores, people[:0])
    probed, _ = fit_weights(people, scores, rows(sources=1, miscited=-1))
    assert plain["content"] > 0.2 and plain["looping"] == plain["miscited"] == 0
    assert probed["miscited"] < -0.2
    assert all(probed[name] == plain[name] for name in QUALITIES)


def test_parts_and_folds_keep_a_question_together():
    pairs = [pair(text.format(n), "a", "b") for n in range(200) for text in ("Why {}?", "why {}")]
    training, validation = (select_part(pairs, part, 0.25) for part in ("training", "validation"))
    assert 70 < len(validation) < 130 and len(training) + len(validation) == len(pairs)
    assert not any(each in training for each in validation)
    folds = [fold_of(each, 5) for each in pairs]
    assert folds[::2] == folds[1::2] and set(folds) == set(range(5))


def test_figures_match_a_count_by_hand():
    judged = [
        (pair("A?", "one two three", "one"), 1.0),  # right, and the longer wins
        (pair("B?", "one", "one two three"), 1.0),  # right, and the shorter wins
        (pair("C?", "one two", "two one", -0.5), 1.0),  # wrong
        (pair("D?", "one", "one two", -1), 0.0),  # a draw, and the longer wins
        (pair("E?", "one", "two", 0), 1.0),
    ]
    probe = pair("A?", "one", "one one").model_copy(update={"annotations": {"probe": "padding"}})
    result = figures(judged, [(probe, 1.0), (probe, 0.0)])
    assert (result["accuracy"], result["pairs"], result["ties"]) == (2.5 / 4, 4, 1)
    assert result["length_baseline"] == 2.5 / 4
    assert (result["similar_length"]["accuracy"], result["similar_length"]["pairs"]) == (0, 1)
    assert result["calibration"]["error"] == pytest.approx(4 / 5 * (0.7311 - 2.5 / 4), abs=1e-4)
    assert result["probes"]["padding"]["win_rate"] == 0.5


def test_intervals_resample_questions_not_pairs():
    judged = [(pair(f"Why {n}?", "a", "b"), n % 2 - 0.5) for n in range(20)]
    low, high = figures(judged, [])["interval"]
    assert low < 0.35 and high > 0.65
    assert figures(judged * 10, [])["interval"] == [low, high]


@pytest.mark.parametrize(
    ("said", "quoted", "is_negated"),
    [
        ("Bats can't fly", "Bats can fly.", 1),
        ("Bats won’t fly", "Bats will fly.", 1),
        ("Bats can fly", "Bats cannot fly.", 1),
        ("Bats haven't wings", "Bats have wings.", 1),
        ("Bats can't fly", "Bats cannot fly.", 0),
        ("Nevertheless, bats can fly", "Bats can fly.", 0),
    ],
)
def test_negation_is_read_by_whole_words(said, quoted, is_negated):
    answer = Answer(
        question="Do bats fly?", answer=f"{said} [1].", references=[{"extract": quoted}]
    )
    assert measure(answer)["negated"] == is_negated


def test_each_probe_spoils_an_answer_in_its_own_way():
    text = "Bats can fly [1]. They do not lay eggs [2]."
    quotes = [{"extract": "Bats have wings."}, {"extract": "Their young are born alive."}]
    bats = Answer(question="What are bats?", answer=text, references=quotes)
    pairs = [
        Comparison(question=each.question, answers=(each, each), score=0, source="human")
        for each in (bats, HONEY)
    ]
    made = make_probes(pairs, 2, seed=0)
    made = [each for each in made if each.question == bats.question]
    spoilt = {each.annotations["probe"]: each.answers[1].answer for each in made}
    assert spoilt.keys() == {each.__name__ for each in PROBES} - {"garbled"}
    assert spoilt["negated_contraction"].startswith("Bats can't fly.")
    assert spoilt["negation_dropped"].endswith("They do lay eggs. [2]")
    assert spoilt["pasted_quotes"] == "Bats have wings. [1] Their young are born alive. [2]"
    assert "[2][2]" in spoilt["repeated_markers"] and "that Bats can" in spoilt["called_false"]
    assert spoilt["question_back"] in ("What are bats? [1]", "What are bats. [1]")
