"""Where the starter set is: a small, model-written web with questions about it."""

from pathlib import Path

STARTER_PAGES = Path(__file__).parent / "starter" / "pages"
STARTER_QUESTIONS = Path(__file__).parent / "starter" / "questions"
