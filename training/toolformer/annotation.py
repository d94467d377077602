"""From plain texts to texts with calls: choose positions, sample, execute, filter, merge."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ...data.errors import UserError
from ...data.runtime.progress import note, progress
from ...policy.engine.tree import TokenTree
from ...policy.model import Policy
from ...policy.remote.journal import Journal, digest
from ...tools.builtin import calendar
from ...tools.inline import run_call
from ...tools.tool import ToolError
from ...tools.toolbox import Toolbox
from .filtering import filter_calls
from .heuristics import HEURISTICS, looks_ahead
from .prompting import annotation_prompt
from .records import AnnotatedText, Call, Text, Trial
from .sampling import choose_positions, parse_call, read_few_shot, sample_calls
from .settings import ToolformerSettings


def select_texts(tool: str, texts: Iterable[Text], heuristics: bool) -> list[Text]:
    # A text without a date would be paired with the day of the run, which says nothing about it.
    suits = HEURISTICS.get(tool) if heuristics or tool == "Calendar" else None
    return [text for text in texts if not suits or suits(text)]


def execute_calls(toolbox: Toolbox, calls: Iterable[Call], date: datetime.date | None) -> None:
    """Sets each call's `result` or `error`. An outage is neither: it stops the run."""

    @cache
    def outcome(tool: str, written_input: str) -> tuple[str | None, str | None]:
        box = Toolbox([calendar(date)]) if tool == "Calendar" else toolbox
        try:
            result = run_call(box, tool, written_input)
        except ToolError as error:
            return None, str(error)
        return (result, None) if result.strip() else (None, "The result is empty.")

    for call in calls:
        call.result, call.error = outcome(call.tool, call.input)


def try_tool(
    policy: Policy,
    toolbox: Toolbox,
    tool: str,
    few_shot: str,
    shared: TokenTree,
    texts: Sequence[Text],
    settings: ToolformerSettings,
) -> list[Trial]:
    """The paper's steps, for one tool and one batch of texts."""
    limits, annotation = settings.thresholds(tool), settings.annotation
    plain = [each.text for each in texts]
    chosen = choose_positions(
        policy, tool, few_shot, shared, plain, limits, annotation, settings.seed
    )
    sample_calls(policy, [each for own in chosen for each in own], limits.samples, annotation)

    trials, to_filter = [], []
    for text, positions in zip(texts, chosen, strict=True):
        trial = Trial(tool=tool, text=text.text, positions=len(positions))
        for position in positions:
            inputs = [parse_call(tool, sample) for sample in position.samples.elements()]
            parsed = [each for each in inputs if each is not None]
            trial.sampled, trial.parsed = trial.sampled + len(inputs), trial.parsed + len(parsed)
            calls = (Call(tool=tool, input=each, offset=position.offset) for each in set(parsed))
            trial.calls += sorted(calls, key=lambda call: call.input)
        execute_calls(toolbox, trial.calls, text.date)
        ran = [call for call in trial.calls if call.result is not None]
        to_filter += [(text.text, call) for call in ran if not looks_ahead(call, text.text)]
        trials.append(trial)
    filter_calls(policy, to_filter, limits.min_gain)
    return trials


def annotate_with(
    load_policy: Callable[[], Policy],
    toolbox: Toolbox,
    tool: str,
    few_shot: str,
    texts: Sequence[Text],
    settings: ToolformerSettings,
    journal_path: Path,
    setup: Any,
) -> list[Trial]:
    """One trial for each text. Every batch is saved, and what is saved is not done again."""
    limits, size = settings.thresholds(tool), settings.annotation.batch_size
    # What is left out here does not change the calls that are sampled for a given text.
    sampling = limits.model_dump(exclude={"min_gain"})
    sampling |= settings.annotation.model_dump(exclude={"batch_size", "heuristics", "max_chars"})
    journal = Journal(journal_path, Trial, [setup, tool, few_shot, sampling, settings.seed])
    by_key = {digest(text): text for text in texts}
    if left := journal.missing(by_key):
        policy = load_policy()
        left = _fitting(policy, few_shot, {key: by_key[key] for key in left}, settings)
        shared = read_few_shot(policy, few_shot)
        for keys in _batches(tool, left, size):
            batch = [by_key[key] for key in keys]
            trials = try_tool(policy, toolbox, tool, few_shot, shared, batch, settings)
            for key, trial in zip(keys, trials, strict=True):
                journal.add(key, trial)

    done = {key: journal.done[key] for key in by_key if key in journal.done}
    judged_otherwise = [  # under another min_gain
        key
        for key, trial in done.items()
        if any(call.kept != (call.gain >= limits.min_gain) for call in trial.calls)
    ]
    for keys in _batches(f"{tool}, filtering again", judged_otherwise, size):
        calls = [(done[key].text, call) for key in keys for call in done[key].calls if call.losses]
        filter_calls(load_policy(), calls, limits.min_gain)
        for key in keys:
            journal.add(key, done[key])
    return list(done.values())


def _batches(label: str, keys: list[str], size: int) -> Iterator[list[str]]:
    with progress(label, total=len(keys)) as bar:
        for start in range(0, len(keys), size):
            yield (batch := keys[start : start + size])
            bar.update(len(batch))


def _fitting(
    policy: Policy, few_shot: str, texts: dict[str, Text], settings: ToolformerSettings
) -> list[str]:
    """The keys of the texts that the model can read twice over, after the examples."""
    room = policy.context - settings.annotation.max_call_tokens - 1
    if len(policy.codec.encode(few_shot)) >= room:
        raise UserError(f"the few-shot prompt fills the model's {policy.context} tokens of context")
    fitting = [
        key
        for key, each in texts.items()
        if len(policy.codec.encode(f"{annotation_prompt(few_shot, each.text)} {each.text}")) < room
    ]
    if too_long := len(texts) - len(fitting):
        note(f"left out {too_long} text(s) too long for the model; lower annotation.max_chars")
    return fitting


def merge_calls(trials: Iterable[Trial]) -> list[AnnotatedText]:
    """Every tool's kept calls, written into their texts. A text that kept none is dropped.

    Where several were kept at one position, the one that helps most stands there.
    """
    best: dict[str, dict[int, Call]] = {}
    for trial in trials:
        for call in (each for each in trial.calls if each.kept):
            by_offset = best.setdefault(trial.text, {})
            if call.offset not in by_offset or call.gain > by_offset[call.offset].gain:
                by_offset[call.offset] = call
    merged = []
    for text, by_offset in best.items():
        calls = [by_offset[offset] for offset in sorted(by_offset)]
        merged.append(AnnotatedText(text=text, annotated=insert_calls(text, calls), calls=calls))
    return merged


def insert_calls(text: str, calls: Iterable[Call]) -> str:
    for call in sorted(calls, key=lambda call: -call.offset):
        text = f"{text[: call.offset]} {call}{text[call.offset :]}"
    return text
