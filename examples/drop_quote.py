"""A new command: `Drop quote 2` takes back a quote, and frees its share of the limits.

webgpt browse "Why is ice slippery?" --corpus corpus \
    --load examples/drop_quote.py --set commands=drop_quote
"""

from webgpt.env import Browser, Command, Outcome, register_command


@register_command
class DropQuote(Command):
    name, words, takes = "drop_quote", "Drop quote", "number"
    help = "takes back a quote that is not needed; the first is 1"

    def options(self, browser: Browser) -> list[str]:
        """The grammar allows only these, so with no quote a model cannot write the command."""
        return [str(number + 1) for number in range(len(browser.references))]

    def run(self, browser: Browser, argument: str) -> Outcome:
        dropped = browser.references.pop(int(argument) - 1)
        return Outcome(past_action=f"Drop quote from {dropped.title}")
