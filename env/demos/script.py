"""The baseline that learns nothing."""

from ...data.records import BrowserSettings, Episode, Question
from ...data.text import cite, sentences, words
from ..browser import Browser
from ..web import Web


def scripted_episode(question: str, web: Web, settings: BrowserSettings) -> Episode:
    """Search for the question, open the first result, and answer with one quoted sentence.

    It is the sentence of the whole page that shares the most words with the question.
    """
    browser = Browser(question, web, settings)
    browser.step(f"Search {' '.join(question.split())}")
    if not browser.done and browser.choices().links:
        browser.step("Clicked on link 0")
    page = browser.view.document
    if not browser.done and page.kind == "page" and (candidates := sentences(page.text)):
        asked = set(words(question))
        best = max(candidates, key=lambda sentence: len(asked.intersection(words(sentence))))
        browser.step(f"Quote: {best}")
    if not browser.done:
        browser.step("End: Answer")
    answer = cite(browser.references[0].extract, 1) if browser.needs_answer else ""
    return browser.episode(answer, "rule")


def with_scripted_evidence(row: Question, web: Web, settings: BrowserSettings) -> Question:
    """For a question whose answer nobody knows, the script's quote stands in for evidence."""
    quotes = scripted_episode(row.question, web, settings).references
    return row.model_copy(update={"evidence": quotes})
