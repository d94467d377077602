"""How fast a corpus builds, and how fast the browser searches and reads it.

    python benchmarks/corpus.py SOURCE --questions FILE [--scale 10] [--work FOLDER]

Each question is asked once, and only pages that no earlier question opened are timed. With
`--scale`, the corpus is that many copies of SOURCE's pages, each with a mark in every line so that
no cache serves one copy from another; its vocabulary does not grow as a real corpus's would. The
exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import median

import psutil

from webgpt.data import read_questions
from webgpt.env import Browser, open_web
from webgpt.env.offline.found import Made
from webgpt.env.offline.sources import read_sources
from webgpt.env.offline.workers import Workers

BUILD_SECONDS, STEP_MS, SCALED_STEP_MS, MEMORY_MB = 120, 10, 30, 1000


def write_copies(source: Path, scale: int, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, Workers() as workers, out.open("w") as file:
        done = workers.run(read_sources([source], Path(scratch), workers))
        for page in (each.page for each in done if isinstance(each, Made)):
            lines = page.text.split("\n")
            for copy in range(scale):
                text = "\n".join(line and f"{line} ~{copy}" for line in lines)
                row = {"url": f"{page.url}?copy={copy}", "title": page.title, "text": text}
                file.write(json.dumps(row) + "\n")


def watch(*arguments: str | Path | int) -> tuple[float, float, float, int]:
    """Runs Python. Gives wall and CPU seconds, the peak MB of all its processes, and its status."""
    start, before, peak = time.perf_counter(), os.times(), 0
    child = psutil.Popen([sys.executable, *map(str, arguments)])
    while child.poll() is None:
        with suppress(psutil.Error):
            family = [child, *child.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.2)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return time.perf_counter() - start, cpu, peak / 1e6, child.returncode


def browse(corpus: Path, questions: list[str], limit_ms: float) -> bool:
    web, opened, random = open_web(corpus), set(), Random(0)
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def step(name: str, command: str) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        browser.step(command)
        browser.observation()
        times[name].append((time.perf_counter() - wall, time.process_time() - cpu))

    for question in questions:
        browser = Browser(question, web)
        step("search", f"Search {question}")
        urls = [link.url for link in browser.view.document.links]
        if not (new := [url for url in urls if url not in opened]):
            continue
        opened.add(new[0])
        step("click", f"Clicked on link {urls.index(new[0])}")
        step("scroll", "Scrolled down 1")
        if sentences := browser.choices().quotable:
            # A page is prepared for matching by whichever of these comes first.
            name, command = random.choice([("quote", "Quote: "), ("find", "Find in page: ")])
            step(name, command + random.choice(sentences))

    print(f"{'step':8}{'count':>7}{'median ms':>11}{'95th ms':>9}{'median CPU ms':>15}")
    medians = []
    for name, pairs in times.items():
        wall, cpu = (sorted(1000 * each for each in column) for column in zip(*pairs, strict=True))
        slow = wall[int(0.95 * len(wall))]
        print(f"{name:8}{len(wall):7}{median(wall):11.2f}{slow:9.2f}{median(cpu):15.2f}")
        medians.append(median(wall))
    return max(medians) < limit_ms


def main() -> bool:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("--questions", type=Path, required=True)
    parser.add_argument("--limit", type=int, default=1000, help="questions to ask")
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--work", type=Path, help="where to build; by default a temporary folder")
    parser.add_argument("--built", action="store_true", help="SOURCE is a corpus or a ZIM file")
    options = parser.parse_args()

    if options.built:
        questions = sorted({each.question for each in read_questions(options.questions)})
        Random(0).shuffle(questions)
        limit_ms = STEP_MS if options.scale == 1 else SCALED_STEP_MS
        return browse(options.source, questions[: options.limit], limit_ms)

    with tempfile.TemporaryDirectory() as scratch:
        work, source = options.work or Path(scratch), options.source
        if options.scale > 1:
            write_copies(source, options.scale, source := Path(scratch, "copies.jsonl"))
        command = "from webgpt.cli.main import main; main()"
        corpus = work / "corpus"
        wall, cpu, peak, failed = watch("-c", command, "corpus", "build", source, "--out", corpus)
        if failed:
            return False
        size = sum(path.stat().st_size for path in corpus.rglob("*")) / 1e6
        print(
            f"build: {wall:.1f} s, {cpu:.1f} s of CPU, {peak:.0f} MB at most, {size:.0f} MB on disk"
        )
        sys.stdout.flush()
        # In a process of its own, so that its memory is the browser's alone.
        asked = "--questions", options.questions, "--limit", options.limit, "--scale", options.scale
        _, _, browsing_peak, slow = watch(__file__, corpus, "--built", *asked)
        print(f"browsing: {browsing_peak:.0f} MB at most")
    return (
        not slow and max(peak, browsing_peak) < MEMORY_MB and wall <= BUILD_SECONDS * options.scale
    )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
