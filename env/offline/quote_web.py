"""An offline web rebuilt from quotes, for data that kept its quotes but not its pages."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

from ...data.errors import UserError
from ...data.importers import detect_kind, iter_answers, iter_comparisons
from ...data.records import Link, Page, Reference
from ...data.runtime.progress import progress
from ...data.text import words
from ..reserved import one_line
from ..web import domain
from .corpus import write_corpus

UNKNOWN_SITE = "unknown.invalid"
NEIGHBOURS = 3  # links to other pages of the same site


def rebuilt_url(quote: Reference) -> str:
    """The quote's own site, but a path that cannot be taken for the real page's."""
    title = one_line(quote.title)
    name = "-".join(words(title))[:60]
    digest = hashlib.sha256((title or quote.extract).encode(errors="replace")).hexdigest()[:8]
    return f"https://{domain(quote.url or '') or UNKNOWN_SITE}/rebuilt-page/{name}-{digest}"


def read_quotes(path: Path) -> Iterator[Reference]:
    """Those of every answer in a file of answers or comparisons."""
    if detect_kind(path) == "comparisons":
        answers = (answer for pair in iter_comparisons(path) for answer in pair.answers)
    else:
        answers = iter_answers(path)
    return (quote for answer in answers for quote in answer.references)


def build_quote_web(quotes: Iterable[Reference], folder: Path, page_chars: int, seed: int) -> int:
    """A corpus with a page for each title, at least `page_chars` long. Counts the pages.

    A page that held only its quotes would teach a model to quote whole pages, so they are set
    among other pages' quotes. Search finds a page by its own text alone.
    """
    titles: dict[str, str] = {}
    extracts: dict[str, list[str]] = defaultdict(list)
    for quote in quotes:
        if quote.extract.strip():
            url = rebuilt_url(quote)
            titles[url] = one_line(quote.title) or domain(url)
            extracts[url].append(re.sub(r"\s*\n\s*", "\n", quote.extract.strip()))
    if not extracts:
        raise UserError("the answers have no quotes to build a web from")
    own = {url: _longest(texts) for url, texts in sorted(extracts.items())}
    with progress("corpus", _pages(own, titles, page_chars, seed), total=len(own)) as pages:
        return write_corpus(pages, folder, lambda page: "\n".join(own[page.url]))


def _longest(extracts: list[str]) -> list[str]:
    """Without those that are part of another."""
    kept: list[str] = []
    for extract in sorted(set(extracts), key=lambda each: (-len(each), each)):
        if not any(extract in longer for longer in kept):
            kept.append(extract)
    return kept


def _pages(
    own: dict[str, list[str]], titles: dict[str, str], page_chars: int, seed: int
) -> Iterator[Page]:
    urls, sites = list(own), defaultdict(list)
    for url in urls:
        sites[domain(url)].append(url)
    for url in urls:
        random, paragraphs = Random(f"{seed} {url}"), list(own[url])
        # A paragraph has a dozen characters at the very least.
        for other in random.sample(urls, min(len(urls), page_chars // 12)):
            if sum(map(len, paragraphs)) >= page_chars:
                break
            if other != url:
                paragraphs.append(random.choice(own[other]))
        random.shuffle(paragraphs)
        site = sites[domain(url)]
        nearby = [each for each in random.sample(site, min(len(site), NEIGHBOURS)) if each != url]
        yield _page(url, "\n\n".join(paragraphs), nearby, titles)


def _page(url: str, text: str, nearby: list[str], titles: dict[str, str]) -> Page:
    links = []
    text += "\n\nMore on this site:" if nearby else ""
    for other in nearby:
        text += "\n"
        links.append(Link(url=other, start=len(text), end=len(text) + len(titles[other])))
        text += titles[other]
    return Page(url=url, title=titles[url], text=text, links=links)
