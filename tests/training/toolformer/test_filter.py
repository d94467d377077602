import math

import pytest
import torch

from webgpt.training.toolformer import filtering
from webgpt.training.toolformer.filtering import WEIGHTS, filter_calls, weighted_loss
from webgpt.training.toolformer.records import Call

TEXT = "Ann had 12 pears and ate 5, so she has 7 pears left for all of her friends."


def call_before(words, result="7"):
    return Call(tool="Calculator", input="12 - 5", offset=TEXT.index(words), result=result)


def test_the_weights_are_the_papers():
    assert pytest.approx([1 / 3, 4 / 15, 1 / 5, 2 / 15, 1 / 15]) == WEIGHTS


def test_only_five_tokens_count_and_the_end_of_a_text_is_not_reweighted():
    halvings = [math.log(2**-n) for n in (1, 2, 3, 4, 5, 60, 70)]
    # (5·1 + 4·2 + 3·3 + 2·4 + 1·5) / 15 = 35 / 15 bits
    assert weighted_loss(halvings) == pytest.approx(1.617343, abs=1e-6)
    assert weighted_loss(halvings[:2]) == pytest.approx(0.600728, abs=1e-6)  # 13 / 15 bits


def test_the_three_losses_match_whole_passes_of_a_plain_model(policy, plain_model):
    def expected(prefix, offset):
        tokens = policy.tokenizer.encode(prefix + TEXT)
        i = len(policy.tokenizer.encode(prefix + TEXT[:offset]))
        log_probs = plain_model(torch.tensor([tokens])).logits[0].log_softmax(-1)
        terms = [
            max(0, 1 - 0.2 * (j - i)) / 3 * log_probs[j - 1, tokens[j]].item()
            for j in range(i, len(tokens))
        ]
        return -sum(terms)

    # The second word, two places whose windows overlap, and the last word.
    calls = [call_before(words) for words in (" had", " has", " 7", " friends")]
    filter_calls(policy, [(TEXT, call) for call in calls], min_gain=-100)
    for call in calls:
        assert call.losses.model_dump() == pytest.approx(
            {
                "with_result": expected("[Calculator(12 - 5) → 7] ", call.offset),
                "without_result": expected("[Calculator(12 - 5) →] ", call.offset),
                "without_call": expected("", call.offset),
            },
            abs=1e-4,
        )
        assert len({round(loss, 3) for loss in call.losses.model_dump().values()}) == 3


@pytest.mark.parametrize(
    ("with_result", "without_result", "without_call", "kept"),
    [
        (1, 3, 3, True),
        (1, 2, 3, True),  # just at the threshold
        (1, 1.5, 3, False),  # the call's input helps, but its result adds little
        (1, 3, 1.5, False),  # the text needs no help
    ],
)
def test_a_call_must_beat_both_baselines(
    monkeypatch, with_result, without_result, without_call, kept
):
    losses = {
        "[Calculator(12 - 5) → 7]": with_result,
        "[Calculator(12 - 5) →]": without_result,
        "": without_call,
    }
    monkeypatch.setattr(filtering, "prefix_losses", lambda _, asked: [losses[q[0]] for q in asked])
    call = call_before(" 7")
    filter_calls(None, [(TEXT, call)], min_gain=1)
    assert call.kept == kept
