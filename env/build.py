"""Building a corpus."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..data.errors import UserError
from ..data.progress import progress
from ..data.records import Page
from .corpus import INDEX, MANIFEST, is_corpus, write_corpus
from .sources import Found, Skipped, check_source, read_sources
from .web import url_key

SKIPPED = "skipped.txt"


@dataclass(frozen=True)
class BuildCounts:
    pages: int
    skipped: list[Skipped]


def build_corpus(sources: Sequence[Path], out: Path) -> BuildCounts:
    """Index the sources into `out`. A corpus already there is replaced, once this one is whole."""
    sources, out = [Path(source) for source in sources], Path(out)
    for source in sources:
        check_source(source)
    _check_replaceable(out)

    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    skipped: list[Skipped] = []
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        with progress("corpus", _usable(read_sources(sources), skipped)) as pages:
            count = write_corpus(pages, new)
        if count == 0:
            why = f" ({skipped[0].where}: {skipped[0].reason})" if skipped else ""
            raise UserError(f"{', '.join(map(str, sources))}: no pages to index{why}")
        if skipped:
            lines = "".join(f"{each.where}: {each.reason}\n" for each in skipped)
            (new / SKIPPED).write_text(lines, encoding="utf-8", errors="replace")
        if out.exists():
            out.rename(old)
        new.rename(out)
    return BuildCounts(count, skipped)


def _check_replaceable(out: Path) -> None:
    """Nothing but a corpus's own files is ever deleted."""
    names = (
        {path.name for path in out.iterdir() if path.name != ".DS_Store"} if out.is_dir() else ()
    )
    if (names or out.is_file()) and not is_corpus(out):
        raise UserError(f"{out}: exists and is not a corpus; choose another --out")
    for name in sorted(set(names) - {INDEX, MANIFEST, SKIPPED}):
        raise UserError(f"{out / name}: no part of the corpus; move it, or choose another --out")


def _usable(found: Iterable[Found], skipped: list[Skipped]) -> Iterator[Page]:
    keys: set[str] = set()
    for item in found:
        if isinstance(item, Skipped):
            skipped.append(item)
            continue
        where, page = item
        if not page.text.strip():
            skipped.append(Skipped(where, "This page has no text."))
        elif url_key(page.url) in keys:
            skipped.append(Skipped(where, f"An earlier page has the URL {page.url}"))
        else:
            keys.add(url_key(page.url))
            yield page
