"""Questions for a visitor to begin with. None has been tried, so any may be declined."""

import re
from itertools import islice

from ...data.files import read_records
from ...data.records import Page, Question
from ...env.offline.corpus import Corpus
from ...env.offline.semantic import SemanticCorpus
from ...env.offline.terms import stems
from ...env.web import Web
from ...training.pipeline.paths import RunPaths

EXAMPLES = 4
MAX_CHARS = 100  # of a question on a button
PAGES_READ = 500  # so that a large corpus starts as quickly as a small one
LEAD_CHARS = 2000
_DEFINITION = re.compile(r"^ *(The |An? )?([\w' -]{1,40}?) (is|are) ", re.MULTILINE)


def from_run(run: RunPaths) -> list[str]:
    """Validation questions: the run did not train on them, and its test questions stay unseen."""
    path = run.split("validation")
    rows = read_records(path, Question) if path.is_file() else []
    return _spread([row.question for row in rows if not row.choices])


def from_titles(web: Web) -> list[str]:
    """Only a corpus folder can list its pages."""
    corpus = web.corpus if isinstance(web, SemanticCorpus) else web
    pages = list(islice(corpus.pages(), PAGES_READ)) if isinstance(corpus, Corpus) else []
    asked = _spread([question for page in pages if (question := _answered_by(page))])
    return asked or _spread([f"Tell me about {page.title}." for page in pages if page.title])


def _answered_by(page: Page) -> str | None:
    """Its title, if that asks. Else its own definition of the title lends the grammar."""
    if page.title.endswith("?"):
        return page.title
    title = stems(page.title.removeprefix("The "))
    for article, subject, verb in _DEFINITION.findall(page.text[:LEAD_CHARS]):
        if title and stems(subject) == title:
            spelt = max(subject, subject.lower(), key=page.text.count)  # a name keeps its capitals
            return f"What {verb} {article.lower()}{spelt}?"
    return None


def _spread(questions: list[str]) -> list[str]:
    """From all over the list, whose neighbours are often about one thing."""
    short = [each for each in dict.fromkeys(questions) if len(each) <= MAX_CHARS]
    count = min(EXAMPLES, len(short))
    return [short[(2 * at + 1) * len(short) // (2 * count)] for at in range(count)]
