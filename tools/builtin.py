"""The built-in tools. Toolformer's five have that paper's names and outputs.

A model loads at its tool's first call, so the other tools start without torch.
"""

import datetime
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ..data.errors import UserError
from ..data.records import BrowserSettings, Page, SearchResult
from ..env.commands.paper import MAX_QUERY_CHARS
from ..env.document import shorten
from ..env.offline.corpus import Corpus
from ..env.offline.semantic import SemanticCorpus
from ..env.reserved import one_line
from ..env.web import PageError, Web, is_blocked
from ..env.webs import open_web
from .arithmetic import evaluate, two_decimals
from .browsing import browser_tool
from .sandbox import python_interpreter
from .settings import ToolSettings
from .tool import Tool, ToolError, tool

if TYPE_CHECKING:
    from .text_models import Reader, Translator

DEFAULTS = ToolSettings()
SPARE_RESULTS = 3  # to take the place of blocked ones


def calculator() -> Tool:
    def calculate(expression: str) -> str:
        """Works out arithmetic with + - * / and parentheses, to two decimals.

        Args:
            expression: The arithmetic, such as (3 + 4) * 2.
        """
        return two_decimals(evaluate(expression))

    return tool(calculate, name="Calculator", read_only=True)


def calendar(date: datetime.date | None = None) -> Tool:
    def today() -> str:
        """Gives today's date. It takes no input."""
        day = date or datetime.date.today()
        return f"Today is {day:%A}, {day:%B} {day.day}, {day.year}."

    return tool(today, name="Calendar", read_only=True)


def wiki_search(web: Web, settings: ToolSettings = DEFAULTS) -> Tool:
    def search(query: str) -> str:
        """Looks up a term, and gives a passage from the page that matches it best.

        Args:
            query: A few words to search for.
        """
        return _listed(_search(web, query, settings.results), settings)

    return tool(search, name="WikiSearch", read_only=True)


def semantic_search(web: Web, settings: ToolSettings = DEFAULTS) -> Tool:
    @cache
    def by_meaning() -> Web:
        corpus = web.corpus if isinstance(web, SemanticCorpus) else web
        if not isinstance(corpus, Corpus):
            raise UserError("SemanticSearch needs a --corpus that `webgpt corpus build` made")
        return SemanticCorpus(corpus, settings.embedding_model)

    def search(query: str) -> str:
        """Finds the passage of the user's documents that is closest in meaning to a query.

        Args:
            query: A question, or a description of what to find.
        """
        return _listed(_search(by_meaning(), query, settings.results), settings)

    return tool(search, name="SemanticSearch", read_only=True)


def question_answering(web: Web, settings: ToolSettings = DEFAULTS) -> Tool:
    @cache
    def reader() -> "Reader":
        from .text_models import Reader

        return Reader(settings.qa_model)

    def answer(question: str) -> str:
        """Answers a simple question of fact in a few words.

        Args:
            question: One whole question.
        """
        passages = [one_line(each.snippet) for each in _search(web, question, settings.qa_passages)]
        if found := one_line(reader().answer(question, passages)):
            return found
        raise ToolError("No answer was found.")

    return tool(answer, name="QA", read_only=True)


def machine_translation(settings: ToolSettings = DEFAULTS) -> Tool:
    @cache
    def translator() -> "Translator":
        from .text_models import Translator

        return Translator(settings.mt_model, settings.mt_source)

    def translate(text: str) -> str:
        """Translates a phrase or a few sentences into English.

        Args:
            text: The text, in any language.
        """
        if not text.strip():
            raise ToolError("There is nothing to translate.")
        if english := one_line(translator().translate(text)):
            return english
        raise ToolError("The text could not be translated.")

    return tool(translate, name="MT", read_only=True)


_NEED_NO_CORPUS: dict[str, Callable[[ToolSettings], Tool]] = {
    "Calculator": lambda settings: calculator(),
    "Calendar": lambda settings: calendar(settings.date),
    "MT": machine_translation,
    "Python": python_interpreter,
}
_NEED_A_CORPUS: dict[str, Callable[[Web, ToolSettings], Tool]] = {
    "WikiSearch": wiki_search,
    "QA": question_answering,
    "SemanticSearch": semantic_search,
    "Browser": lambda web, settings: browser_tool(web),
}
BUILTIN_NAMES = (*_NEED_NO_CORPUS, *_NEED_A_CORPUS)


def builtin_name(name: str) -> str | None:
    """The proper spelling of a built-in tool's name, which a user may give in any case."""
    return next((each for each in BUILTIN_NAMES if each.lower() == name.lower()), None)


def builtin_tools(names: Sequence[str], settings: ToolSettings = DEFAULTS) -> list[Tool]:
    @cache
    def web() -> Web:
        if settings.corpus is None:
            needy = next(name for name in map(builtin_name, names) if name in _NEED_A_CORPUS)
            raise UserError(f"{needy} needs something to search: give --corpus CORPUS")
        return open_web(settings.corpus)

    return _make(names, settings, web)


def described_tools(names: Sequence[str]) -> list[Tool]:
    """For showing names and schemas only: they have nothing to search."""
    return _make(names, DEFAULTS, _NoWeb)


class _NoWeb:
    def search(self, query: str, count: int) -> list[SearchResult]:
        return []

    def fetch(self, url: str) -> Page:
        raise PageError("There is no corpus.")


def _make(names: Sequence[str], settings: ToolSettings, web: Callable[[], Web]) -> list[Tool]:
    tools = []
    for name in dict.fromkeys(builtin_name(each) or each for each in names):
        if name in _NEED_NO_CORPUS:
            tools.append(_NEED_NO_CORPUS[name](settings))
        elif name in _NEED_A_CORPUS:
            tools.append(_NEED_A_CORPUS[name](web(), settings))
        else:
            raise UserError(f"no built-in tool is named {name}; choose {', '.join(BUILTIN_NAMES)}")
    return tools


def _search(web: Web, query: str, count: int) -> list[SearchResult]:
    query = one_line(query)[:MAX_QUERY_CHARS]
    if not query:
        raise ToolError("There is nothing to search for.")
    blocked = BrowserSettings().blocked_domains
    found = [r for r in web.search(query, count + SPARE_RESULTS) if not is_blocked(r.url, blocked)]
    if not found:
        raise ToolError("Nothing was found.")
    return found[:count]


def _listed(results: Sequence[SearchResult], settings: ToolSettings) -> str:
    return "\n".join(
        f"{one_line(each.title)} > {shorten(one_line(each.snippet), settings.snippet_chars)}"
        for each in results
    )
