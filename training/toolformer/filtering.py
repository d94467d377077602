"""Keeping the calls whose results help to predict the text (the paper's "Filtering API Calls").

    L(z) = − Σ_t w_t · log p(x_{i+t} | z, x_1 … x_{i+t−1})
    L⁺   = L(the call with its result)
    L⁻   = min(L(nothing), L(the call without a result))

A call is kept if L⁻ − L⁺ ≥ τ_f. The call z goes in front of the whole text, not at its position i,
because the model has not yet seen calls inside a text.
"""

from collections.abc import Sequence

from ...policy.engine.tree import TokenTree
from ...policy.model import Policy
from ...tools.inline import write_call
from .reading import Words, log_probs_at
from .records import Call, Losses

_UNSCALED = [1 - 0.2 * t for t in range(5)]  # max(0, 1 − 0.2 t) is 0 from the sixth token on
WEIGHTS = [weight / sum(_UNSCALED) for weight in _UNSCALED]

Query = tuple[str, str, int]  # the prefix z, the text, and the character offset of position i


def weighted_loss(log_probs: Sequence[float]) -> float:
    """Of the tokens from the call's position on. Near the text's end, there are fewer terms."""
    return -sum(weight * each for weight, each in zip(WEIGHTS, log_probs, strict=False))


def prefix_losses(policy: Policy, queries: Sequence[Query]) -> list[float]:
    """L(z) for each query. One reading of a prefix and a text serves all of its positions."""
    words = {text: Words.of(policy, text) for text in {text for _, text, _ in queries}}
    windows: dict[tuple[str, str], dict[int, range]] = {}
    for prefix, text, offset in queries:
        first = words[text].positions[offset]
        last = min(first + len(WEIGHTS), len(words[text].tokens))
        windows.setdefault((prefix, text), {})[offset] = range(first, last)

    wanted, scored = [], []
    for (prefix, text), by_offset in windows.items():
        indexes = sorted(set[int]().union(*by_offset.values()))
        tree = TokenTree(policy.encode_prompt(f"{prefix} {words[text].first}".lstrip()))
        slots = tree.predictors(words[text].tokens[: indexes[-1] + 1])
        wanted.append((tree, [slots[index] for index in indexes]))
        scored.append(indexes)

    losses: dict[Query, float] = {}
    readings = zip(windows.items(), scored, log_probs_at(policy, wanted), strict=True)
    for ((prefix, text), by_offset), indexes, rows in readings:
        targets = [words[text].tokens[index] for index in indexes]
        log_probs = dict(zip(indexes, rows[range(len(targets)), targets].tolist(), strict=True))
        for offset, window in by_offset.items():
            losses[prefix, text, offset] = weighted_loss([log_probs[index] for index in window])
    return [losses[query] for query in queries]


def filter_calls(policy: Policy, calls: Sequence[tuple[str, Call]], min_gain: float) -> None:
    """Sets `losses` and `kept` on calls, each with its text. No loss is measured twice."""
    new = [(text, call) for text, call in calls if not call.losses]
    with_result = prefix_losses(policy, [(str(call), text, call.offset) for text, call in new])
    without_call = prefix_losses(policy, [("", text, call.offset) for text, call in new])
    for (_, call), plus, minus in zip(new, with_result, without_call, strict=True):
        call.losses = Losses(with_result=plus, without_call=minus)

    # The second baseline can only lower the gain, so a call that fails already is spared it.
    hopeful = [
        (call.losses, (write_call(call.tool, call.input, ""), text, call.offset))
        for text, call in calls
        if call.losses and call.losses.without_result is None and call.gain >= min_gain
    ]
    without_result = prefix_losses(policy, [query for _, query in hopeful])
    for (losses, _), loss in zip(hopeful, without_result, strict=True):
        losses.without_result = loss

    for _, call in calls:
        call.kept = call.gain >= min_gain
