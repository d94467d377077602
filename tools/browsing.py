"""The WebGPT browser as one tool, which takes its commands."""

from ..data.records import BrowserSettings
from ..env.browser import Browser
from ..env.commands import recognize
from ..env.observation import render_text
from ..env.web import Web
from .tool import Tool, ToolError, tool

# The loop that calls the tool sets the limits, and there is no question to censor.
SETTINGS = BrowserSettings(
    results=5, max_actions=1000, max_quotes=1000, max_quote_chars=10**9, censor=False
)


def browser_tool(web: Web, settings: BrowserSettings = SETTINGS) -> Tool:
    """It keeps its place between calls, so make one for each conversation."""
    browser = Browser("", web, settings)
    usage = ", ".join(each.usage for each in browser.commands if each.name != "end")

    def browse(command: str) -> str:
        nonlocal browser
        found = recognize(command, settings)
        if not found or found[0].name == "end":
            raise ToolError(f"That is not a command. The commands are: {usage}.")
        if browser.done:
            browser = Browser("", web, settings)
        quoted = len(browser.references)
        browser.step(command)
        if len(browser.references) > quoted:
            quote = browser.references[-1]
            return f"From {quote.title} ({quote.url})\n> {' '.join(quote.extract.split())}"
        if browser.feedback:
            raise ToolError(browser.feedback)
        if found[0].name in settings.commands and browser.past_actions:
            return browser.past_actions[-1]
        window = browser.window()
        more = "\n(Scroll down for more.)" if browser.choices().can_scroll_down else ""
        return f"{window.title}\n{render_text(window)}{more}"

    browse.__doc__ = f"""Browses the web as text. A link is shown as 【number†words】.

    Args:
        command: One of: {usage}.
    """
    return tool(browse, name="Browser", read_only=True)
