"""A new observation: the last three actions, and the quotes' titles in place of their text.

webgpt run --out runs/compact \
    --load examples/compact_observation.py --set browser.observation=compact
"""

from webgpt.env import BrowserState, register_observation


@register_observation
def compact(state: BrowserState) -> str:
    """No page or question can hold ♦, so none can forge these headings."""
    lines = [
        f"♦Page: {state.window.title}",
        state.text,
        f"♦Quoted: {'; '.join(quote.title for quote in state.references)}",
        f"♦Last: {'; '.join(state.past_actions[-3:])}",
        *([f"♦Failed: {state.feedback}"] if state.feedback else []),
        f"♦Question: {state.question}",
        f"♦Next action ({state.actions_left} left)\n",
    ]
    return "\n".join(lines)
