import re

import lxml.html
import pytest

from webgpt.data import read_questions, split_questions
from webgpt.data.splits import question_id
from webgpt.data.starter_set import STARTER_PAGES, STARTER_QUESTIONS
from webgpt.data.text import citations, contains_gold, word_f1

FILES = sorted(STARTER_PAGES.glob("*/*.html"))


def split(text):
    """Sentences by full stop: the product's splitter takes "ore." for an abbreviation."""
    return re.split(r"(?<=\.) ", text)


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


def test_evidence_is_two_separate_runs_of_whole_sentences_from_the_own_page(pages, questions):
    for each in questions:
        paragraphs = [split(p.text_content()) for p in pages[each.group].iter("p")]
        runs = [p[start : start + n] for p in paragraphs for start in range(len(p)) for n in (1, 2)]
        assert [reference.url for reference in each.evidence] == [each.group] * 2, each.question
        first, second = (split(reference.extract) for reference in each.evidence)
        assert first in runs and second in runs, each.question
        assert not set(first) & set(second), each.question
        assert sum(len(reference.extract) for reference in each.evidence) <= 330, each.question


def test_about_a_quarter_of_the_rows_quote_three_sentences(questions):
    counts = [sum(len(split(r.extract)) for r in each.evidence) for each in questions]
    assert set(counts) == {2, 3}
    assert 0.2 <= counts.count(3) / len(counts) <= 0.3


def test_the_first_extract_and_the_answer_hold_a_gold_answer(questions):
    for each in questions:
        assert contains_gold(each.evidence[0].extract, each.gold_answers), each.question
        assert contains_gold(each.answer, each.gold_answers), each.question


def test_an_answer_restates_and_cites_each_quoted_sentence_in_order(questions):
    for each in questions:
        quoted = [(n, s) for n, r in enumerate(each.evidence, start=1) for s in split(r.extract)]
        for claim, (number, sentence) in zip(split(each.answer), quoted, strict=True):
            assert citations(claim) == [number] and claim.endswith(f" [{number}]."), claim
            assert word_f1(claim, sentence) >= 0.6, claim


def test_no_answer_opens_with_a_reply_word(questions):
    for each in questions:
        assert not re.match(r"(Yes|No|Not|It can help|Because|Sure|Well)\b", each.answer)


def test_the_split_is_by_page(questions):
    splits = split_questions(questions)
    assert all(splits.values())
    asked = {name: {r.url for q in split for r in q.evidence} for name, split in splits.items()}
    trained = asked["bc"] | asked["reward"] | asked["rl"]
    assert not trained & (asked["test"] | asked["validation"])
