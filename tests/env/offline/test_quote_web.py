import pytest

from webgpt.data import Reference, UserError
from webgpt.env import Corpus
from webgpt.env.offline.quote_web import build_quote_web, rebuilt_url

QUOTES = [
    Reference(
        title=f"Page {number // 2}",
        url=f"https://site{number % 6 // 2}.example/",
        extract=f"Quote number{number} says one thing.\n\n\nThen it says another.",
    )
    for number in range(60)
]


def test_each_quote_is_on_its_own_long_page_and_is_found_only_there(tmp_path):
    part = QUOTES[0].model_copy(update={"extract": "Quote number0 says"})
    assert build_quote_web([*QUOTES, part], tmp_path, page_chars=800, seed=0) == 30
    web, places = Corpus(tmp_path), set()
    for number, quote in enumerate(QUOTES):
        page = web.fetch(rebuilt_url(quote))
        assert page.title == quote.title and len(page.text) >= 800
        assert page.text.count(f"number{number} says") == 1
        assert [result.url for result in web.search(f"number{number}", 5)] == [page.url]
        for link in page.links:
            assert link.url.startswith(quote.url)
            assert web.fetch(link.url).title == page.text[link.start : link.end]
        places.add(page.text.index(f"number{number} ") // 200)
    assert len(places) >= 4


def test_quotes_without_a_title_or_a_site_get_pages_of_their_own(tmp_path):
    quotes = [Reference(extract="Bees hum."), Reference(extract="Wasps buzz.")]
    assert build_quote_web(quotes, tmp_path, page_chars=100, seed=0) == 2


def test_no_quotes_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no quotes"):
        build_quote_web([Reference(extract=" ")], tmp_path, page_chars=100, seed=0)
