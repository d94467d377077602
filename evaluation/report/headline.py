"""The sentence that opens a page: which system is best, and how sure that is."""

from collections.abc import Callable, Mapping, Sequence

from ..metrics import difference, known, mean

ByQuestion = Mapping[str, Sequence[float | None]]  # for each system, in one order of questions


def headline(
    metric: str,
    label: str,
    values: ByQuestion,
    name: Callable[[str], str] = str,
    are_rivals: Callable[[str, str], bool] = str.__ne__,
) -> str:
    """Empty unless two systems have the metric. The best is held against its nearest rival."""
    means = {system: mean(each) or 0.0 for system, each in values.items() if known(each)}
    best, *others = sorted(means, key=lambda system: -means[system]) or [""]
    if not (rival := next((each for each in others if are_rivals(best, each)), None)):
        return ""
    first, second = name(best), name(rival)
    if not (gap := difference(metric, values[best], values[rival])):
        return f"{first} and {second} share no question, so they cannot be ranked."
    over = f"{gap['n']} question{'s' * (gap['n'] != 1)}"
    if means[best] == means[rival]:
        return f"{first} and {second} are level on {label}, at {means[best]:.2f} over {over}."
    lead = f"{gap['value']:+.2f}, 95% interval {gap['low']:+.2f} to {gap['high']:+.2f}"
    top = f"{first} is best on {label}, at {means[best]:.2f}"
    if gap["n"] > 1 and gap["low"] > 0:
        return f"{top}, and its lead over {second} is clear on {over} ({lead})."
    return f"{top}, but {over} cannot tell it from {second} ({lead})."
