"""The WebGPT browser as one tool, which takes its commands."""

from ..data.records import BrowserSettings
from ..env.browser import Browser, is_command
from ..env.observation import render_text
from ..env.web import Web
from .tool import Tool, ToolError, tool

# The loop that calls the tool sets the limits, and there is no question to censor.
SETTINGS = BrowserSettings(
    results=5, max_actions=1000, max_quotes=1000, max_quote_chars=10**9, censor=False
)
COMMANDS = (
    "Search <query>, Clicked on link <number>, Find in page: <text>, Quote: <text>, "
    "Scrolled down 1, Scrolled up 1, Top, Back"
)


def browser_tool(web: Web, settings: BrowserSettings = SETTINGS) -> Tool:
    """It keeps its place between calls, so make one for each conversation."""
    browser = Browser("", web, settings)

    def browse(command: str) -> str:
        nonlocal browser
        if not is_command(command) or command.strip().startswith("End:"):
            raise ToolError(f"That is not a command. The commands are: {COMMANDS}.")
        if browser.done:
            browser = Browser("", web, settings)
        quoted = len(browser.references)
        browser.step(command)
        if len(browser.references) > quoted:
            quote = browser.references[-1]
            return f"From {quote.title} ({quote.url})\n> {' '.join(quote.extract.split())}"
        if browser.feedback:
            raise ToolError(browser.feedback)
        window = browser.window()
        more = "\n(Scroll down for more.)" if browser.choices().can_scroll_down else ""
        return f"{window.title}\n{render_text(window)}{more}"

    browse.__doc__ = f"""Browses the web as text. A link is shown as 【number†words】.

    Args:
        command: One of: {COMMANDS}.
    """
    return tool(browse, name="Browser", read_only=True)
