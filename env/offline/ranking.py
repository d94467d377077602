"""Search that ranks by meaning: a cross-encoder reads the passages of another search's results."""

from collections.abc import Sequence
from functools import partial

from ...data.records import BrowserSettings, Page, SearchResult
from ..live.background import in_background
from ..live.web import LiveWeb
from ..reserved import safe_page, swap_reserved
from ..web import PageError, Web, is_blocked
from .corpus import Corpus
from .lists import states
from .passages import Passage, passages, shortlist
from .reranker import Reranker, load_reranker
from .semantic import SemanticCorpus
from .terms import query_terms
from .without import Without

CORPUS_CANDIDATES = 16
OTHER_CANDIDATES = 8  # each of these has to be downloaded, or parsed from HTML
SHORTLIST = 32  # passages that the cross-encoder reads for one search
ON_TOPIC = 2.0  # for a page whose whole title is in the query, over one that mentions it in passing
NOT_PROSE = 5.0  # off the score of a heading or a caption, which echoes a query and says nothing


class RankedWeb:
    """A `Web` whose results are ordered by their best passage, which is also their snippet."""

    is_ranked = True

    def __init__(self, web: Web, settings: BrowserSettings) -> None:
        self._web, self._settings = web, settings
        self._whole = web.web if isinstance(web, Without) else web  # its kind decides the search

    def search(self, query: str, count: int) -> list[SearchResult]:
        assert self._settings.reranker
        query = swap_reserved(query)
        by_words, by_meaning = self._candidates(query, count)
        results = list({each.url: each for each in (*by_words, *by_meaning)}.values())
        pages = dict(zip((each.url for each in results), self._read(results), strict=True))
        chosen = shortlist(query, list(pages.values()), SHORTLIST)
        # What was found by meaning may share no word with the query.
        chosen += [each for result in by_meaning for each in _at_snippet(result, pages[result.url])]
        best: dict[str, Passage] = {}
        for _, passage in rank(load_reranker(self._settings.reranker), query, chosen):
            best.setdefault(passage.url, passage)
        found = [SearchResult(url=url, title=p.title, snippet=p.text) for url, p in best.items()]
        for result in results:
            if result.url not in best and len(found) < count:
                own = shortlist(query, [pages[result.url]], 1)
                found.append(result.model_copy(update={"snippet": own[0].text if own else ""}))
        return found[:count]

    def fetch(self, url: str) -> Page:
        return self._web.fetch(url)

    def _candidates(self, query: str, count: int) -> tuple[list[SearchResult], list[SearchResult]]:
        web, by_meaning = self._whole, []
        if isinstance(web, SemanticCorpus):
            by_meaning = Without(web, self._is_left_out).search(query, OTHER_CANDIDATES)
            web = web.corpus
        wanted = CORPUS_CANDIDATES if isinstance(web, Corpus) else OTHER_CANDIDATES
        return Without(web, self._is_left_out).search(query, max(count, wanted)), by_meaning

    def _is_left_out(self, url: str, title: str) -> bool:
        is_hidden = isinstance(self._web, Without) and self._web.is_hidden(url, title)
        return is_hidden or is_blocked(url, self._settings.blocked_domains)

    def _read(self, results: list[SearchResult]) -> list[list[Passage]]:
        if not isinstance(self._whole, LiveWeb):
            return list(map(self._passages, results))
        downloads = [in_background(partial(self._passages, each)) for each in results]
        return [each.result() for each in downloads]

    def _passages(self, result: SearchResult) -> list[Passage]:
        """A page that does not open has only its snippet to stand on."""
        page = Page(url=result.url, title=result.title, text=result.snippet)
        try:
            fetched = self._web.fetch(result.url)
            if not is_blocked(fetched.url, self._settings.blocked_domains):  # after a redirect
                page = fetched.model_copy(update={"url": result.url, "title": result.title})
        except PageError:
            pass
        return passages(safe_page(page), self._settings.snippet_chars)


def ranked(web: Web, settings: BrowserSettings) -> Web:
    """`web` as those settings search it. A record of ranked results is not ranked again."""
    is_ranked = getattr(web, "is_ranked", False)
    return RankedWeb(web, settings) if settings.reranker and not is_ranked else web


def rank(reranker: Reranker, query: str, found: Sequence[Passage]) -> list[tuple[float, Passage]]:
    """Each passage with its score, best first."""
    asked = set(query_terms(query))

    def prior(passage: Passage) -> float:
        title = query_terms(passage.title)
        tells = states(passage.text) and not asked.issuperset(query_terms(passage.text))
        named = len(asked.intersection(title)) / max(len(title), 1)
        return ON_TOPIC * named**2 - NOT_PROSE * (not tells)

    scores = reranker.score(query, [each.titled for each in found])
    scored = [(score + prior(each), each) for score, each in zip(scores, found, strict=True)]
    return sorted(scored, key=lambda pair: -pair[0])


def _at_snippet(result: SearchResult, page: list[Passage]) -> list[Passage]:
    snippet = swap_reserved(result.snippet)
    opening = snippet[:50].partition("\n")[0]  # the match may start inside a passage
    return [each for each in page if each.text in snippet or opening in each.text][:2]
