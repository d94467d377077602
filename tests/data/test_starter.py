import lxml.html
import pytest

from webgpt.data import read_questions, split_questions
from webgpt.data.splits import question_id
from webgpt.data.starter_set import STARTER_PAGES, STARTER_QUESTIONS
from webgpt.data.text import citations, contains_gold

FILES = sorted(STARTER_PAGES.glob("*/*.html"))


@pytest.fixture(scope="module")
def pages():
    documents = [lxml.html.fromstring(path.read_bytes()) for path in FILES]
    return {page.xpath("string(//link[@rel='canonical']/@href)"): page for page in documents}


@pytest.fixture(scope="module")
def questions():
    return read_questions(STARTER_QUESTIONS)


def test_there_are_enough_distinct_pages_and_questions(pages, questions):
    assert len(pages) == len(FILES) >= 80
    assert len({path.parent for path in FILES}) >= 3
    assert len({question_id(each.question) for each in questions}) == len(questions) >= 400


def test_a_page_has_a_title_and_the_url_of_its_path(pages):
    urls = [f"https://{path.parent.name}/{path.stem}" for path in FILES]
    assert list(pages) == [url.removesuffix("index") for url in urls]
    assert all(page.findtext(".//title") for page in pages.values())


def test_everything_is_marked_model_written(pages, questions):
    assert all(page.xpath("//meta[@content='model-written']") for page in pages.values())
    assert {each.source for each in questions} == {"model"}


def test_links_resolve(pages):
    for url, page in pages.items():
        links = set(page.xpath("//a/@href"))
        assert links and links <= set(pages), url


def test_extracts_are_verbatim(pages, questions):
    for question in questions:
        for reference in question.evidence:
            assert reference.extract in pages[reference.url].body.text_content(), question.question


def test_answers_cite_all_their_evidence_and_hold_a_gold_answer(questions):
    for each in questions:
        assert each.evidence, each.question
        assert set(citations(each.answer)) == set(range(1, len(each.evidence) + 1)), each.question
        assert contains_gold(each.answer, each.gold_answers), each.question


def test_the_split_is_by_page(questions):
    splits = split_questions(questions)
    assert all(splits.values())
    asked = {name: {r.url for q in split for r in q.evidence} for name, split in splits.items()}
    trained = asked["bc"] | asked["reward"] | asked["rl"]
    assert not trained & (asked["test"] | asked["validation"])
