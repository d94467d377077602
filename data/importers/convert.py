"""Writes other people's files out again as our records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..citations import with_citations
from ..errors import UserError
from ..files import check_writable, write_records
from ..records import Answer, Comparison, Record, Source
from ..runtime.progress import progress
from .answers import iter_answers_to_store
from .comparisons import iter_comparisons
from .eli5 import fact_check_questions
from .kinds import detect_kind
from .layouts import Kind
from .questions import iter_questions, mix_questions

# The kinds of record that each option can be used with.
USES: dict[str, tuple[Kind, ...]] = {
    "--system": ("answers",),
    "--fact-check": ("answers",),
    "--restore-citations": ("answers", "comparisons"),
    "--source": ("comparisons",),
    "--weight": ("questions",),
    "--count": ("questions",),
}


@dataclass(frozen=True)
class ImportOptions:
    """The options of `webgpt data import`."""

    kind: Kind | None = None
    system: str | None = None
    restore_citations: bool = False
    fact_check: bool = False
    source: Source | None = None
    weights: Sequence[float] = ()
    count: int | None = None
    seed: int = 0

    def flags(self) -> list[str]:
        values = (self.system, self.fact_check, self.restore_citations, self.source)
        return [
            flag
            for flag, value in zip(USES, (*values, self.weights, self.count), strict=True)
            if value
        ]


def convert(files: Sequence[Path], out: Path, options: ImportOptions) -> tuple[int, Kind]:
    """Says how many records it wrote, and of what kind. `out` is replaced only by a whole file."""
    for file in files:
        check_writable(out, file)
    kind = _kind(files, options)
    records: Iterable[Record]
    if kind == "questions":
        records = _questions(files, options)
    elif kind == "comparisons":
        records = _comparisons(files, options)
    elif options.fact_check:
        records, kind = fact_check_questions(_answers(files, options)), "questions"
    else:
        records = _answers(files, options)
    with progress(f"Importing {kind}", records) as bar:
        return write_records(out, bar), kind


def _kind(files: Sequence[Path], options: ImportOptions) -> Kind:
    """The one that `--as` or another option asks for, or else the files' own."""
    kind: Kind | None = options.kind
    flags = options.flags()
    if options.fact_check and kind == "questions":  # which are made from answers
        kind = "answers"
    kind = kind or next((USES[flag][0] for flag in flags if len(USES[flag]) == 1), None)
    if kind is None:
        kinds: dict[Kind, Path] = {detect_kind(file): file for file in files}
        if len(kinds) > 1:
            held = " and ".join(f"{file} holds {each}" for each, file in kinds.items())
            raise UserError(f"{held}; choose what to take with --as")
        kind = next(iter(kinds))
    if unfit := [flag for flag in flags if kind not in USES[flag]]:
        raise UserError(f"{unfit[0]} is for {' or '.join(USES[unfit[0]])}, not {kind}")
    return kind


def _questions(files: Sequence[Path], options: ImportOptions) -> Iterable[Record]:
    if not (options.weights or options.count):
        return (question for file in files for question in iter_questions(file))
    weights = options.weights or [1] * len(files)
    if len(weights) != len(files):
        raise UserError(f"give one --weight for each file: {len(files)}, not {len(weights)}")
    return mix_questions(list(zip(files, weights, strict=True)), options.count, options.seed)


def _answers(files: Sequence[Path], options: ImportOptions) -> Iterator[Answer]:
    systems: dict[str | None, None] = {}
    for file in files:
        for answer in iter_answers_to_store(file):
            systems[answer.system] = None
            if options.system in (None, answer.system):
                yield with_citations(answer) if options.restore_citations else answer
    if options.system is not None and options.system not in systems:
        names = ", ".join(name for name in systems if name) or "none"
        raise UserError(f"no answer is by {options.system!r}; the systems named are: {names}")


def _comparisons(files: Sequence[Path], options: ImportOptions) -> Iterator[Comparison]:
    for file in files:
        for pair in iter_comparisons(file):
            pair.source = options.source or pair.source
            if options.restore_citations:
                pair.answers = (with_citations(pair.answers[0]), with_citations(pair.answers[1]))
            yield pair
