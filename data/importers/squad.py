"""SQuAD JSON (1.1 or 2.0) as pages to browse and questions to answer."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import AfterValidator, BaseModel

from ..errors import UserError
from ..files import open_bytes, read_json, validate
from ..records import Page, Question, Reference
from ..text import cite, sentence_spans, whole_characters

_Text = Annotated[str, AfterValidator(whole_characters)]


class _Span(BaseModel):
    text: _Text
    answer_start: int = 0


class _Item(BaseModel):
    question: _Text
    answers: list[_Span] = []
    is_impossible: bool = False


class _Paragraph(BaseModel):
    context: _Text
    qas: list[_Item] = []


class _Article(BaseModel):
    title: _Text = "Untitled"
    paragraphs: list[_Paragraph]


class _File(BaseModel):
    data: list[_Article]


def is_squad(path: Path) -> bool:
    """Judged from the start of the file, which may be large."""
    if not path.is_file():
        return False
    with open_bytes(path) as file:
        start = file.read(65536).replace(b"\0", b"")  # UTF-16 pads these keys with zeros
    return all(re.search(rb'"%s"\s*:\s*\[' % key, start) for key in (b"data", b"paragraphs"))


def squad_pages(path: Path) -> Iterator[Page]:
    """One page for each paragraph."""
    for page, _ in _paragraphs(path):
        yield page


def squad_questions(path: Path) -> list[Question]:
    """Each question, answered by the sentence that holds its first gold answer."""
    questions = []
    for page, items in _paragraphs(path):
        spans = list(sentence_spans(page.text))
        for item in items:
            if not item.question.strip():
                raise UserError(f"{path}: a question about {page.url} is empty")
            fields = {"question": item.question.strip(), "group": page.title, "source": "human"}
            question = validate(Question, fields, f"{path}, a question about {page.url}")
            if item.answers and not item.is_impossible:
                question.gold_answers = list(dict.fromkeys(each.text for each in item.answers))
                if extract := _sentences_around(item.answers[0], page.text, spans):
                    question.evidence = [Reference(title=page.title, url=page.url, extract=extract)]
                    question.answer = cite(extract, 1)
            questions.append(question)
    return questions


def article_url(title: str) -> str:
    return "https://en.wikipedia.org/wiki/" + quote(title.replace(" ", "_"), safe="(),:")


def _paragraphs(path: Path) -> Iterator[tuple[Page, list[_Item]]]:
    counts: Counter[str] = Counter()  # by title, since some files repeat an article
    for article in validate(_File, read_json(path), str(path)).data:
        title = unquote(article.title).replace("_", " ")
        address = article_url(title)
        for paragraph in article.paragraphs:
            counts[title] += 1
            url = f"{address}?paragraph={counts[title]}"
            yield Page(url=url, title=title, text=paragraph.context), paragraph.qas


def _sentences_around(answer: _Span, text: str, spans: list[tuple[int, int]]) -> str:
    """Empty if the answer is not in the text."""
    start = answer.answer_start
    if start < 0 or not text.startswith(answer.text, start):
        start = text.find(answer.text)  # offsets drift in edited and translated copies
    end = start + len(answer.text)
    touched = [span for span in spans if span[0] < end and start < span[1]]
    return text[touched[0][0] : touched[-1][1]] if touched and start >= 0 else ""
